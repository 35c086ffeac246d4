"""What `fl.open` makes of the folders that tools write."""

import json
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import transforms as T
from support.archives import example, framed, message, write_tar
from support.layouts import JPEG, make, pasted, refusal, values, voc, write

MASK = np.arange(96).reshape(8, 12) % 3


def coco(file_name, *names):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": file_name, "width": 12, "height": 8}],
            "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
            "categories": [{"id": id_, "name": name} for id_, name in enumerate(names, 1)],
        }
    )


@pytest.mark.parametrize(
    ("file", "image", "named"),
    [
        ("result.json", "images/a.jpg", "images\\a.jpg"),
        ("result.json", "images/a.jpg", "../../label-studio/media/upload/3/a.jpg"),
        ("annotations/instances_default.json", "images/a.jpg", "a.jpg"),
        ("annotations/instances_default.json", "images/default/a.jpg", "a.jpg"),
        ("annotations/instances_Train.json", "images/Train/day/a.jpg", "day/a.jpg"),
        ("labels.json", "data/a.jpg", "a.jpg"),
    ],
)
def test_coco_with_its_images(tmp_path, file, image, named):
    write(make(tmp_path, image), {file: coco(named, "owl")})
    for path in (tmp_path, tmp_path / file):
        assert values(fl.open(path), "boxes") == [[[1, 2, 4, 6]]]


def test_cocos_splits_are_numbered_alike(tmp_path):
    for split, names in (("train", ["cat", "owl"]), ("valid", ["owl", "hen"])):
        write(
            make(tmp_path, f"{split}/a.jpg"),
            {f"{split}/_annotations.coco.json": coco("a.jpg", *names)},
        )
    train, val = (fl.open(tmp_path, split=split) for split in ("train", "val"))
    assert train.classes == val.classes == ["cat", "owl", "hen"]
    assert (values(train, "labels"), values(val, "labels")) == ([[0]], [[1]])


def test_class_folders_are_numbered_across_splits(tmp_path):
    make(tmp_path, "train/b/1.jpg", "train/c/1.jpg", "val/a/1.jpg", "val/c/1.jpg", "test/1.jpg")
    labels = [fl.open(tmp_path, split=split).labels.tolist() for split in ("train", "val", "test")]
    assert labels == [[1, 2], [0, 2], [0]]
    refusal(fl.open, tmp_path / "train", "no splits", split="val")


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/{}.jpg", "masks/{}.png", None),
        ("imgs/img_{}.jpg", "labels/mask_{}.png", None),
        ("train_images/{}.jpg", "train_masks/{}_mask.png", "train"),
        ("img_dir/val/{}.jpg", "ann_dir/val/{}.png", "val"),
        ("valid/{}.rf.jpg", "valid/{}.rf_mask.png", "val"),
        ("{}_sat.jpg", "{}_mask.png", None),
        (
            "leftImg8bit/val/c{0}/{0}_leftImg8bit.png",
            "gtFine/val/c{0}/{0}_gtFine_labelIds.png",
            "val",
        ),
    ],
)
def test_images_with_masks(tmp_path, image, mask, split):
    for number in (1, 11, 2):
        write(make(tmp_path, image.format(number)), {mask.format(number): MASK + number})
    source = fl.open(tmp_path, split=split)
    numbers = [int(str(name).removesuffix(".rf")) for name in source.column("id")]
    assert (sorted(numbers), values(source, "mask")) == (
        [1, 2, 11],
        [(MASK + n).tolist() for n in numbers],
    )


def test_classes_named_like_masks_stay_classes(tmp_path):
    for names in (["mask", "no_mask"], ["with_mask", "without_mask"], ["mask", "nomask"]):
        assert fl.open(make(tmp_path / names[1], *(f"{n}/1.jpg" for n in names))).classes == names


def test_masks_that_are_not_certain(tmp_path):
    write(make(tmp_path, "images/a.jpg"), {"masks/a_ids.png": MASK, "masks/a_parts.png": MASK})
    assert pasted(refusal(fl.open, tmp_path, "several masks"), "fl.Files")[0][1].shape == (8, 12)


def test_painted_masks(tmp_path):
    colors = np.array([[0, 0, 0], [9, 0, 0], [0, 9, 0]])
    write(make(tmp_path, "images/a.jpg"), {"masks/a.png": colors[MASK]})
    assert fl.open(tmp_path).classes == ["#000000", "#000900", "#090000"]
    write(tmp_path, {"class_dict.csv": "name,b,g,r\nsky, 0, 0, 0\nred car,0,0,9\ntree,0,9,0\n"})
    source = fl.open(tmp_path)
    assert (source.classes, source[0][1].tolist()) == (["sky", "red car", "tree"], MASK.tolist())


def test_a_competition(tmp_path):
    make(tmp_path, "train_images/01.jpg", "train_images/02.jpg", "test_images/03.jpg")
    tables = {
        "train.csv": "image_id,breed,split\n01,pug,train\n02,collie,val\n",
        "sample_submission.csv": "image_id,breed\n03,pug\n",
    }
    write(tmp_path, tables)
    for path in (tmp_path, tmp_path / "train.csv"):
        assert values(fl.open(path), "label") == [1, 0]
    assert values(fl.open(tmp_path / "train.csv", split="val"), "label") == [0]
    write(tmp_path, {"train.csv": "ImageId,ClassId,EncodedPixels\n01.jpg,3,2 2\n"})
    source = pasted(refusal(fl.open, tmp_path, "columns or along rows"), "fl.Table")
    assert source[0][1][:4, 0].tolist() == [0, 3, 3, 0]


def test_tables_of_boxes_in_each_split(tmp_path):
    for split, name in (("train", "owl"), ("valid", "cat")):
        text = f"filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,12,8,{name},1,2,3,4\n"
        write(make(tmp_path, f"{split}/a.jpg"), {f"{split}/_annotations.csv": text})
    source = fl.open(tmp_path, split="train")
    assert (values(source, "boxes"), values(source, "labels")) == ([[[1, 2, 3, 4]]], [[1]])


def test_hugging_faces_metadata(tmp_path):
    make(tmp_path, "train/a.jpg", "test/a.jpg")
    write(tmp_path, {"train/metadata.csv": "file_name,text,label\na.jpg,an owl,owl\n"})
    write(tmp_path, {"test/metadata.jsonl": '{"label": "cat", "file_name": "a.jpg"}'})
    assert fl.open(tmp_path, split="train")[0][1:] == (1, "an owl")
    row = {"file_name": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]], "categories": [5]}}
    folder = write(tmp_path / "test", {"metadata.jsonl": json.dumps(row)})
    cause = refusal(fl.open, folder, "do not say")
    for source in (pasted(cause, "fl.Table"), fl.open(folder, box_format="xywh")):
        assert (values(source, "boxes"), values(source, "labels")) == ([[[1, 2, 4, 6]]], [[5]])


def test_label_studios_tasks(tmp_path):
    value = {"x": 25, "y": 50, "width": 50, "height": 25, "rotation": 0, "rectanglelabels": ["owl"]}
    results = {
        "a": [{"result": [{"type": "rectanglelabels", "value": value}]}],
        "b": [{"result": []}],
        "c": [],
    }
    tasks = [
        {"annotations": made, "data": {"image": f"/data/upload/1/0a1b2c3d-{name}.jpg"}}
        for name, made in results.items()
    ]
    write(make(tmp_path, "images/a.jpg", "images/b.jpg"), {"project.json": json.dumps(tasks)})
    source = fl.open(tmp_path)
    assert (source.classes, values(source, "boxes")) == (["owl"], [[[3, 4, 9, 6]], []])


def test_detection_records(tmp_path):
    def record(labels, **sides):
        features = example(**{"image/encoded": JPEG, "image/object/class/label": labels})
        for name, numbers in sides.items():
            floats = message(2, message(1, struct.pack(f"<{len(numbers)}f", *numbers)))
            key = f"image/object/bbox/{name}".encode()
            features += message(1, message(1, message(1, key) + message(2, floats)))
        return framed(features)

    boxed = record([2], xmin=[0.25], ymin=[0.5], xmax=[0.5], ymax=[1])
    names = 'item {\n  name: "/m/1"\n  id: 2\n  display_name: "owl"\n}'
    write(tmp_path, {"train/a.tfrecord": boxed + record([]), "valid/a.tfrecord": boxed})
    source = fl.open(write(tmp_path, {"train/a_label_map.pbtxt": names}), split="train")
    assert (source.classes, values(source, "labels")) == (["", "", "owl"], [[2], []])
    assert values(source, "boxes") == [[[3, 4, 6, 8]], []]


@pytest.mark.parametrize("form", ["webdataset", "files", "parquet"])
def test_img2dataset(tmp_path, form):
    rows = {"key": ["00", "01", "02"], "caption": ["a", "gone", "c"]}
    rows["status"] = ["success", "failed_to_download", "success"]
    members = {"00.jpg": JPEG, "00.txt": b"a", "02.jpg": JPEG, "02.txt": b"c"}
    if form == "webdataset":
        write_tar(tmp_path / "00000.tar", members.items())
    elif form == "files":
        write(tmp_path / "00000", members)
    else:
        rows["jpg"] = [JPEG, None, JPEG]
    pq.write_table(pa.table(rows), tmp_path / "00000.parquet")
    assert values(fl.open(write(tmp_path, {"00000_stats.json": "{}"})), "text") == ["a", "c"]


@pytest.mark.parametrize("separator", [" ", "  ", "\t", ",", ";"])
@pytest.mark.parametrize(("numbers", "labels"), [([1, 2, 3], [0, 0, 0]), ([2, 0, 2], [2, 0, 2])])
def test_a_number_before_the_path(tmp_path, separator, numbers, labels):
    names = ["a/1.jpg", "a/my cat.jpg", "b/3.jpg"]
    lines = [f"{number}{separator}{name}\n" for number, name in zip(numbers, names, strict=True)]
    write(make(tmp_path, *names), {"list.txt": "".join(lines)})
    assert values(fl.open(tmp_path / "list.txt"), "label") == labels


def test_names_that_start_with_a_number(tmp_path):
    write(make(tmp_path, "1 a.jpg", "2 b.jpg"), {"list.txt": "1 a.jpg 5\n2 b.jpg 6\n"})
    assert values(fl.open(tmp_path / "list.txt"), "label") == [5, 6]


def yolo(root, name="owl"):
    contents = {"train/labels/a.txt": "0 .5 .5 1 1", "data.yaml": f"train: train\nnames: [{name}]"}
    return write(make(root, "train/images/a.jpg"), contents)


EXPORTS = {
    "yolo": yolo,
    "coco": lambda root: write(make(root, "a.jpg"), {"_annotations.coco.json": coco("a.jpg", "x")}),
    "masks": lambda root: write(make(root, "images/a.jpg"), {"masks/a.png": MASK}),
    "voc": lambda root: write(make(root, "images/a.jpg"), {"annotations/a.xml": voc()}),
}


@pytest.mark.parametrize("first", EXPORTS)
@pytest.mark.parametrize("second", ["yolo", "masks"])
def test_a_folder_of_exports_is_neither_classes_nor_one_export(tmp_path, first, second):
    EXPORTS[first](tmp_path / "birds")
    EXPORTS[second](tmp_path / "pets")
    for open_ in (fl.open, fl.ImageFolder):
        assert len(pasted(refusal(open_, tmp_path, "of (its|their) own"), "fl.open")) == 1
    assert fl.open(tmp_path, classes=["birds", "pets"]).classes == ["birds", "pets"]


def test_class_folders_may_have_a_file_beside_each_image(tmp_path):
    for name in ("cat", "owl"):
        write(make(tmp_path, f"{name}/a.jpg"), {f"{name}/a.xml": voc()})
    assert fl.open(tmp_path).labels.tolist() == [0, 1]


def test_an_export_keeps_its_names_one_folder_down_or_up(tmp_path):
    root = yolo(tmp_path / "download/pets")
    for source in (fl.open(root.parent), fl.Yolo(root.parent), fl.open(root / "train")):
        assert source.classes == ["owl"]
    yolo(tmp_path / "download/birds", "hen")
    assert pasted(refusal(fl.Yolo, root.parent, "only a part"), "fl.Yolo").classes == ["hen"]
    colors = np.array([[9, 0, 0], [0, 0, 0], [0, 9, 0]])
    contents = {"masks/a.png": colors[MASK], "labelmap.txt": "a:9,0,0\nb:0,0,0\nc:0,9,0"}
    write(make(tmp_path / "other/roads", "images/a.jpg"), contents)
    assert values(fl.open(tmp_path / "other"), "mask") == [MASK.tolist()]


def test_masks_in_the_greys_of_a_colour_table(tmp_path):
    table = {"label_class_dict.csv": "name,r,g,b\nbackground,0,0,0\nroad,255,255,255\n"}
    write(make(tmp_path, "images/a.jpg"), table)
    for stored in (MASK % 2 * 255, MASK % 2):
        source = fl.open(write(tmp_path, {"masks/a.png": stored}))
        assert values(source, "mask") == [(MASK % 2).tolist()]


@pytest.mark.parametrize("blank_rows", [0, 300])
def test_fractions_that_reach_over_the_edge_are_still_relative(tmp_path, blank_rows):
    rows = "b.jpg,,,,\n" * blank_rows + "a.jpg,5e-10,.5,1.0001,1\n" * 2
    write(make(tmp_path, "a.jpg", "b.jpg"), {"boxes.csv": f"file,xmin,ymin,xmax,ymax\n{rows}"})
    boxes = values(fl.open(tmp_path / "boxes.csv"), "boxes")[-1]
    assert np.allclose(boxes, [[0, 4, 12, 8]] * 2, atol=0.01)


def test_a_first_image_without_boxes_is_no_title(tmp_path):
    write(make(tmp_path, "a.jpg", "b.jpg"), {"boxes.csv": "a.jpg,,,,,\nb.jpg,1,2,3,4,owl\n"})
    source = fl.open(tmp_path / "boxes.csv", box_format="xyxy")
    assert (values(source, "boxes"), source.classes) == ([[], [[1, 2, 3, 4]]], ["owl"])


def test_a_target_beside_other_flags_is_no_vector(tmp_path):
    write(make(tmp_path, "1.jpg", "2.jpg"), {"train.csv": "id,male,target\n1,1,0\n2,0,1\n"})
    cause = refusal(fl.open, tmp_path / "train.csv", "unclear which column")
    assert pasted(cause, "fl.Table").labels.tolist() == [0, 1]


def test_lists_beside_hugging_faces_boxes_are_cropped_with_them(tmp_path):
    boxes = [[0, 0, 0.1, 0.1], [0.5, 0.5, 0.75, 0.75]]
    row = {"file_name": "a.jpg", "bbox": boxes, "category": [5, 7], "area": [1, 6]}
    write(make(tmp_path, "a.jpg"), {"metadata.jsonl": json.dumps(row)})
    source, steps = (
        fl.open(tmp_path, box_format="xyxy"),
        [T.CenterCrop(4), T.SanitizeBoundingBoxes()],
    )
    found = [values(source, name, *steps) for name in ("boxes", "labels", "area")]
    assert found == [[[[2, 2, 4, 4]]], [[7]], [[6]]]


def test_two_uploads_of_one_name_are_not_one_image(tmp_path):
    made = [{"result": [{"type": "choices", "value": {"choices": ["owl"]}}]}]
    links = ["/data/upload/1/0a1b2c3d-a.jpg", "/data/upload/1/ffffffff-a.jpg"]
    tasks = [{"annotations": made, "data": {"image": link}} for link in links]
    write(make(tmp_path, "a.jpg"), {"project.json": json.dumps(tasks)})
    refusal(fl.open, tmp_path, "both taken for a.jpg")


def test_batches_of_annotated_images_are_one_data_set(tmp_path):
    for batch, name in (("batch1", "owl"), ("batch2", "cat")):
        write(make(tmp_path, f"{batch}/a.jpg"), {f"{batch}/a.xml": voc((name, 1, 2, 3, 4))})
    assert values(fl.open(tmp_path), "labels") == [[1], [0]]
