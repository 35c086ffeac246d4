import gzip
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import feedline as fl
from feedline import transforms as T
from feedline._sources.tables import mnist
from support.tables import whole, wild, write

CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}
IMAGES = np.random.default_rng(0).integers(0, 256, (9, 5, 6), np.uint8)
LABELS = np.arange(9, dtype=np.uint8)


def idx(array):
    header = struct.pack(f">2x2B{array.ndim}I", CODES[array.dtype.name], array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def opened(folder, images, labels):
    return fl.MNIST(write(folder, images, "images"), write(folder, labels, "labels"))


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("in_memory", [True, False])
def test_every_type(tmp_path, monkeypatch, dtype, pack, in_memory):
    if not in_memory:
        monkeypatch.setattr(mnist, "MEMORY_LIMIT", 0)
    images = IMAGES.astype(dtype)
    source = opened(tmp_path, pack(idx(images)), pack(idx(LABELS.astype(dtype))))
    batch = whole(pickle.loads(pickle.dumps(source)), shuffle=True)
    assert_array_equal(batch.image, images[batch.indices], strict=True)
    assert_array_equal(batch.label, batch.indices, strict=True)


def test_transforms(tmp_path):
    source = opened(tmp_path, idx(IMAGES), idx(LABELS))
    steps = [T.RandomHorizontalFlip(1), T.Normalize([0.5], [0.25])]
    images, labels = fl.Loader(source, steps, batch_size=9).peek()
    np.testing.assert_allclose(images, (IMAGES[:, None, :, ::-1] / 255 - 0.5) / 0.25, atol=1e-6)
    assert labels.tolist() == list(range(9))
    assert source.sizes.tolist() == [[5, 6]] * 9
    floats = opened(tmp_path, idx(IMAGES.astype(np.float32)), idx(LABELS))
    with pytest.raises(ValueError, match="transforms need uint8"):
        fl.Loader(floats, steps, batch_size=1)


def test_replaced_images_never_get_the_old_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(mnist, "MEMORY_LIMIT", 0)
    source = opened(tmp_path, idx(IMAGES), idx(LABELS))
    write(tmp_path, idx(IMAGES[::-1]), "new").replace(tmp_path / "images")
    for read in (lambda: source[0], lambda: pickle.loads(pickle.dumps(source))):
        with pytest.raises(fl.DataError, match=r"images.*has changed"):
            read()


def test_without_labels(tmp_path):
    (image,) = fl.MNIST(write(tmp_path, idx(IMAGES)))[-1]
    assert_array_equal(image, IMAGES[-1])


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (b"<html><body>403</body></html>", idx(LABELS), "images: it is an HTML page"),
        (b"", idx(LABELS), "images: it is not an idx file: it is empty"),
        (idx(IMAGES), b"1\n2\n3\n", "labels: it is not an idx file"),
        (idx(IMAGES)[:10], idx(LABELS), "inside its header"),
        (idx(IMAGES)[:-31], idx(LABELS), "images, record 7: it is cut"),
        (idx(IMAGES) + b"x", idx(LABELS), "goes on past byte 286"),
        (b"\0\0\x08\x03" + b"\xff" * 12, idx(LABELS), "record 0: it is cut"),
        (idx(IMAGES[:0]), idx(LABELS), "no values"),
        (idx(IMAGES), idx(LABELS[:8]), "8 labels, but .* 9 images"),
        (idx(LABELS), idx(IMAGES), "images first"),
    ],
)
def test_wrong_files(tmp_path, images, labels, message):
    with pytest.raises(fl.DataError, match=message):
        opened(tmp_path, images, labels)


def test_wild_files(test_data):
    (images, image_facts), (labels, label_facts) = wild(test_data, "idx/")
    batch = whole(fl.MNIST(images, labels))
    assert list(batch.image.shape) == image_facts["shape"]
    assert batch.image.sum() == image_facts["sum"]
    assert batch.label[:10].tolist() == label_facts["first"]
    assert np.bincount(batch.label).tolist() == label_facts["counts"]
