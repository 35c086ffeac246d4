import os
import unicodedata

import numpy as np
import pytest
import torchvision

import feedline as fl
from support.images import reference
from support.layouts import JPEG, make


def names(source):
    return [os.path.relpath(key, source.root) for key in source.keys]


def test_order_and_labels_are_torchvisions(tmp_path):
    make(
        tmp_path,
        "b/2.jpg",
        "b/10.JPG",
        "a/z.png",
        "a/x/1.jpeg",
        "a/x y/1.jpg",
        "a/x/y/1.jpg",
        "B/1.jpg",
    )
    ours, theirs = fl.ImageFolder(tmp_path), torchvision.datasets.ImageFolder(tmp_path)
    assert list(zip(ours.keys, ours.labels.tolist(), strict=True)) == theirs.samples
    assert (ours.classes, ours.class_to_idx) == (theirs.classes, theirs.class_to_idx)


def test_items_and_sizes(folder):
    source = fl.ImageFolder(folder)
    assert source.sizes.tolist() == [list(reference(key).shape[:2]) for key in source.keys]
    image, label = source[-1]
    np.testing.assert_array_equal(image, reference(source.keys[-1]))
    assert label == 2
    with pytest.raises(IndexError):
        source[23]


def test_clutter_is_left_out_and_empty_classes_keep_their_number(tmp_path):
    make(
        tmp_path, "a/1.jpg", "a/._1.jpg", "a/Thumbs.db", "a/.cache/1.jpg", "b/Thumbs.db", "c/1.jpg"
    )
    make(tmp_path, "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg", "b/.gitkeep")
    make(tmp_path, "@eaDir/a/1.jpg", "c/@eaDir/1.jpg/SYNOPHOTO_THUMB_M.jpg", "$RECYCLE.BIN/1.jpg")
    source = fl.ImageFolder(tmp_path)
    assert names(source) == ["a/1.jpg", "c/1.jpg"]
    assert (source.classes, source.labels.tolist()) == (["a", "b", "c"], [0, 2])


def test_classes_can_be_reused(tmp_path):
    make(tmp_path, "dog/1.jpg", unicodedata.normalize("NFD", "élan/1.jpg"))
    classes = ["élan", "cat", "dog"]
    source = fl.ImageFolder(tmp_path, classes=classes)
    assert (source.classes, source.labels.tolist()) == (classes, [2, 0])
    with pytest.raises(fl.DataError, match="'dog' is not in `classes`"):
        fl.ImageFolder(tmp_path, classes=["élan"])
    with pytest.raises(TypeError, match="a set has none"):
        fl.ImageFolder(tmp_path, classes=set(classes))
    assert len(fl.ImageFolder(tmp_path, classes=["élan"], skip_other_classes=True)) == 1


def test_a_flat_folder_is_one_class(tmp_path):
    source = fl.ImageFolder(make(tmp_path / "shots", "b.jpg", "a.JPEG", "notes/a.doc"))
    assert names(source) == ["a.JPEG", "b.jpg"]
    assert (source.classes, source.labels.tolist()) == (["shots"], [0, 0])


def test_images_beside_class_folders_warn(tmp_path):
    with pytest.warns(UserWarning, match=r"cover\.jpg"):
        assert len(fl.ImageFolder(make(tmp_path, "cover.jpg", "a/1.jpg"))) == 1


def test_links_are_followed_but_not_in_circles(tmp_path):
    root = make(tmp_path / "root", "a/1.jpg")
    make(tmp_path, "elsewhere/2.jpg")
    (root / "b").symlink_to(tmp_path / "elsewhere")
    (root / "a/3.jpg").symlink_to(tmp_path / "elsewhere/2.jpg")
    (root / "a/up").symlink_to(root)
    assert names(fl.ImageFolder(root)) == ["a/1.jpg", "a/3.jpg", "b/2.jpg"]


def test_any_name_loads_after_a_change_of_directory(tmp_path, monkeypatch):
    make(tmp_path / "data", "猫/ü 1.jpg", os.fsdecode(b"caf\xe9/\xff.jpg"))
    monkeypatch.chdir(tmp_path)
    loader = fl.Loader(fl.ImageFolder("data"), batch_size=2, layout="NHWC")
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(loader.peek().image, [reference(JPEG)] * 2)


def test_folders_that_cannot_be_used(tmp_path):
    with pytest.raises(fl.DataError, match="missing: no such file or folder") as caught:
        fl.ImageFolder(tmp_path / "missing")
    assert isinstance(caught.value, FileNotFoundError)
    with pytest.raises(fl.DataError, match="no images"):
        fl.ImageFolder(tmp_path)
    with pytest.raises(fl.DataError, match="Not a directory"):
        fl.ImageFolder(make(tmp_path, "a.jpg") / "a.jpg")


def test_a_link_above_the_root_or_to_itself_is_left_out(tmp_path):
    root = make(tmp_path, "d/a/cat/1.jpg", "d/b/cat/2.jpg") / "d/a"
    for link, target in {"cat/data": "../..", "top": "/", "self": ".", "cat/knot": "knot"}.items():
        (root / link).symlink_to(target)
    source = fl.ImageFolder(root)
    assert (names(source), source.classes) == (["cat/1.jpg"], ["cat"])


@pytest.mark.parametrize("place", ["root", "elsewhere"])
def test_folders_that_link_to_each_other_keep_their_own_images(tmp_path, place):
    (tmp_path / "root").mkdir()
    for i in range(12):
        make(tmp_path / place, f"c{i:02}/1.jpg")
        if place != "root":
            (tmp_path / f"root/c{i:02}").symlink_to(tmp_path / place / f"c{i:02}")
        for j in range(12):
            (tmp_path / place / f"c{i:02}/link{j}").symlink_to(f"../c{j:02}")
    assert names(fl.ImageFolder(tmp_path / "root")) == [f"c{i:02}/1.jpg" for i in range(12)]


def test_a_link_into_another_split_is_left_out(tmp_path):
    make(tmp_path, "train/cat/1.jpg", "val/cat/2.jpg", "more/3.jpg")
    (tmp_path / "train/cat/extra").symlink_to("../../val/cat")
    (tmp_path / "train/cat/more").symlink_to("../../more")
    with pytest.warns(UserWarning, match="cat/extra leads into the split"):
        assert names(fl.ImageFolder(tmp_path / "train")) == ["cat/1.jpg", "cat/more/3.jpg"]


@pytest.mark.parametrize("name", ["subset", "train_small"])
def test_a_subset_made_of_links(tmp_path, name):
    make(tmp_path, "train/cat/1.jpg", "train/dog/2.jpg", "val/dog/3.jpg")
    (tmp_path / name).mkdir()
    (tmp_path / name / "dog").symlink_to("../train/dog")
    assert names(fl.ImageFolder(tmp_path / name)) == ["dog/2.jpg"]


def test_a_broken_link_may_be_a_class(tmp_path):
    (make(tmp_path, "cat/1.jpg", "owl/1.jpg") / "dog").symlink_to(tmp_path / "unmounted/dog")
    with pytest.raises(fl.DataError, match="the link 'dog' leads nowhere"):
        fl.ImageFolder(tmp_path)
