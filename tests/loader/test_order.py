import collections

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline import transforms as T
from feedline._sources.order import Permutation
from support.images import row_digests

RECIPE = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]


def order(loader):
    return [index for batch in loader for index in batch.indices.tolist()]


@settings(max_examples=60)
@given(
    st.integers(1, 23),
    st.integers(1, 7),
    st.integers(1, 5),
    st.sampled_from(["partial", "drop", "fill"]),
    st.booleans(),
)
def test_epochs_are_exact(folder, count, batch_size, world_size, last_batch, shuffle):
    source = fl.ImageList(fl.ImageFolder(folder).keys[:count], range(count))
    whole = list(fl.Loader(source, RECIPE, batch_size=4, shuffle=shuffle))
    assert sorted(order(whole)) == list(range(count))
    step = batch_size * world_size
    expected = row_digests(whole)[: count // step * step if last_batch == "drop" else count]

    rows_by_rank = set()
    for rank in range(world_size):
        options = {"last_batch": last_batch, "rank": rank, "world_size": world_size}
        loader = fl.Loader(source, RECIPE, batch_size=batch_size, shuffle=shuffle, **options)
        batches = list(loader)
        assert len(batches) == len(loader)
        assert row_digests(batches) == expected[rank::world_size]
        assert all(np.array_equal(batch.label, batch.indices) for batch in batches)
        rows = [len(batch.image) for batch in batches]
        assert set(rows[:-1] if last_batch == "partial" else rows) <= {batch_size}
        rows_by_rank.add(tuple(rows))
    assert len(rows_by_rank) == 1


def test_the_same_bytes_at_any_threads_batch_size_and_prefetch(folder):
    def epoch(**options):
        return row_digests(fl.Loader(fl.ImageFolder(folder), RECIPE, shuffle=True, **options))

    expected = epoch(batch_size=4, threads=1)
    for threads in (1, 2, 8):
        for batch_size in (4, 23):
            assert epoch(batch_size=batch_size, threads=threads, prefetch=threads - 1) == expected
    assert not set(epoch(batch_size=4, seed=1)) & set(expected)


def test_the_same_bytes_on_photos(photos):
    source, recipe = fl.ImageList(photos * 3), [T.RandomResizedCrop(64), T.RandomHorizontalFlip()]
    epochs = [
        row_digests(fl.Loader(source, recipe, shuffle=True, batch_size=size, threads=threads))
        for size, threads in [(50, 1), (600, 2), (7, 8)]
    ]
    assert epochs[0] == epochs[1] == epochs[2]


@pytest.mark.parametrize("count", [1, 2, 1000, 16385, 100_003])
def test_a_shuffle_is_a_permutation(count):
    assert sorted(Permutation(count, 3, 1)[np.arange(count)]) == list(range(count))


def test_long_and_short_reads_of_a_shuffle_agree():
    positions = np.arange(0, 10**8, 9701)
    short = [Permutation(10**8 - 5, 7, 3)[part] for part in np.array_split(positions, 50)]
    assert Permutation(10**8 - 5, 7, 3)[positions].tolist() == np.concatenate(short).tolist()


def test_small_shuffles_are_uniform():
    counts = collections.Counter(tuple(Permutation(4, 0, e)[np.arange(4)]) for e in range(4800))
    assert len(counts) == 24
    assert all(abs(count - 200) < 55 for count in counts.values())


def test_large_shuffles_mix_neighbours():
    indices = Permutation(10**9, 0, 0)[np.arange(20_000)]
    pairs, _, _ = np.histogram2d(indices[:-1], indices[1:], 10, [[0, 10**9]] * 2)
    assert np.abs(pairs - 200).max() < 60


def test_orders_are_pinned():
    """Runs that users have recorded must replay in later releases."""
    assert Permutation(10, 0, 0)[np.arange(10)].tolist() == [9, 8, 7, 4, 2, 0, 3, 6, 5, 1]
    assert Permutation(10**6, 7, 3)[np.arange(4)].tolist() == [204948, 723665, 318309, 414028]


def test_a_pass_claims_its_epoch_at_the_first_next(folder):
    def make():
        return fl.Loader(fl.ImageFolder(folder), RECIPE, batch_size=23, shuffle=True)

    loader = make()
    epochs = [order(loader) for _ in range(3)]
    assert epochs[0] != epochs[1] != epochs[2]

    loader = make()
    unused, second = iter(loader), iter(loader)
    assert order([loader.peek()]) == order(second) == epochs[0]
    assert order(unused) == epochs[1]
    loader.set_epoch(1)
    assert [order(loader), order(loader)] == epochs[1:]


def test_apply_gives_a_loaders_first_sample(folder):
    source = fl.ImageFolder(folder)
    first = fl.Loader(source, RECIPE, batch_size=3, seed=5).peek().image[0]
    np.testing.assert_array_equal(fl.apply(RECIPE, source.keys[0], seed=5), first)


def test_ranks_from_the_environment(folder, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")

    def make(**options):
        return fl.Loader(fl.ImageFolder(folder), RECIPE, batch_size=2, **options)

    with pytest.raises(ValueError, match="shard=True"):
        make()
    assert order(make(shard=True)) == order(make(world_size=4)) == [3, 7, 11, 15, 19, 0]
    assert order(make(shard=False)) == order(make(world_size=1)) == list(range(23))
    assert len(make(shuffle=True)) == 3


def test_ranks_from_torch_distributed(folder, monkeypatch):
    import torch.distributed

    monkeypatch.setenv("WORLD_SIZE", "9")
    for name, value in {"is_initialized": True, "get_rank": 1, "get_world_size": 2}.items():
        monkeypatch.setattr(torch.distributed, name, lambda value=value: value)
    loader = fl.Loader(fl.ImageFolder(folder), RECIPE, batch_size=3, shard=True)
    assert loader.peek().indices.tolist() == [1, 3, 5]
