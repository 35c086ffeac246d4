"""The index of a video is kept, is built again when it must be, and is never misread."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._codecs.video import index_store, opening
from feedline._codecs.video.index import VideoIndex
from feedline._codecs.video.stored import StoredVideo
from feedline._runtime.workers import Workers
from support.videos import sequential, write_video

FIXTURE = Path(__file__).parents[1] / "fixtures/videos-v1"


@pytest.fixture
def builds(monkeypatch, forget):
    """The files that have been indexed."""
    built, build = [], opening.build_index
    monkeypatch.setattr(opening, "build_index", lambda *a: built.append(a[0].location) or build(*a))
    return built


def kept_in(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def test_it_is_built_once(tmp_path, builds, forget):
    expected, cache = sequential(path := write_video(tmp_path / "a.mp4")), tmp_path / "cache"
    for _ in range(2):
        np.testing.assert_array_equal(fl.decode_video(path, [17], cache_dir=cache), expected[[17]])
        forget()
    (kept,) = kept_in(cache)
    assert builds == [str(path)]
    assert not any(each.stat().st_mode & 0o077 for each in (kept, *kept.parents[:3]))


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, builds, forget):
    expected, cache = sequential(path := write_video(tmp_path / "a.mp4")), tmp_path / "cache"
    fl.decode_video(path, [0], cache_dir=cache)
    data = (kept := kept_in(cache)[0]).read_bytes()
    for spoilt in (b"", data[:-5], data[:-400] + b"\7" + data[-399:], data.replace(b"x 1", b"x 2")):
        forget()
        kept.write_bytes(spoilt)
        np.testing.assert_array_equal(fl.decode_video(path, cache_dir=cache), expected)
        assert kept.read_bytes() == data
    forget()
    np.testing.assert_array_equal(fl.decode_video(path, cache_dir=path / "inside"), expected)
    assert len(builds) == 6


def test_a_changed_file_is_indexed_again(tmp_path, builds):
    path, cache = write_video(tmp_path / "a.mp4"), tmp_path / "cache"
    fl.decode_video(path, [0], cache_dir=cache)
    before = path.stat()
    write_video(path, 30, seed=1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(fl.decode_video(path, cache_dir=cache), sequential(path))
    assert (len(builds), len(kept_in(cache))) == (2, 1)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_file_that_changes_under_its_source_is_refused(tmp_path, name):
    source = fl.VideoFrames(path := write_video(tmp_path / name))
    write_video(path, 50, seed=1)
    with pytest.raises(fl.DataError, match=f"{name}, record 0: .*has changed"):
        fl.Loader(source, batch_size=2).peek()


def test_threads_build_an_index_once_and_memory_is_bounded(tmp_path, builds, monkeypatch, classes):
    source = fl.VideoFolder(classes)
    steps, repeated = [T.Clip(2), T.CenterCrop(8)], lambda epoch: [0, 1] * 6
    list(fl.Loader(source, steps, batch_size=2, sampler=repeated, threads=4, cache_dir=False))
    assert sorted(builds) == source.keys[:2]
    monkeypatch.setattr(index_store, "_MEMORY_BYTES", 12_000)
    list(fl.Loader(source, steps, batch_size=5, cache_dir=False))
    assert len(index_store.STORE._latest) == 2


def test_a_stored_index_of_version_1_opens(tmp_path, builds, monkeypatch):
    path, stored = shutil.copy(FIXTURE / "video.mp4", tmp_path), (FIXTURE / "index").read_bytes()
    index = VideoIndex.from_bytes(stored, "video.mp4")
    assert VideoIndex.from_bytes(stored, "other.mp4") is None
    assert (len(index), index.size(upright=True), index.duration) == (16, (32, 16), 0.64)
    monkeypatch.setattr(index_store, "_load", lambda key, cache: index)
    expected = np.rot90(sequential(path), 1, (1, 2))
    np.testing.assert_array_equal(fl.decode_video(path, [15, 2, 7]), expected[[15, 2, 7]])
    assert builds == []
    # A change to what an index holds needs a new version.
    video = StoredVideo.of(Path(path).read_bytes())
    fresh = opening.build_index(video, None, Workers())
    assert fresh.to_bytes("video.mp4") == stored
