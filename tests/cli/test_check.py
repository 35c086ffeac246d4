import re
import shutil
from pathlib import Path

import numpy as np

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture
from support.layouts import make, write
from support.records import image_record, write_rec


def names(findings):
    return [Path(finding["path"]).name for finding in findings]


def test_a_sound_folder_passes_and_leaves_seek_marks(feedline, tmp_path):
    (tmp_path / "a").mkdir()
    for seed in range(4):
        (tmp_path / "a" / f"{seed}.jpg").write_bytes(encode(picture(300, 400, seed)))
    assert feedline("check", "a") == (
        0,
        "Checked 4 samples: 0 damaged, 0 label faults, 0 duplicates\n",
        "",
    )
    with fl.Loader(fl.open("a"), [T.RandomResizedCrop(32)], batch_size=4) as loader:
        list(loader)
        assert loader.stats().marks_hit_rate == 1


def test_damage_is_found_every_time(feedline, damaged):
    png = damaged / "owl" / "002.png"
    png.write_bytes(png.read_bytes()[:-500])
    for _ in range(2):
        result = feedline("check", damaged, "--json")
        assert result.code == 1
        assert names(result.json["damaged"]) == ["000.jpg", "page.jpg", "002.png"]
    assert "HTML page" in result.json["damaged"][1]["cause"]


def test_nothing_but_damage(feedline, tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(100):
        (tmp_path / "a" / f"{number}.jpg").touch()
    result = feedline("check", "a", "--show", 3)
    assert result.code == 1
    assert (result.out.count("it is empty"), "and 97 more" in result.out) == (3, True)
    assert feedline("check", "a", "--show", 0).out.count("it is empty") == 100


def test_duplicates_fail_only_if_strict(feedline, copy):
    shutil.copy(copy / "cat" / "000.jpg", copy / "cat" / "again.jpg")
    result = feedline("check", copy, "--json")
    assert result.code == 0
    assert list(map(names, result.json["duplicates"])) == [["000.jpg", "again.jpg"]]
    assert feedline("check", copy, "--strict").code == 1


def test_label_faults_of_a_folder(feedline, copy):
    shutil.copy(copy / "cat" / "000.jpg", copy / "owl" / "again.jpg")
    (copy / "Dog").mkdir()
    result = feedline("check", copy, "--json")
    assert result.code == 1
    assert [fault["cause"] for fault in result.json["label_faults"]] == [
        f"it is labelled 'owl', but the same image is 'cat' as {copy / 'cat' / '000.jpg'}",
        "the class 'Dog' has no samples",
        "the classes 'Dog' and 'dog' differ only in case or spaces",
    ]


def test_label_faults_of_records(feedline, tmp_path):
    def faults(*labels):
        records = {n: image_record(own, encode(picture(20, 40, n))) for n, own in enumerate(labels)}
        found = feedline("check", write_rec(tmp_path / "a.rec", records), "--json").json
        return {fault["record"]: fault["cause"] for fault in found["label_faults"]}

    assert faults(0, -1, 2) == {1: "its label is -1, and classes count from 0"}
    assert faults(-0.5, float("nan")) == {1: "its label is missing or not finite"}
    assert faults([2, 5, 0, 0, 0, 1, 1], [2, 5, 0, 0.5, 0, 1.5, 1]) == {
        1: "its box (20, 0, 60, 20) leaves the image of 40 x 20"
    }


def test_tables(feedline, tmp_path):
    (tmp_path / "t.svm").write_text("1 1:2\n-1 1:2\n1 2:2\n1 1:x\n1 1:2.0\n")
    result = feedline("check", "t.svm", "--json").json
    assert [error["line"] for error in result["damaged"]] == [4]
    assert [[copy["line"] for copy in group] for group in result["duplicates"]] == [[1, 5]]
    assert result["label_faults"] == []


def test_all_splits_of_an_export(feedline, tmp_path):
    images = {
        f"images/{name}.jpg": encode(picture(20, 40, seed))
        for name, seed in [("train/a", 0), ("train/b", 1), ("val/c", 1), ("val/d", 2)]
    }
    labels = {
        "train/a": "0 .9 .5 .5 .5",
        "train/b": "0 .5 .5 .5 .5\n1 .5 .5 .2 .2",
        "train/gone": "",
        "val/c": "7 .5 .5 .5 .5",
        "val/d": "1 .5 .5 .5 .5",
    }
    write(tmp_path / "d", images | {f"labels/{name}.txt": text for name, text in labels.items()})
    write(
        tmp_path / "d",
        {"images/val/e.jpg": images["images/train/a.jpg"], "classes.txt": "cat\nowl"},
    )
    result = feedline("check", "d", "--json")
    found = result.json
    assert (result.code, found["damaged"][0]["line"]) == (1, 1)
    assert [names(found[kind]) for kind in ("damaged", "label_faults", "unpaired")] == [
        ["c.txt"],
        ["a.jpg"],
        ["gone.txt"],
    ]
    assert list(map(names, found["in_two_splits"])) == [["a.jpg", "e.jpg"]]
    counts = {s: [each["count"] for each in of["classes"]] for s, of in found["splits"].items()}
    assert counts == {"train": [2, 1], "val": [0, 1]}
    assert re.search(r"cat +2 +0", feedline("check", "d").out)


def test_masks(feedline, tmp_path):
    masks = {"a": np.full((8, 12), 255), "b": np.full((8, 12), 2), "stray": np.zeros((8, 12))}
    make(tmp_path / "d", "images/a.jpg", "images/b.jpg", "images/c.jpg")
    write(tmp_path / "d", {f"masks/{name}.png": mask for name, mask in masks.items()})
    found = feedline("check", "d", "-o", "classes=['sky', 'road']", "--json").json
    assert [names(found[kind]) for kind in ("damaged", "label_faults", "unpaired")] == [
        ["c.jpg"],
        ["b.jpg"],
        ["stray.png"],
    ]
    assert found["label_faults"][0]["cause"] == "its mask holds 2, and the classes go from 0 to 1"
    for command in ("info", "preview"):
        assert feedline(command, "d").code == 0
