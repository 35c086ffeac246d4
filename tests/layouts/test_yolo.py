import numpy as np
import pytest
from pycocotools import mask as coco

import feedline as fl
from feedline import transforms as T
from support.layouts import make, pasted, refusal, skipped, values, write

BOX = "1 0.5 0.5 0.5 0.25\n"


def one_split(root, labels, settings="names: [a, b]"):
    make(root, *(f"images/train/{n}.jpg" for n in range(len(labels))))
    write(
        root, {f"labels/train/{n}.txt": text for n, text in enumerate(labels) if text is not None}
    )
    return write(root, {"data.yaml": f"train: images/train\n{settings}"}) / "data.yaml"


@pytest.mark.parametrize(
    ("folder", "description"),
    [
        (
            "images/val",
            "path: ../datasets/gone\nval: images/val # 1\ntest:\nnames:\n  0: no\n  1: 7",
        ),
        ("set/images/val", "path: set\nval: [images/val]\nnames: {1: 7, 0: no}"),
        ("valid/images", "val: ../valid/images\ntest: ../test/images\nnc: 2\nnames: ['no', '7']"),
        ("valid/images", "val: C:\\Users\\me\\pets\\valid\\images\nnames: [no, 7]"),
        ("images/val", "val: val.txt\nnames: [no, 7]"),
    ],
)
def test_descriptions(tmp_path, folder, description):
    make(tmp_path, f"{folder}/a.1.jpg", f"{folder}/b.JPG")
    listed = f"./{folder}/a.1.jpg\r\n./{folder}/b.JPG\r\n"
    labels = f"{folder.replace('images', 'labels')}/a.1.txt"
    write(tmp_path, {"data.yaml": description, labels: BOX, "val.txt": listed})
    for source in (fl.Yolo(tmp_path / "data.yaml", "val"), fl.open(tmp_path, split="valid")):
        assert source.classes == ["no", "7"]
        assert values(source, "boxes") == [[[3, 3, 9, 5]], []]
        assert values(source, "labels") == [own.tolist() for own in source.labels] == [[1], []]


def test_a_split_must_be_chosen(tmp_path):
    path = one_split(tmp_path, [BOX], "val: images/train\nnames: [a, b]")
    assert len(pasted(refusal(fl.Yolo, path, "the splits"), "fl.Yolo")) == 1
    refusal(fl.open, path, "no split 'test'", split="test")
    assert values(fl.Yolo(path, "val", classes=["b", "c"]), "labels") == [[0]]


def test_outlines(tmp_path):
    source = fl.Yolo(one_split(tmp_path, ["0 .25 .25 .75 .25 .5 1\n" + BOX, None]), masks=True)
    assert values(source, "boxes") == [[[3, 2, 9, 8], [3, 3, 9, 5]], []]
    drawn = coco.frPyObjects([[3, 2, 9, 2, 6, 8]], 8, 12)[0]
    masks = np.array(values(source, "masks")[0], np.uint8)
    assert (coco.encode(np.asfortranarray(masks[0])), masks[1].any()) == (drawn, False)


def test_poses(tmp_path):
    pose = "names: [a]\nkpt_shape: [3, 3]"
    path = one_split(tmp_path, ["0 .5 .5 1 1 .25 .5 2 .5 .25 1 0 0 0", None], pose)
    assert values(fl.Yolo(path), "keypoints") == [[[[3, 4, 2], [6, 2, 1], [0, 0, 0]]], []]
    flip = T.RandomHorizontalFlip(1)
    with pytest.raises(ValueError, match="flip_idx"):
        values(fl.Yolo(path), "keypoints", flip)
    one_split(tmp_path, [], f"{pose}\nflip_idx: [1, 0, 2]")
    assert values(fl.Yolo(path), "keypoints", flip)[0] == [[[6, 2, 1], [9, 4, 2], [0, 0, 0]]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 .5 .5 .1 .1", "classes go from 0 to 1"),
        ("0.5 .5 .5 .1 .1", "its class is 0.5"),
        ("cat .5 .5 .1 .1", "'cat' is not a number"),
        ("0 .5 .5 .1 nan", "'nan' is not a number"),
        ("0 .5 .5 .1", "3 numbers"),
        ("0 .5 .5 .1 .1 .9", "5 numbers"),
        ("0 6 4 3 3", "fractions"),
        ("0 .5 .5 -.1 .1", "negative"),
    ],
)
def test_a_faulty_line_is_a_bad_sample(tmp_path, line, cause):
    source = fl.Yolo(one_split(tmp_path, [BOX, f"{BOX}\n{line}"]))
    ((name, number, found),) = skipped(fl.Subset(source, [0, 1]))
    assert (name, number, cause in found) == ("1.txt", 3, True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("nc: 3\nnames: [a, b]", "states 3 classes"),
        ("names: [a", "not valid YAML"),
        ("names: !!python/object/apply:os.getcwd [[]]", "list of names"),
        ("names: [a]\nkpt_shape: [17]", "kpt_shape"),
    ],
)
def test_a_faulty_description_is_refused(tmp_path, settings, cause):
    refusal(fl.Yolo, one_split(tmp_path, [BOX], settings), cause)


def test_images_without_any_label_file_are_refused(tmp_path):
    refusal(fl.Yolo, one_split(tmp_path, [None, None]), "none of the images has a label file")


def test_a_folder_without_labels_is_background_only_in_a_description(tmp_path):
    path = one_split(make(tmp_path, "images/train/other/a.jpg"), [BOX])
    assert values(fl.Yolo(path), "labels") == [[1], []]
    path.unlink()
    refusal(fl.Yolo, tmp_path, "train/other: none of the images")
