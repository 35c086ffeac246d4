import io

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from support.layouts import make, skipped, values, voc, write

CAT, DOG = ("cat", 1, 2, 5, 6), ("dog", 3, 1, 9, 7, 1)


def with_palette(indices):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(bytes(range(256)) * 3)
    image.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def test_the_devkit(tmp_path):
    root = make(tmp_path / "VOCdevkit/VOC2012", *(f"JPEGImages/{name}.jpg" for name in "abc"))
    objects = np.tile([0, 1, 2, 255], 24).reshape(8, 12)
    classes = np.where(objects == 255, 255, objects * 4 + 4 * (objects > 0))
    contents = {
        "Annotations/a.xml": voc(CAT, DOG),
        "Annotations/b.xml": voc(),
        "ImageSets/Main/train.txt": "b\r\na\r\n",
        "ImageSets/Main/cat_train.txt": "a 1\nb -1\n",
        "ImageSets/Main/val.txt": "b\nc\n",
        "ImageSets/Segmentation/train.txt": "a\n",
        "SegmentationClass/a.png": with_palette(classes),
        "SegmentationObject/a.png": with_palette(objects),
    }
    write(root, contents)
    source = fl.open(tmp_path, split="train")
    assert values(source, "boxes") == [[], [[1, 2, 5, 6], [3, 1, 9, 7]]]
    assert (values(source, "labels"), values(source, "difficult")) == ([[], [8, 12]], [[], [0, 1]])
    assert (len(source.classes), source.classes[8]) == (21, "cat")
    source = fl.Voc(root, "train", segmentation=True, masks=True, difficult=False)
    assert source[0][1].tolist() == classes.tolist()
    assert values(source, "masks") == [[(objects == 1).tolist()]]
    assert skipped(fl.Voc(root, "val"))[0][0] == "c.xml"


def test_classes_are_those_of_all_splits(tmp_path):
    make(tmp_path, "train/a.jpg", "valid/a.jpg")
    write(tmp_path, {"train/a.xml": voc(CAT), "valid/a.xml": voc(DOG)})
    for source in (fl.open(tmp_path, split="val"), fl.Voc(tmp_path / "valid")):
        assert (source.classes, values(source, "labels")) == (["cat", "dog"], [[1]])


def test_cvats_painted_masks(tmp_path):
    painted = np.zeros((8, 12, 3))
    painted[2] = 9, 8, 7
    contents = {
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nroad:9,8,7::\n",
        "ImageSets/Segmentation/default.txt": "a\n",
        "SegmentationClass/a.png": painted,
    }
    source = fl.open(write(make(tmp_path, "JPEGImages/a.jpg"), contents))
    assert source.classes == ["background", "road"]
    assert source[0][1].tolist() == (painted[..., 0] > 0).tolist()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (voc(CAT, ("cat", 1, "x", 3, 4)), 3, "'x'"),
        (voc(CAT, DOG), 3, "'dog' is not in `classes`"),
        (voc(CAT)[:-3], 3, "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY e "cat">]>\n' + voc(("&e;", 1, 2, 3, 4)), 1, "expands none"),
    ],
)
def test_a_faulty_file_is_a_bad_sample(tmp_path, text, line, cause):
    write(make(tmp_path, "a.jpg", "b.jpg"), {"a.xml": voc(CAT), "b.xml": text})
    ((name, number, found),) = skipped(fl.Voc(tmp_path, classes=["cat"]))
    assert (name, number, cause in found) == ("b.xml", line, True)


def test_an_image_that_was_resized_is_a_bad_sample(tmp_path):
    write(make(tmp_path, "a.jpg", "b.jpg"), {"a.xml": voc(CAT), "b.xml": voc(CAT, size=(24, 16))})
    assert "resized" in skipped(fl.Voc(tmp_path))[0][2]


def original(*objects):
    source = "<source><database>The VOC2007 Database</database></source>"
    return voc(*objects).replace("<size>", f"{source}<size>")


@pytest.mark.parametrize(
    ("text", "base", "box"),
    [
        (original(("cat", 1, 1, 12, 8)), None, [0, 0, 12, 8]),
        (original(("cat", 1, 1, 12, 8)), 0, [1, 1, 12, 8]),
        (original(("owl", 1, 1, 12, 8)), None, [1, 1, 12, 8]),
        (voc(("cat", 1, 1, 12, 8)), None, [1, 1, 12, 8]),
        (voc(("cat", 3, 2, 3, 2)), 1, [2, 1, 3, 2]),
    ],
)
def test_the_challenges_own_boxes_count_from_one(tmp_path, text, base, box):
    write(make(tmp_path, "a.jpg"), {"a.xml": text})
    assert values(fl.Voc(tmp_path, base=base), "boxes") == [[box]]


@pytest.mark.parametrize(
    ("others", "stored", "expected"),
    [
        ({}, [0, 1, 2], [0, 1, 2]),
        ({"Annotations/a.xml": voc(CAT, DOG)}, [0, 1, 2], [0, 1, 2]),
        ({"Annotations/a.xml": original(CAT, DOG)}, [0, 12, 8], [0, 1, 2]),
        ({"labelmap.txt": "background:0,0,0\ncat:9,0,0\ndog:0,9,0"}, [0, 1, 2], [0, 2, 1]),
    ],
)
def test_classes_renumber_only_masks_whose_names_are_known(tmp_path, others, stored, expected):
    mask = {"SegmentationClass/a.png": np.tile(stored, (8, 4))}
    write(make(tmp_path, "JPEGImages/a.jpg"), {"ImageSets/Main/train.txt": "a", **mask, **others})
    source = fl.Voc(tmp_path, segmentation=True, classes=["background", "dog", "cat"])
    assert source[0][1][0, :3].tolist() == expected
    assert fl.Voc(tmp_path, segmentation=True)[0][1][0, :3].tolist() == stored
