import itertools
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline import transforms as T
from support.archives import image_files, write_parquet, write_tfrecord
from support.images import row_digests
from support.records import MXNET
from support.rows import Numbers, interleaved, on_ranks, real_rows

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip()]
SAVED = Path(__file__).parents[1] / "fixtures" / "loader_state_v1.json"
ORDERS = [
    {"shuffle": True},
    {"shuffle": True, "epoch_size": 17},
    {"sampler": fl.Weighted(range(30))},
    {"sampler": fl.Repeated(2), "epoch_size": 41},
    {"sampler": lambda epoch: range(epoch, 30)},
]


def advance(loader, steps):
    """Some batches of a pass that stays under way, as it is when a training loop saves."""
    loader.under_way = iter(loader)
    return list(itertools.islice(loader.under_way, steps))


def image_loader(root, **options):
    return fl.Loader(fl.ImageFolder(root), RECIPE, **{"batch_size": 4, "shuffle": True, **options})


@settings(max_examples=150)
@given(
    order=st.sampled_from(ORDERS),
    shapes=st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), min_size=2, max_size=4),
    steps=st.integers(1, 8),
    last_batch=st.sampled_from(["partial", "fill"]),
)
def test_restarts_at_any_size_deliver_each_position_once(order, shapes, steps, last_batch):
    source = Numbers(30)
    single = fl.Loader(source, batch_size=5, **order)
    single.set_epoch(2)
    state, expected, seen = single.state_dict(), real_rows(single), []
    for number, (world_size, batch_size) in enumerate(shapes, 1):
        ranks = on_ranks(world_size, source, batch_size=batch_size, last_batch=last_batch, **order)
        for loader in ranks:
            loader.load_state_dict(json.loads(json.dumps(state)))
        limit = steps if number < len(shapes) else None
        seen += interleaved([real_rows(advance(loader, limit)) for loader in ranks])
        state = ranks[0].state_dict()
        assert all(loader.state_dict() == state for loader in ranks)
        if state["epoch"] == 3:
            break
    assert seen == expected
    assert state == single.state_dict()


@pytest.mark.parametrize("steps", range(7))
def test_the_same_pixels_after_any_step(folder, steps):
    whole = image_loader(folder)
    expected = [row_digests(whole), row_digests(whole)]
    first = image_loader(folder, prefetch=4)
    done = row_digests(advance(first, steps))
    second = image_loader(folder, batch_size=3, threads=3)
    second.load_state_dict(first.state_dict())
    assert second.state_dict() == first.state_dict()
    assert [done + row_digests(second), row_digests(second)] == expected


def test_resuming_reads_only_what_is_left():
    source = Numbers(10**12, instant=False)
    loader = fl.Loader(source, batch_size=4, shuffle=True)
    loader.load_state_dict(loader.state_dict() | {"position": 10**12 - 6})
    source.asked.clear()
    assert sorted(real_rows(loader)) == sorted(source.asked)
    assert len(source.asked) == 6


def test_set_epoch_keeps_a_position_restored_within_it():
    loader = fl.Loader(Numbers(10), batch_size=2)
    advance(loader, 2)
    state = loader.state_dict()
    for choose, epoch, first in [(loader.set_epoch, 0, 4), (loader.sampler.set_epoch, 1, 0)]:
        loader.load_state_dict(state)
        choose(epoch)
        assert loader.peek().indices[0] == first
        assert real_rows(loader) == list(range(first, 10))
    advance(loader, 2)
    loader.set_epoch(2)
    assert real_rows(loader) == list(range(10))


def test_ready_made_batches_resume_on_more_ranks():
    options = {"batch_size": 3, "sampler": lambda epoch: [[9, 8], [7], [6, 5, 4], [3], [2, 1]]}
    first = on_ranks(2, Numbers(10), **options)[0]
    advance(first, 1)
    ranks = on_ranks(3, Numbers(10), **options)
    for loader in ranks:
        loader.load_state_dict(first.state_dict())
    assert [real_rows(loader) for loader in ranks] == [[6, 5, 4], [3], [2, 1]]


@pytest.mark.parametrize("options", [{}, {"on_error": "skip", "max_skipped": 0}])
@pytest.mark.parametrize("bad", [0, 3, 9])
def test_a_failed_batch_comes_again_after_a_restart(bad, options):
    source, seen = Numbers(10, bad=[bad], instant=False), []
    loader = fl.Loader(source, batch_size=2, **options)
    batches = iter(loader)
    with pytest.raises(fl.DataError):
        seen.extend(index for batch in batches for index in batch.indices)
    source.bad.clear()
    again = fl.Loader(source, batch_size=2)
    again.load_state_dict(loader.state_dict())
    assert seen + real_rows(again) == list(range(10))


def test_a_state_from_other_pictures_under_the_same_names_is_refused(tmp_path):
    files = image_files(24)
    for kind, write in [(fl.Parquet, write_parquet), (fl.TFRecord, write_tfrecord)]:
        paths = [write(tmp_path / f"{kind.__name__}{i}", files[10 * i :][:10]) for i in range(2)]
        for saved, loaded in [(paths[:1], paths[1:]), (paths, paths[::-1])]:
            state = fl.Loader(kind(saved), batch_size=2).state_dict()
            fl.Loader(kind(saved), batch_size=2).load_state_dict(state)
            with pytest.raises(fl.DataError, match="another data set"):
                fl.Loader(kind(loaded), batch_size=2).load_state_dict(state)


def test_a_state_from_other_sparse_rows_is_refused(tmp_path):
    loaders = []
    for value in (1, 2):
        (path := tmp_path / f"{value}.svm").write_text(f"0 0:{value}\n1 1:{value}\n")
        loaders.append(fl.Loader(fl.LibSVM(path), batch_size=1))
    with pytest.raises(fl.DataError, match="another data set"):
        loaders[1].load_state_dict(loaders[0].state_dict())


def test_a_mended_file_does_not_stop_a_resume(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "cat" / "000.jpg").write_bytes(b"junk")
    state = image_loader(copy).state_dict() | {"position": 20}
    (loader := image_loader(folder)).load_state_dict(state)
    assert len(real_rows(loader)) == 3


def test_the_data_may_move_but_not_change(folder, tmp_path):
    state = image_loader(folder).state_dict()
    copy = shutil.copytree(folder, tmp_path / "elsewhere")
    image_loader(copy).load_state_dict(state)
    (copy / "cat" / "000.jpg").rename(copy / "cat" / "000b.jpg")
    with pytest.raises(ValueError, match="another data set"):
        image_loader(copy).load_state_dict(state)


def table(count, first=0):
    return fl.TensorDataset(np.arange(count) + first)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (table(11), {"sampler": None}, "another data set.*samples=10"),
        (table(10, first=1), {}, "another data set"),
        (table(10), {"seed": 1}, "another order.*seed=0"),
        (table(10), {"epoch_size": 4}, "another order.*epoch_size"),
        (table(10), {"sampler": fl.Weighted(range(1, 11))}, "another order"),
    ],
)
def test_the_state_of_another_loader_is_refused(source, options, words):
    usual = {"batch_size": 2, "sampler": fl.Weighted(range(10))}
    state = fl.Loader(table(10), **usual).state_dict()
    with pytest.raises(ValueError, match=words):
        fl.Loader(source, **usual | options).load_state_dict(state)


def test_malformed_states_are_refused():
    loader = fl.Loader(Numbers(10), batch_size=2)
    state = loader.state_dict()
    for wrong, words in [
        ({}, "not a feedline loader's state"),
        (state | {"version": 3}, "format version 3"),
        (state | {"position": -1}, "position must be at least 0"),
        (state | {"position": 11}, "past the end"),
    ]:
        with pytest.raises(ValueError, match=words):
            loader.load_state_dict(wrong)
            list(loader)


def test_a_state_saved_in_version_1_still_loads():
    saved = json.loads(SAVED.read_text())
    loader = fl.Loader(fl.RecordIO(MXNET / "face.rec"), RECIPE, batch_size=2, shuffle=True, seed=7)
    loader.load_state_dict(saved["state"])
    assert real_rows(loader) == saved["left"]


def test_a_state_saved_in_version_2_still_loads():
    state = json.loads(SAVED.with_name("loader_state_v2.json").read_text())
    loader = fl.Loader(fl.RecordIO(MXNET / "face.rec"), RECIPE, batch_size=2, shuffle=True, seed=7)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert real_rows(loader) == json.loads(SAVED.read_text())["left"]


def test_a_loader_pickles_with_its_position(folder):
    loader = image_loader(folder, on_error="skip")
    batches = iter(loader)
    next(batches)
    assert row_digests(pickle.loads(pickle.dumps(loader))) == row_digests(batches)


def test_a_pickled_loader_finds_its_rank_where_it_lands(monkeypatch):
    pickled = pickle.dumps(fl.Loader(Numbers(6), batch_size=2, shard=True))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert real_rows(pickle.loads(pickled)) == [1, 3, 5]


def test_a_loader_made_before_the_process_group_joins_it(monkeypatch):
    import torch.distributed

    loader = fl.Loader(Numbers(6), batch_size=1, shard=True)
    for name, value in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    assert (len(loader), real_rows(loader)) == (3, [1, 3, 5])
