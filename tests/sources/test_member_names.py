"""Where a tar member's key ends."""

import numpy as np
import pytest

import feedline as fl
from support.archives import image_files, settled, write_tar
from support.images import reference

IMAGES = image_files(8)


def shard(tmp_path, names):
    """Each member holds its position: as that image, or as text."""
    members = [
        (name, IMAGES[at] if name.endswith(("jpg", "png")) else b"%d" % at)
        for at, name in enumerate(names.split())
    ]
    return write_tar(tmp_path / "a.tar", members)


@pytest.mark.parametrize("fields", [None, {"image": "jpg", "label": "cls"}])
@pytest.mark.parametrize(
    "keys",
    ["a a.flip", "a b.v2 c", "cat.0 cat.1 dog.0 dog.1", "x_jpg.rf.0a y_jpg.rf.7c", "a.b c.b"],
)
def test_dotted_names_with_labels_of_their_own_are_samples(tmp_path, keys, fields):
    path = shard(tmp_path, " ".join(f"{key}.jpg {key}.cls" for key in keys.split()))
    source = fl.WebDataset(path, fields=fields)
    assert source.keys == keys.split()
    for at, (image, label) in enumerate(source):
        assert np.array_equal(image, reference(IMAGES[2 * at])) and label == 2 * at + 1


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        ("a.jpg b.2024.05.jpg", "a b.2024.05"),
        ("a.jpg a.seg.png a.cls b.jpg b.cls", "a b"),
        ("a.left.jpg a.right.jpg b.left.jpg b.right.jpg", "a b"),
        ("a.0.jpg a.1.jpg a.cls b.0.jpg b.1.jpg b.cls", "a b"),
        ("a.input.jpg b.input.jpg", "a b"),
        ("a.wav a.txt a.2.wav a.2.txt b.wav b.txt", "a a.2 b"),
        ("a.x.bin a.y.bin b.x.bin b.y.bin", "a b"),
    ],
)
def test_plain_layouts_open(tmp_path, names, keys):
    assert fl.WebDataset(shard(tmp_path, names)).keys == keys.split()


@pytest.mark.parametrize(
    "names",
    ["a.jpg a.png", "a.jpg a.rot90.jpg a.png", "cat.0.jpg cat.1.jpg"],
)
def test_images_that_may_be_samples_or_parts_of_one(tmp_path, names):
    as_one, apart = settled(fl.WebDataset, shard(tmp_path, names), "may belong to the one sample")
    assert len(as_one) == 1
    assert np.array_equal([image for image, _ in apart], [*map(reference, IMAGES[: len(apart)])])
    assert len(apart) == len(names.split())


def test_the_printed_fields_suit_every_sample(tmp_path):
    path = shard(tmp_path, "a.png b.jpg b.1.jpg")
    assert [len(list(source)) for source in settled(fl.WebDataset, path, "may belong")] == [2, 3]


def test_the_first_dot_can_be_asked_for(tmp_path):
    path = shard(tmp_path, "a.jpg a.cls a.2.jpg a.2.cls")
    assert fl.WebDataset(path, key_end="first_dot").keys == ["a"]
    assert fl.WebDataset(path, fields={"image": "2.jpg", "label": "cls"}).labels.tolist() == [1]
    with pytest.raises(ValueError, match="key_end must be one of"):
        fl.WebDataset(path, key_end="last")
