"""T.Cache changes no byte, whatever happens to its files."""

import gc
import io
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from feedline import transforms as T
from feedline._backends.cached import CachedPictures
from feedline._runtime import picture_store
from support.images import encode, picture

FIXTURE = Path(__file__).parents[1] / "fixtures" / "pictures-v1"
AFTER = [T.RandomResizedCrop(12), T.RandomHorizontalFlip(), T.ColorJitter(0.3), T.ToTensor()]


def saved(array, format_, **options):
    Image.fromarray(array).save(file := io.BytesIO(), format_, **options)
    return file.getvalue()


def epochs(source, steps, count=2, **options):
    loader = fl.Loader(source, steps, **{"batch_size": 4, "shuffle": True} | options)
    fields = (batch[name] for _ in range(count) for batch in loader for name in batch.fields)
    return [[np.asarray(row).tobytes() for row in field] for field in fields]


@pytest.fixture
def made(monkeypatch):
    """How many pictures each render did not find."""
    counts, original = [], CachedPictures._made
    monkeypatch.setattr(
        CachedPictures,
        "_made",
        lambda self, rows, *a: (counts.append(len(rows)), original(self, rows, *a))[1],
    )
    return counts


def entries(cache):
    return sorted(cache.glob("pictures-v1/*/*"))


FILES = [saved(picture(50 + n, 70, n), f) for n, f in enumerate(["JPEG", "PNG", "WEBP", "GIF"] * 2)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], AFTER),
        ([T.Resize(40)], AFTER),
        ([T.Resize(40)], [T.RandomCrop(9), T.RandomVerticalFlip()]),
        ([T.Decode("L"), T.CenterCrop(45), T.Pad(3)], [T.RandomRotation(30)]),
        ([T.Resize((20, 30)), T.Normalize(0.5, 0.2)], [T.RandomCrop(17), T.RandomErasing()]),
        ([T.Grayscale(3)], [T.Views([T.RandomCrop(5)], [T.RandomCrop(7), lambda image: image])]),
    ],
)
def test_the_bytes_are_the_same_and_each_file_is_decoded_once(tmp_path, made, before, after):
    source = [*FILES, picture(60, 60)]
    assert epochs(source, [*before, T.Cache(), *after], 3, cache_dir=tmp_path) == epochs(
        source, before + after, 3
    )
    assert (
        sum(made) <= len(source) * (1 + isinstance(after[0], T.Views))
        and len(entries(tmp_path)) >= 8
    )


def test_every_field_is_kept(tmp_path, made):
    samples = []
    for seed in range(4):
        image, classes = picture(40, 50, seed), picture(40, 50, seed)[..., 0].astype(np.uint16)
        masks = saved(classes // 64, "PNG"), saved(classes * 200, "PNG")
        samples.append(([encode(image), encode(image, "PNG")], *masks, [[1, 2, 30, 20]]))
    kinds = {"clip": fl.Image(0), "few": fl.Mask(1), "many": fl.Mask(2), "depth": fl.Raster(2)}
    source = fl.Typed(samples, **kinds, boxes=fl.Boxes(3))
    steps = [T.Resize(32), T.Cache(), T.RandomCrop(20), T.Pad(2)]
    expected = epochs(source, steps[:1] + steps[2:])
    assert epochs(source, steps, cache_dir=tmp_path) == expected
    assert sum(made) == len(entries(tmp_path)) == 4 * 5


def test_a_deep_image_keeps_its_bits(tmp_path):
    deep = saved(picture(30, 30)[..., 0].astype(np.uint16) * 201, "PNG")
    steps = [T.Resize(20), T.Cache(), T.RandomCrop(9), T.ToTensor()]
    assert epochs([deep, *FILES], steps, cache_dir=tmp_path) == epochs(
        [deep, *FILES], steps[:1] + steps[2:]
    )


def test_a_changed_file_recipe_or_kind_finds_no_old_entry(tmp_path):
    (path := tmp_path / "a.bmp").write_bytes(saved(picture(20, 20, 1), "BMP"))

    def check(*steps, kind=fl.Image(0)):  # noqa: B008
        source = fl.Typed([(path,)], x=kind)
        assert epochs(source, [*steps, T.Cache()], cache_dir=tmp_path) == epochs(source, steps)

    check(T.Resize(8))
    times = path.stat()
    path.write_bytes(saved(picture(20, 20, 2), "BMP"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    check(T.Resize(8))
    check(T.Resize(8, "bicubic"))
    check(T.Resize(8), T.RandomInvert(1))
    check(T.Resize(8), T.RandomSolarize(99, 1))
    path.write_bytes(saved(np.zeros((4, 4, 3), np.uint8), "BMP"))
    check(kind=fl.Mask(0, colors={(0, 0, 0): 1}))
    check(kind=fl.Mask(0, colors={(0, 0, 0): 2}))


def test_damage_and_deletion_cost_only_time(tmp_path, made):
    expected, steps = epochs(FILES, [T.Resize((40, 40))], 1), [T.Cache(), T.Resize((40, 40))]
    assert epochs(FILES, steps, 1, cache_dir=tmp_path) == expected
    flipped, cut, swapped, other, *_ = entries(tmp_path)
    data = flipped.read_bytes()
    flipped.write_bytes(data[:-9] + bytes([data[-9] ^ 1]) + data[-8:])
    cut.write_bytes(cut.read_bytes()[:-1])
    shutil.copy(other, swapped)
    made.clear()
    assert epochs(FILES, steps, 1, cache_dir=tmp_path) == expected and sum(made) == 3
    assert epochs(FILES, steps, 1, cache_dir=tmp_path) == expected and sum(made) == 3
    for _ in fl.Loader(FILES, steps, batch_size=1, cache_dir=tmp_path):
        shutil.rmtree(tmp_path / "pictures-v1", ignore_errors=True)
    assert epochs(FILES, steps, 1, cache_dir=tmp_path) == expected


def test_a_full_store_keeps_what_it_has_and_is_private(tmp_path):
    steps = [T.Resize((32, 32)), T.Cache(size=3 * 4096)]
    epochs(FILES, steps, cache_dir=tmp_path)
    kept = entries(tmp_path)
    assert epochs(FILES, steps, seed=1, cache_dir=tmp_path) == epochs(FILES, steps[:1], seed=1)
    assert len(kept) == 3 and entries(tmp_path) == kept
    assert {stat.S_IMODE(path.stat().st_mode) for path in kept} == {0o600}


def test_memory_is_shared_and_freed_by_the_last_loader(tmp_path, monkeypatch, made):
    monkeypatch.setattr(picture_store, "_SHARED_MEMORY", tmp_path)
    steps = [T.Resize((8, 8)), T.Cache("memory")]
    loaders = [fl.Loader(FILES, steps, batch_size=8, cache_dir=False) for _ in range(2)]
    assert [len(list(loader)) for loader in loaders] == [1, 1] and made == [8]
    for left in (8, 0):
        loaders.pop().close()
        gc.collect()
        assert len(list(tmp_path.glob("*/pictures-v1/*/*"))) == left


def test_a_bad_file_is_named_among_kept_ones(tmp_path):
    (bad := tmp_path / "bad.png").write_bytes(FILES[1][:-200])
    steps = [T.Resize((8, 8)), T.Cache()]
    epochs(FILES, steps, cache_dir=tmp_path)
    with pytest.raises(fl.DataError, match=r"bad\.png"):
        epochs([*FILES[:2], str(bad)], steps, cache_dir=tmp_path)


def test_a_stored_entry_is_read():
    store, rows = picture_store.PictureStore(FIXTURE.parent, None), np.zeros((20, 2, 3), np.uint8)
    assert store.read(bytes(range(16)), rows, 17, 20) and not rows[:16].any()
    assert rows[16:].ravel().tolist() == list(range(96, 120))


@pytest.mark.parametrize(
    ("steps", "options", "words"),
    [
        ([T.Resize(9), T.RandomHorizontalFlip(), T.Cache()], {}, "put RandomHorizontalFlip after"),
        ([T.ColorJitter(0.1), T.Cache()], {}, "free of chance"),
        ([lambda image: image, T.Cache()], {}, "a function must come after"),
        ([T.Decode(fast=True), T.Cache()], {}, "fast=True"),
        ([T.Cache(), T.Cache()], {}, "only one"),
        ([T.RandomApply([T.Cache()])], {}, "own list"),
        ([T.Cache()], {"cache_dir": False}, "needs a cache_dir"),
    ],
)
def test_refusals(steps, options, words):
    with pytest.raises(ValueError, match=words):
        fl.Loader(FILES, steps, batch_size=1, **options)


def test_a_single_image_takes_the_same_recipe():
    plain = fl.apply([T.Resize(9)], FILES[0])
    np.testing.assert_array_equal(fl.apply([T.Resize(9), T.Cache()], FILES[0]), plain)
