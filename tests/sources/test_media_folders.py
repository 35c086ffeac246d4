"""Folders of every medium are read, and refused, by the rules for images."""

import pytest

import feedline as fl

MEDIA = [
    ("ImageFolder", "jpg", "image"),
    ("NumpyFolder", "npy", "array"),
    ("VideoFolder", "mp4", "video"),
    ("AudioFolder", "wav", "sound"),
]


@pytest.mark.parametrize(("name", "extension", "noun"), MEDIA)
def test_a_split_that_lacks_a_class_is_refused_with_a_line_that_works(
    tmp_path, name, extension, noun
):
    root = tmp_path / "my image data"
    for folder in ("train/a", "train/b", "train/c", "val/a", "val/c"):
        (root / folder).mkdir(parents=True)
        (root / folder / f"0.{extension}").touch()
    with pytest.raises(fl.DataError, match="lacks the class 'b'") as caught:
        getattr(fl, name)(root / "val")
    classes = eval(caught.value.cause.partition("pass classes=")[2])
    source = getattr(fl, name)(root / "val", classes=classes)
    assert source.labels.tolist() == [0, 2]
    assert repr(source) == f"<{name}: 2 {noun}s in 3 classes>"
