"""The store can cost time, and never a pixel."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline import transforms as T
from feedline._runtime import mark_store
from support.images import encode, picture, reference, row_digests
from support.processes import run_python

FIXTURE = Path(__file__).parents[1] / "fixtures/marks-v1"
RECIPE = [T.RandomResizedCrop(32), T.RandomHorizontalFlip()]


@pytest.fixture(scope="module")
def jpegs(tmp_path_factory):
    root = tmp_path_factory.mktemp("jpegs")
    for i in range(48):
        options = {"subsampling": i % 3, "restart_marker_blocks": 7 * (i % 4 == 0), "quality": 92}
        pixels = picture(150 + i, 230 - i, i)
        data = encode(pixels, orientation=i % 9, progressive=i % 5 == 4, **options)
        (root / f"{i:02}.jpg").write_bytes(data)
    return root


@pytest.fixture(autouse=True)
def one_epoch_at_a_time(monkeypatch):
    """The hit rate would also count the first batches of the next epoch."""
    monkeypatch.setattr("feedline._loader.loader.can_start_early", lambda *_: False)


def epoch(root, cache, number=0, **options):
    """The rows' hashes and the hit rate, from a new loader."""
    source = fl.ImageFolder(root)
    with fl.Loader(source, RECIPE, batch_size=8, cache_dir=cache, **options) as loader:
        loader.set_epoch(number)
        return row_digests(loader), loader.stats().marks_hit_rate


def stored_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_same_bytes_with_marks_and_without(each_path, jpegs, tmp_path):
    for number in range(6):
        expected, rate = epoch(jpegs, False, number)
        assert rate == 0
        assert epoch(jpegs, tmp_path, number) == (expected, min(number, 1))
    assert 0 < stored_bytes(tmp_path) <= 0.03 * stored_bytes(jpegs)


@pytest.mark.parametrize("recipe", [[], [T.CenterCrop(8)]], ids=["whole", "small window"])
def test_marks_noted_under_one_window_serve_any_other(each_path, jpegs, tmp_path, recipe):
    list(fl.Loader(fl.ImageFolder(jpegs), recipe, batch_size=8, ragged=True, cache_dir=tmp_path))
    assert epoch(jpegs, tmp_path) == (epoch(jpegs, False)[0], 1)


def test_photos(photo_folder, tmp_path):
    root = photo_folder
    epoch(root, tmp_path)
    digests, rate = epoch(root, tmp_path, 1)
    assert digests == epoch(root, False, 1)[0]
    assert rate > 0.97
    assert stored_bytes(tmp_path) <= 0.03 * stored_bytes(root)


def test_ranks_and_other_hosts_share_marks(jpegs, tmp_path):
    script = """
        import sys, feedline as fl
        root, cache, rank = sys.argv[1:]
        options = dict(batch_size=4, ragged=True, cache_dir=cache, world_size=2, rank=int(rank))
        list(fl.Loader(fl.ImageFolder(root), **options))
    """
    for rank in range(2):
        run_python(script, jpegs, tmp_path / "here", rank, check=True)
    images = shutil.copytree(jpegs, tmp_path / "other place")
    assert epoch(images, shutil.copytree(tmp_path / "here", tmp_path / "there"))[1] == 1


def test_a_replaced_image_is_walked_again(jpegs, tmp_path):
    root = shutil.copytree(jpegs, tmp_path / "images")
    epoch(root, tmp_path / "cache")
    path = root / "01.jpg"
    status, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x10
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert epoch(root, tmp_path / "cache") == (epoch(root, False)[0], 47 / 48)


@settings(max_examples=25)
@given(st.sampled_from(["0.index", "0.data"]), st.floats(0, 1), st.binary(max_size=300))
def test_a_damaged_store_mends_itself(jpegs, tmp_path_factory, name, where, noise):
    cache = tmp_path_factory.mktemp("cache")
    expected, _ = epoch(jpegs, cache)
    with (cache / "marks-v1" / name).open("r+b") as file:
        file.seek(int(where * file.seek(0, os.SEEK_END)))
        file.write(noise) if noise else file.truncate()
    assert epoch(jpegs, cache)[0] == expected
    assert epoch(jpegs, cache) == (expected, 1)


def test_a_writer_that_is_killed(jpegs, tmp_path):
    script = """
        import os, sys, feedline as fl
        source = fl.ImageFolder(sys.argv[1])
        batches = iter(fl.Loader(source, batch_size=4, ragged=True, cache_dir=sys.argv[2]))
        next(batches), next(batches)
        os.kill(os.getpid(), 9)
    """
    assert run_python(script, jpegs, tmp_path).returncode == -signal.SIGKILL
    digests, rate = epoch(jpegs, tmp_path)
    assert digests == epoch(jpegs, False)[0]
    assert 0 < rate < 1


def test_deleting_the_store_during_a_pass(jpegs, tmp_path, monkeypatch):
    monkeypatch.setattr(mark_store, "_LOOK_AGAIN_SECONDS", 0)
    cache = tmp_path / "cache"
    batches = iter(fl.Loader(fl.ImageFolder(jpegs), RECIPE, batch_size=4, cache_dir=cache))
    first = list(itertools.islice(batches, 2))
    shutil.rmtree(cache, ignore_errors=True)
    assert row_digests([*first, *batches]) == epoch(jpegs, False)[0]
    assert stored_bytes(cache) > 0


@pytest.mark.parametrize("fault", ["no folder can be made", "the disk is full"])
def test_marks_fall_back_to_memory(jpegs, tmp_path, fault):
    if fault == "the disk is full":
        (tmp_path / "marks-v1").mkdir()
        (tmp_path / "marks-v1/0.data").symlink_to("/dev/full")
    else:
        (tmp_path / "marks-v1").touch()
    loader = fl.Loader(fl.ImageFolder(jpegs), RECIPE, batch_size=8, cache_dir=tmp_path)
    for number in range(4):
        assert row_digests(loader) == epoch(jpegs, False, number)[0]
    assert loader.stats().marks_hit_rate >= 0.5


def test_the_cap_holds_and_the_newest_marks_stay(jpegs, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE_SIZE", "8K")
    paths = sorted(jpegs.iterdir())
    options = {"batch_size": 1, "prefetch": 0, "cache_dir": tmp_path}
    for _ in fl.Loader(fl.ImageList(paths), RECIPE, **options):
        assert stored_bytes(tmp_path) <= 8192
    assert not (tmp_path / "marks-v1/0.data").exists()
    last = fl.Loader(fl.ImageList(paths[-4:]), RECIPE, **options)
    list(last)
    assert last.stats().marks_hit_rate >= 0.5

    monkeypatch.setenv("FEEDLINE_CACHE_SIZE", "plenty")
    with pytest.raises(ValueError, match="FEEDLINE_CACHE_SIZE"):
        epoch(jpegs, tmp_path)


def test_a_damaged_scan_gets_no_marks(jpegs, tmp_path):
    data = (jpegs / "01.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(data[:-400] + data[-2:])
    source = fl.ImageList([tmp_path / "cut.jpg"])
    for _ in range(2):
        with pytest.raises(fl.DataError, match="truncated"):
            fl.Loader(source, [T.CenterCrop(4)], batch_size=1, cache_dir=tmp_path / "c").peek()


def test_version_1_of_the_format_opens(tmp_path):
    source = fl.ImageFolder(FIXTURE / "images")
    cache = shutil.copytree(FIXTURE / "cache", tmp_path / "cache")
    loader = fl.Loader(source, batch_size=9, ragged=True, layout="NHWC", cache_dir=cache)
    for image, path in zip(loader.peek().image, source.keys, strict=True):
        np.testing.assert_array_equal(image, reference(path))
    assert loader.stats().marks_hit_rate == 1


def test_a_loader_of_tables_makes_no_store(tmp_path):
    (path := tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    assert len(list(fl.Loader(fl.CSV(path), batch_size=1, cache_dir=tmp_path / "cache"))) == 2
    assert not list(tmp_path.glob("cache/marks*"))


def test_a_folder_deleted_just_as_it_is_made_is_made_again(jpegs, tmp_path, monkeypatch):
    skipped, mkdir = [], Path.mkdir

    def mkdir_but_once(path, **options):
        mkdir(path, **options) if skipped or path == tmp_path else skipped.append(path)

    monkeypatch.setattr(Path, "mkdir", mkdir_but_once)
    epoch(jpegs, tmp_path)
    assert skipped == [tmp_path / mark_store.FOLDER] and stored_bytes(tmp_path) > 0


def test_stored_marks_of_progressive_files_open(tmp_path):
    fixture = FIXTURE.with_name("marks-v1-progressive")
    cache = shutil.copytree(fixture / "cache", tmp_path / "cache")
    assert epoch(fixture / "images", cache) == (epoch(fixture / "images", False)[0], 1)
