import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline import transforms as T
from feedline._engine.executor import Executor
from support.images import row_digests
from support.rows import Numbers, on_ranks, real_rows

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]


@pytest.fixture
def source(folder, tmp_path):
    return fl.ImageFolder(shutil.copytree(folder, tmp_path / "copy"))


def cut(path):
    os.truncate(path, Path(path).stat().st_size * 3 // 4)


@settings(max_examples=150)
@given(
    count=st.integers(2, 30),
    bad=st.sets(st.integers(1, 29)),
    world_size=st.integers(1, 4),
    batch_size=st.integers(1, 6),
    last_batch=st.sampled_from(["partial", "fill"]),
)
def test_ranks_stay_in_step_and_name_what_they_skip(count, bad, world_size, batch_size, last_batch):
    options = {"batch_size": batch_size, "last_batch": last_batch, "shuffle": True}
    skipping = {"on_error": "skip", "max_skipped": 1}
    healthy = on_ranks(world_size, Numbers(count), **options)
    damaged = on_ranks(world_size, Numbers(count, bad), **options, **skipping)
    for reference, loader in zip(healthy, damaged, strict=True):
        missed = []
        for _ in range(2):
            for expected, batch in zip(reference, loader, strict=True):
                assert real_rows([batch]) == [i for i in real_rows([expected]) if i not in bad]
                assert len(batch.data) == len(expected.data)
                assert batch.data[:, 0].tolist() == batch.indices.tolist()
                missed += [i for i in real_rows([expected]) if i in bad and i not in missed]
                assert [error.index for error in loader.errors] == missed


def test_good_rows_keep_their_pixels(source):
    options = {"batch_size": 6, "shuffle": True}
    healthy = fl.Loader(source, RECIPE, **options)
    epochs = [list(healthy), list(healthy)]
    keys = source.keys
    Path(keys[0]).unlink()
    Path(keys[3]).write_bytes(b"")
    for index in (1, 2, 4, 9):
        cut(keys[index])
    bad = {0, 1, 2, 3, 4, 9}

    loader = fl.Loader(source, RECIPE, on_error="skip", **options)
    for epoch in epochs:
        rows = zip(real_rows(epoch), row_digests(epoch), strict=True)
        assert row_digests(loader) == [digest for index, digest in rows if index not in bad]
    causes = {error.path: error.cause for error in loader.errors}
    assert sorted(causes) == sorted(keys[index] for index in bad)
    assert "No such file" in causes[keys[0]]
    assert "empty" in causes[keys[3]]


def test_a_known_bad_file_costs_no_second_decode_and_may_be_mended(source, monkeypatch):
    path = Path(source.keys[0])
    whole = path.read_bytes()
    cut(path)
    sizes, attempt = [], Executor.load

    def counted(*arguments):
        sizes.append(len(arguments[-1].indices))
        return attempt(*arguments)

    monkeypatch.setattr(Executor, "load", counted)
    loader = fl.Loader(source, RECIPE, batch_size=23, on_error="skip")
    assert [batch.pad for batch in loader] == [1]
    sizes.clear()
    assert [batch.pad for batch in loader] == [1]
    assert sizes == [1, 23]
    path.write_bytes(whole)
    assert [batch.pad for batch in loader] == [0]


@pytest.mark.parametrize(
    ("count", "share", "limit"), [(300, None, 30), (40, None, 10), (100, 0.29, 29), (40, 0, 0)]
)
def test_the_limit_holds_for_each_epoch(count, share, limit):
    source = Numbers(count, bad=range(limit))
    loader = fl.Loader(source, batch_size=4, on_error="skip", max_skipped=share)
    assert real_rows(loader) == real_rows(loader) == list(range(limit, count))
    source.bad.add(count - 1)
    with pytest.raises(
        fl.DataError, match=f"record {count - 1}: spoilt.*over the limit of {limit};"
    ):
        list(loader)
    assert len(loader.errors) == limit + 1


def test_nothing_but_bad_samples():
    loader = fl.Loader(Numbers(5, bad=range(5)), batch_size=2, on_error="skip")
    with pytest.raises(fl.DataError, match="record 0: spoilt; no good sample"):
        list(loader)


def test_a_fault_in_the_users_function_is_not_a_bad_sample(source):
    loader = fl.Loader(source, [lambda image: 1 / 0], batch_size=2, on_error="skip")
    with pytest.raises(ZeroDivisionError):
        list(loader)


def test_the_limit_needs_skipping():
    with pytest.raises(ValueError, match="on_error"):
        fl.Loader(Numbers(5), batch_size=2, max_skipped=0.5)


def test_truncated_images_are_kept_and_counted_beside_skipped_ones(source):
    cut(source.keys[3])
    Path(source.keys[1]).unlink()
    loader = fl.Loader(source, [T.Decode(truncated=True), *RECIPE], batch_size=23, on_error="skip")
    assert real_rows(loader) == [0, *range(2, 23)]
    assert [error.index for error in loader.errors] == [1]
    assert loader.stats().truncated == 1
