import pickle
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]


@pytest.fixture
def columns(folder):
    paths = fl.ImageFolder(folder).keys
    files = np.array([Path(path).read_bytes() for path in paths], object)
    return {"bytes": files, "path": np.array(paths), "id": np.arange(len(paths))}


@pytest.mark.parametrize(("column", "threads"), [("bytes", 1), ("path", 2)])
def test_a_key_gives_the_loaders_pixels(folder, columns, column, threads):
    loader = fl.Loader(fl.ImageFolder(folder), RECIPE, batch_size=23, seed=3)
    loader.set_epoch(2)
    transform = fl.BatchTransform(RECIPE, column, key="id", seed=3, epoch=2, threads=threads)
    result = pickle.loads(pickle.dumps(transform))({n: c[::-2] for n, c in columns.items()})
    assert set(result) == {*columns, "image"} - {column}
    np.testing.assert_array_equal(result["image"], loader.peek().image[::-2])


def test_without_a_key_the_content_decides(columns):
    transform = fl.BatchTransform(RECIPE, "bytes")
    part = transform({"bytes": columns["bytes"][5:9]})["image"]
    np.testing.assert_array_equal(part, transform(columns)["image"][5:9])
    assert (part != fl.BatchTransform(RECIPE, "bytes", epoch=1)(columns)["image"][5:9]).any()


def test_bad_rows_are_named(columns):
    whole = fl.BatchTransform(RECIPE, "bytes")(columns)["image"]
    columns["bytes"][4] = b""
    with pytest.raises(fl.DataError, match=f"{columns['path'][4]}: it is empty"):
        fl.BatchTransform(RECIPE, "bytes")(columns)
    with pytest.warns(UserWarning, match=f"skipped {columns['path'][4]}"):
        result = fl.BatchTransform(RECIPE, "bytes", on_error="skip")(columns)
    assert result["id"].tolist() == [i for i in range(23) if i != 4]
    np.testing.assert_array_equal(result["image"], whole[result["id"]])
    with pytest.raises(KeyError, match="no column 'image'"):
        fl.BatchTransform(RECIPE)(columns)
