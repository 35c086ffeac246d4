"""Folders of .npy files, and CIFAR."""

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import picture

FLIP = T.RandomHorizontalFlip(1)


def save(root, arrays):
    for name, array in arrays.items():
        (root / name).parent.mkdir(exist_ok=True)
        np.save(root / name, array)


def test_arrays_come_as_stored_or_as_declared(tmp_path):
    cube = np.random.default_rng(0).random((4, 5, 13))
    save(tmp_path, {"b/1.npy": np.asfortranarray(cube), "a/1.npy": -cube.astype(">f8")})
    source = fl.open(tmp_path)
    assert (type(source), source.classes) == (fl.NumpyFolder, ["a", "b"])
    data, labels = fl.Loader(source, batch_size=2).peek()
    np.testing.assert_array_equal(data, np.array([-cube, cube]), strict=True)
    assert labels.tolist() == [0, 1]
    with pytest.raises(ValueError, match=r'fl.Typed\(source, image=fl.Raster\("data"\)\)'):
        fl.Loader(source, FLIP, batch_size=2)
    typed = fl.Typed(source, image=fl.Raster("data"), label=fl.Label())
    images = fl.Loader(typed, FLIP, batch_size=2, layout="NHWC").peek().image
    np.testing.assert_array_equal(images[1], cube[:, ::-1].astype(np.float32))


def test_pixels_take_transforms_and_pickles_are_bad_samples(tmp_path):
    save(tmp_path, {"a/1.npy": picture(6, 7), "a/2.npy": np.array([{}])})
    loader = fl.Loader(fl.NumpyFolder(tmp_path), FLIP, batch_size=2, layout="NHWC", on_error="skip")
    (batch,) = loader
    np.testing.assert_array_equal(batch.image[0], picture(6, 7)[:, ::-1])
    assert "2.npy" in str(loader.errors) and "pickled" in str(loader.errors)


def records(path, *labels):
    planes = [picture(32, 32, n).transpose(2, 0, 1).tobytes() for n in range(len(labels))]
    path.write_bytes(b"".join(bytes(own) + of for own, of in zip(labels, planes, strict=True)))


def test_cifar_10(tmp_path):
    records(tmp_path / "data_batch_1.bin", [3], [9])
    records(tmp_path / "data_batch_2.bin", [1])
    records(tmp_path / "test_batch.bin", [5])
    (tmp_path / "batches.meta.txt").write_bytes(b"\xef\xbb\xbfairplane\r\nautomobile\r\n\r\n")
    with pytest.raises(fl.DataError, match='split="train"'):
        fl.open(tmp_path)
    train = fl.open(tmp_path, split="train")
    assert (train.labels.tolist(), train.classes) == ([3, 9, 1], ["airplane", "automobile"])
    images = fl.Loader(train, FLIP, batch_size=3, layout="NHWC").peek().image
    np.testing.assert_array_equal(images, [picture(32, 32, n)[:, ::-1] for n in (0, 1, 0)])
    assert fl.CIFAR(tmp_path, "test").labels.tolist() == [5]
    assert train.locate(2) == fl.Location(str(tmp_path / "data_batch_2.bin"), 0)


def test_cifar_100_and_files_that_are_neither(tmp_path):
    records(tmp_path / "train.bin", [19, 99], [0, 4])
    assert fl.CIFAR(tmp_path).labels.tolist() == [99, 4]
    assert fl.CIFAR(tmp_path, coarse=True).labels.tolist() == [19, 0]
    np.testing.assert_array_equal(fl.CIFAR(tmp_path)[1][0], picture(32, 32, 1))
    (tmp_path / "train.bin").write_bytes(bytes(4000))
    with pytest.raises(fl.DataError, match=r"train\.bin: .*not whole records"):
        fl.CIFAR(tmp_path)
