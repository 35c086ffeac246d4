"""Shuffles of data that is read by the block."""

import itertools
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline._runtime import block_cache
from feedline._sources import blocks, first_block_order
from feedline._sources.block_order import shuffle_for
from feedline._sources.blocks import BlockMap
from feedline._sources.order import Permutation
from support import block_runs
from support.archives import write_tar
from support.servers import Gateway

MIB = 1 << 20


class Mapped(fl.Source):
    """Blocks without files."""

    schema = fl.Schema({"label": fl.Label()})
    _has_blocks = True

    def __init__(self, counts, size, labels=None, divisible=False, run=1):
        counts = np.array(counts)
        runs = np.arange(len(counts)) // run
        self.map, self._labels = (
            BlockMap(counts, np.full(len(counts), size), runs, divisible),
            labels,
        )

    def __len__(self):
        return len(self.map)

    def read(self, indices, workers):
        return {"label": indices}

    labels = property(lambda self: self._labels)

    def _block_map(self):
        return self.map


def epoch_of(source, seed=0, epoch=0):
    return source._shuffled(seed, epoch)[np.arange(len(source))]


def classes_in_batches(labels, world_size):
    """The mean number in a batch of 256, for three ranks."""
    shares = [labels[rank % world_size :: world_size] for rank in (0, 3, 62)]
    batches = [own[at : at + 256] for own in shares for at in range(0, len(own) - 255, 256)]
    return np.mean([len(set(batch.tolist())) for batch in batches])


@settings(max_examples=40)
@given(
    st.lists(st.integers(0, 400), min_size=1, max_size=30).filter(any),
    st.sampled_from([MIB, 30 * MIB, 200 * MIB]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_every_order_is_a_permutation(counts, size, divisible, is_sorted, seed):
    labels = np.arange(sum(counts)) // 50 if is_sorted else None
    whole = Mapped(counts, size, labels, divisible, run=3)
    chosen = np.random.default_rng(seed).integers(0, len(whole), 300)
    other = Mapped([70, 1, 500], 200 * MIB, divisible=seed % 2)
    nested = fl.Subset(fl.Subset(whole, chosen), np.arange(0, 300, 2))
    joined = fl.Concat([nested, other, fl.Subset(whole, [])])
    for source in (whole, nested, joined, fl.Subset(joined, slice(5, None))):
        indices = epoch_of(source, seed, 1)
        assert sorted(indices.tolist()) == list(range(len(source)))
        some = np.arange(len(source))[::-3]
        assert np.array_equal(source._shuffled(seed, 1)[some], indices[some])


@pytest.mark.parametrize("kind", ["gzip", "remote", "row groups"])
def test_sorted_classes_mix_on_every_rank(kind):
    labels = np.arange(270_000) // 270
    options = {"gzip": {"run": 300}, "remote": {"divisible": True}, "row groups": {}}[kind]
    whole = Mapped([9] * 30_000, MIB, labels, **options)
    halves = [fl.Subset(whole, slice(*ends)) for ends in ((100_000,), (100_000, None))]
    full = 1000 * (1 - 0.999**256)
    for source in (whole, fl.split(whole, [0.9, 0.1])[0], fl.Concat(halves)):
        shuffled = source.labels[epoch_of(source)]
        for world_size in (1, 7, 8, 64):
            assert classes_in_batches(shuffled, world_size) > 0.9 * full


@pytest.mark.parametrize("name", ["a.tar", "a.tgz", "a.parquet"])
def test_real_files_of_sorted_classes_mix(tmp_path, name, monkeypatch):
    labels = np.arange(17_000) // 17
    if name == "a.parquet":
        monkeypatch.setattr(blocks, "WINDOW_BYTES", 60_000)
        source = sorted_table(tmp_path / name, 1000, 17, 25)
    else:
        monkeypatch.setattr(blocks, "WINDOW_BYTES", 4 * MIB)
        monkeypatch.setattr("feedline._sources.pages.PAGE_BYTES", 16 << 10)
        members = [(f"{row}.cls", b"%d" % label) for row, label in enumerate(labels)]
        write_tar(tmp_path / name, members)
        with Gateway(root=tmp_path).running() as web:
            source = fl.WebDataset(f"{web.url}/{name}")
    assert not isinstance(source._shuffled(0, 0), Permutation)
    shuffled, full = source.labels[epoch_of(source)], np.random.default_rng(0).permutation(labels)
    for world_size in (1, 8, 64):
        assert classes_in_batches(shuffled, world_size) > 0.8 * classes_in_batches(full, world_size)


def test_ranks_have_blocks_of_their_own_where_the_labels_allow():
    def part(count):
        return Mapped([40] * count, MIB, np.random.default_rng(0).integers(0, 1000, 40 * count))

    whole, local = part(4000), Mapped([40] * 25, 1, np.arange(1000), divisible=True)
    train = fl.split(whole, [0.9, 0.1])[0]
    for source, homes in (
        (whole, np.arange(160_000) // 40),
        (train, train.indices // 40),
        (fl.Concat([part(1001), part(2999)]), np.arange(160_000) // 40),
        (fl.Concat([whole, local]), np.append(np.arange(160_000) // 40, [0] * 1000)),
        (fl.Mix([part(1001), part(2999)], [1, 3]), np.arange(160_000) // 40),
    ):
        used = homes[epoch_of(source, epoch=3)]
        assert sum(len(set(used[rank::8].tolist())) for rank in range(8)) < 1.1 * 4000


def test_a_mix_of_blocks_keeps_its_weights_and_its_rounds():
    mix = fl.Mix([Mapped([50] * 30, 50 * MIB), Mapped([50] * 90, 50 * MIB)], [1, 1])
    epochs = [epoch_of(mix, epoch=epoch) for epoch in range(3)]
    assert [(indices < 1500).sum() for indices in epochs] == [3000] * 3
    assert np.array_equal(np.bincount(np.concatenate(epochs)), [6] * 1500 + [2] * 4500)
    for world_size in (1, 2, 64):
        assert 0.3 < (epochs[0][::world_size][:64] < 1500).mean() < 0.7


def test_a_billion_samples_are_ordered_in_memory_that_follows_the_shards():
    shards = BlockMap(np.full(100_000, 10_000), np.full(100_000, 1 << 30), np.arange(100_000), True)
    tracemalloc.start()
    try:
        indices = shuffle_for(shards, lambda: None)(0, 0)[np.arange(4096) * 1024 + 1023]
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()
    assert len(set(indices.tolist())) == 4096


def test_the_orders_are_pinned():
    """States hold a digest of the order, so a change here would refuse them."""
    sources = (
        Mapped([3] * 6, 100 * MIB),
        Mapped([300] * 6, 100 * MIB, np.arange(1800) // 300),
        Mapped([4000] * 6, 100 * MIB, divisible=True),
    )
    assert [epoch_of(source, 1, 2)[:6].tolist() for source in sources] == [
        [1, 0, 2, 5, 6, 3],
        [1116, 79, 1345, 283, 1324, 1050],
        [1435, 866, 7434, 15484, 21599, 17130],
    ]
    first = first_block_order.FirstBlocks(np.full(6, 3), np.full(6, 100 * MIB), np.arange(6))
    expected = [8, 15, 7, 17, 6, 16, 2, 14, 0, 12, 1, 13, 9, 5, 11, 3, 10, 4]
    assert first.shuffled(1, 2)[np.arange(18)].tolist() == expected


def sorted_table(path, classes, rows, group):
    numbers = np.arange(classes * rows)
    table = pa.table({"x": numbers.astype(np.float64), "label": numbers // rows})
    pq.write_table(table, path, row_group_size=group, use_dictionary=False)
    return fl.Parquet(path)


def test_large_sorted_row_groups_are_sliced_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 6400)
    source = sorted_table(tmp_path / "a.parquet", 8, 400, 400)
    seen, held = [], []
    with pytest.warns(UserWarning, match="reads each row group about"):
        for batch in fl.Loader(source, batch_size=200, shuffle=True):
            assert np.array_equal(batch.data[:, 0], batch.indices)
            assert np.array_equal(batch.label, batch.indices // 400)
            seen.append(batch.indices)
            held.append(block_cache._held.size)
    assert sorted(np.concatenate(seen).tolist()) == list(range(3200))
    assert np.mean([len(set((indices // 400).tolist())) for indices in seen]) > 7
    assert max(held) <= max(block_cache._held.limits.values())
    in_order = np.concatenate([data[:, 0] for data, _ in fl.Loader(source, batch_size=999)])
    assert np.array_equal(in_order, np.arange(3200))


def test_what_cannot_mix_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "WINDOW_BYTES", 4000)
    source = sorted_table(tmp_path / "a.parquet", 1000, 100, 1000)
    with pytest.raises(fl.DataError, match=r"a\.parquet: .*sorted by label.*write it shuffled"):
        next(iter(fl.Loader(source, batch_size=256, shuffle=True)))
    assert len(next(iter(fl.Loader(source, batch_size=256))).label) == 256


def test_the_limit_is_for_the_process(monkeypatch):
    monkeypatch.setattr(block_cache, "_held", block_cache._Held())
    caches = [block_cache.BlockCache(np.full(4, 10), 50) for _ in range(3)]
    for cache in caches:
        assert cache.get([0, 1, 2, 3], lambda blocks: blocks) == [0, 1, 2, 3]
    assert block_cache._held.size == 50
    del cache, caches[2]
    assert block_cache._held.size == 10


RUNS = json.loads((Path(__file__).parents[1] / "fixtures/block_runs.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_the_first_release_goes_on_in_its_order(name, tmp_path, monkeypatch):
    for module in (blocks, first_block_order):
        monkeypatch.setattr(module, "WINDOW_BYTES", block_runs.WINDOW_BYTES)
    monkeypatch.setattr(first_block_order, "PAGE_BYTES", block_runs.PAGE_BYTES)
    monkeypatch.setattr("feedline._sources.pages.PAGE_BYTES", block_runs.PAGE_BYTES // 4)
    first, second, new = (block_runs.loader(name, tmp_path) for _ in range(3))
    first.load_state_dict(RUNS[name]["state"])
    start = block_runs.indices(itertools.islice(first, 2))
    second.load_state_dict(first.state_dict())
    second = pickle.loads(pickle.dumps(second))
    assert start + block_runs.indices(second) + block_runs.indices(second) == RUNS[name]["left"]

    state = new.state_dict()
    assert " by blocks " in state["order"]
    second.load_state_dict(state)
    assert block_runs.indices(second) == block_runs.indices(new)
