"""Other people's exports, against a plain reading of their files."""

import csv
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from support.layouts import values


@pytest.fixture
def wild(test_data):
    return test_data / "wild/layouts"


def agrees(source, expected):
    """`expected` has each image's objects, as a class name or number and four corners."""
    assert sorted(source.keys) == sorted(map(str, expected))
    labels = values(source, "labels") if "labels" in source.schema else None
    for row, (key, boxes) in enumerate(zip(source.keys, values(source, "boxes"), strict=True)):
        own = expected[Path(key)]
        assert np.allclose(boxes, [each[1:] for each in own], atol=1e-4)
        if labels:
            named = [
                source.classes[n] if own and isinstance(own[0][0], str) else n for n in labels[row]
            ]
            assert named == [each[0] for each in own]
    return True


@pytest.mark.parametrize(
    ("name", "split"),
    [
        *[("kaggle_dataset/relaxed_yolo", None), ("yolo_dataset/annotations", None)],
        *[("yolo_dataset/strict", None)],
        *[
            (n, s)
            for n in ("roboflow_dataset/yolo", "yolo_dataset/labels")
            for s in ("train", "val")
        ],
    ],
)
def test_yolo(wild, name, split):
    def found(pattern):
        return [p for p in (wild / name).rglob(pattern) if split is None or split in p.parts]

    expected = {}
    for image in found("*.jpg"):
        with Image.open(image) as opened:
            size = np.array(opened.size)
        rows = np.loadtxt(found(f"{image.stem}.txt")[0], ndmin=2)
        expected[image] = [
            (r[0], *(r[1:3] - r[3:] / 2) * size, *(r[1:3] + r[3:] / 2) * size) for r in rows
        ]
    assert agrees(fl.open(wild / name, split=split), expected)


@pytest.mark.parametrize(
    ("name", "split", "pattern"),
    [
        *[(f"kaggle_dataset/relaxed_voc{n}", None, "*.jpg") for n in (1, 2)],
        *[("roboflow_dataset/voc", split, f"{split}/*.jpg") for split in ("train", "val")],
        *[("voc_dataset", "train", "*1.jpg"), ("voc_dataset", "test", "*2.jpg")],
    ],
)
def test_voc(wild, name, split, pattern):
    corners = [f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax")]
    expected = {
        image: [
            (each.findtext("name"), *(float(each.findtext(tag)) for tag in corners))
            for file in (wild / name).rglob(f"{image.stem}.xml")
            for each in ElementTree.parse(file).findall("object")
        ]
        for image in (wild / name).rglob(pattern)
    }
    assert agrees(fl.open(wild / name, split=split), expected)


def test_vocs_masks(wild):
    source = fl.open(wild / "voc_dataset", split="train", segmentation=True, masks=True)
    # The files are painted all over with VOC's colours for 2 and for 1.
    assert np.array_equal(source[0][1], np.full((10, 20), 2))
    assert np.sum(values(source, "masks")[0], axis=(1, 2)).tolist() == [200, 0]


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("kaggle_dataset/relaxed_coco", None),
        *(("roboflow_dataset/coco", s) for s in ("train", "val")),
    ],
)
def test_coco(wild, name, split):
    (file,) = (wild / name / (split or "")).glob("*.json")
    data = json.loads(file.read_text())
    expected = {
        file.parent / image["file_name"]: [
            (each["category_id"], *each["bbox"][:2], *np.add(each["bbox"][:2], each["bbox"][2:]))
            for each in data["annotations"]
            if each["image_id"] == image["id"]
        ]
        for image in data["images"]
    }
    assert agrees(fl.open(wild / name, split=split), expected)


@pytest.mark.parametrize(
    ("name", "sized", "options"),
    [
        ("image_csv_det/ann.csv", False, {}),
        ("image_csv_det/ann2.csv", True, {}),
        ("image_csv_det/ann3.csv", False, {"box_format": "xyxy"}),
        ("image_txt_det/ann.txt", False, {"box_format": "xyxy"}),
        ("image_txt_det/ann_single_obj.txt", True, {"box_format": "xywh"}),
    ],
)
def test_tables_of_boxes(wild, name, sized, options):
    file, expected = wild / "kaggle_dataset" / name, {}
    for image, rest in re.findall(r"(\d\.jpg),(.*)", file.read_text()):
        x, y, right, bottom = map(int, re.findall(r"\d+", rest))
        box = (rest.split(",")[0], x, y, right + x * sized, bottom + y * sized)
        expected.setdefault(file.parent / "images" / image, []).append(box)
    assert agrees(fl.open(file, **options), expected)


def test_tables_of_labels(wild):
    for file in wild.glob("kaggle_dataset/image_[ct][sx][vt]/ann*"):
        source = fl.open(file)
        names = [source.classes[label] for label in values(source, "label")]
        assert names == re.findall("cat|dog", file.read_text())
    for file in [*wild.glob("*/image_csv_multi_label/*.csv"), *wild.glob("*/*/*/_classes.csv")]:
        rows = list(csv.reader(file.read_text().splitlines()))[1:]
        is_split = file.name[0] == "_"
        source = fl.open(file.parents[1], split=file.parent.name) if is_split else fl.open(file)
        assert values(source, "label") == [list(map(int, row[1:])) for row in rows]


def test_mask_folders(wild):
    def stored(folder):
        return [np.asarray(Image.open(file)).tolist() for file in sorted(folder.iterdir())]

    for folder in wild.glob("kaggle_dataset/image_mask*"):
        assert values(fl.open(folder), "mask") == stored(folder / "masks")
    for split in ("train", "val", "test"):
        source = fl.open(wild / "camvid_dataset", split=split)
        colors = np.array([list(bytes.fromhex(name[1:])) for name in source.classes])
        assert colors[values(source, "mask")].tolist() == stored(
            wild / f"camvid_dataset/{split}annot"
        )


def test_detection_records(wild):
    folder = wild / "tf_detection_api_dataset"
    assert values(fl.open(folder, split="test"), "boxes") == [[]]
    for split in ("train", "val"):
        names = [f"object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
        names += ["width", "height", "object/class/label"]
        fields = {f"f{at}": f"image/{name}" for at, name in enumerate(names)}
        *sides, width, height, labels = fl.TFRecord(folder / f"{split}.tfrecord", fields=fields)[0]
        source = fl.open(folder, split=split)
        assert np.allclose(
            values(source, "boxes")[0], np.column_stack(sides) * ([width, height] * 2)
        )
        assert values(source, "labels") == [np.ravel(labels).tolist()]
