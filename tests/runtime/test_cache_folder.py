"""The cache is readable by its owner alone."""

import os

import pytest

import feedline as fl
from feedline._runtime import cache, index_cache
from support.archives import labelled, write_tar
from support.images import encode, picture


@pytest.fixture(autouse=True)
def generous_umask(monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    before = os.umask(0)
    yield
    os.umask(before)


def open_to_others(root):
    return [path for path in (root, *root.rglob("*")) if path.stat().st_mode & 0o077]


def test_a_new_cache_is_private(tmp_path):
    write_tar(tmp_path / "a.tar", labelled([encode(picture(200, 200))], 0))
    root = tmp_path / "cache"
    list(fl.Loader(fl.WebDataset(tmp_path / "a.tar", cache_dir=root), batch_size=1, cache_dir=root))
    assert {path.suffix for path in root.glob("*/*")} == {".npz", ".index", ".data"}
    assert not open_to_others(root)


@pytest.mark.parametrize("is_default", [False, True])
def test_an_open_cache_is_closed_but_not_the_users_folder(tmp_path, monkeypatch, is_default):
    root, elsewhere = tmp_path / "cache", tmp_path / "elsewhere"
    for path in (
        root / "unpacked-v1/a/b",
        root / "indexes-v1/a.npz",
        root / "notes",
        elsewhere / "a",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (root / "marks-v1").symlink_to(elsewhere)
    monkeypatch.delenv("FEEDLINE_CACHE", raising=False)
    monkeypatch.setattr(cache, "_users_cache", lambda: root)
    assert cache.cache_folder(None if is_default else root) == root
    untouched = {root / "notes", root / "marks-v1"} | (set() if is_default else {root})
    assert set(open_to_others(root)) == untouched
    assert open_to_others(elsewhere) == [elsewhere, elsewhere / "a"]
