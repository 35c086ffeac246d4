"""Indexes that release 0.1 kept are loaded or built again, and never misread.

An index is kept under its file's location and version. A store in memory gives the files the same
ones on every machine.
"""

import datetime
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest

import feedline as fl
from feedline._runtime.index_cache import cached_index
from feedline._runtime.stamps import LocalStamp

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOURCES = {
    "shard-0.tar": fl.WebDataset,
    "shard.tgz": fl.WebDataset,
    "a.tfrecord": fl.TFRecord,
    "a.parquet": fl.Parquet,
    "face.rec": fl.RecordIO,
    "table.csv.gz": lambda url, **options: fl.CSV(url, label="species", **options),
    "table.svm": lambda url, **options: fl.LibSVM(url, dense=True, **options),
}


def in_memory(name):
    store, url = fsspec.filesystem("memory"), f"memory://release/{name}"
    folder = "mxnet" if name.endswith(".rec") else "release/data"
    store.pipe(url, (FIXTURES / folder / name).read_bytes())
    store.store[f"/release/{name}"].created = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
    return url


@pytest.fixture
def cache(tmp_path):
    shutil.copytree(FIXTURES / "indexes-v1", tmp_path / "indexes-v1")
    return tmp_path


def test_version_1_of_the_format_opens_while_the_file_is_the_same(cache):
    def rows(stamp):
        key = ("example-1", "/data/a.tar", {"image": ["jpg"]})
        return cached_index(cache, key, stamp, lambda: {"rows": np.empty(0)})["rows"].tolist()

    assert rows(LocalStamp(size=10, mtime=20, ctime=30, inode=40)) == [1, 2, 3]
    assert rows(LocalStamp(size=10, mtime=20, ctime=31, inode=40)) == []


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_gives_the_same_samples_as_without_a_cache(cache, name):
    kept, fresh = (SOURCES[name](in_memory(name), cache_dir=at) for at in (cache, False))
    np.testing.assert_equal(list(kept), list(fresh))
    assert list(kept.keys) == list(fresh.keys)
