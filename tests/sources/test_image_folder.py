import os
import unicodedata

import numpy as np
import pytest
import torchvision

import feedline as fl
from support.images import encode, picture, reference

JPEG = encode(picture(8, 12))


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(JPEG)
    return root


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
        tmp_path, "a/1.jpg", "a/._1.jpg", "a/Thumbs.db", "a/.cache/1.jpg", "b/notes.txt", "c/1.jpg"
    )
    make(tmp_path, "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg")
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
    assert len(fl.ImageFolder(tmp_path, classes=["élan"], skip_other_classes=True)) == 1


def test_numeric_names_warn_only_if_they_sort_wrongly(tmp_path):
    fl.ImageFolder(make(tmp_path, "1/a.jpg", "2/a.jpg"))
    with pytest.warns(UserWarning, match="'10' gets label 1"):
        fl.ImageFolder(make(tmp_path, "10/a.jpg"))
    assert fl.ImageFolder(tmp_path, classes=["1", "2", "10"]).labels.tolist() == [0, 2, 1]


def test_a_flat_folder_is_one_class(tmp_path):
    source = fl.ImageFolder(make(tmp_path / "shots", "b.jpg", "a.JPEG", "labels/a.txt"))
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


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/cat/1.jpg", "val/cat/1.jpg"], "train and val are taken for classes"),
        (["Test/1.jpg", "train2017/1.jpg"], "Test and train2017 are taken for classes"),
        (["pets/cat/1.jpg", "pets/dog/1.jpg"], "pets is taken for the only class"),
    ],
)
def test_a_root_that_is_too_high_warns(tmp_path, paths, message):
    for open_ in (fl.ImageFolder, fl.open):
        with pytest.warns(UserWarning, match=message) as caught:
            source = open_(make(tmp_path, *paths))
        assert [warning.filename for warning in caught] == [__file__]
    assert len(fl.ImageFolder(tmp_path, classes=source.classes)) == 2


def test_a_train_may_be_a_class(tmp_path):
    source = fl.ImageFolder(make(tmp_path, "bus/1.jpg", "train/steam/1.jpg"))
    assert source.classes == ["bus", "train"]
