import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import feedline as fl
from feedline import transforms as T
from feedline._sources.order import Permutation
from support.rows import Numbers, interleaved, on_ranks, real_rows

POLICIES = st.sampled_from(["partial", "drop", "fill"])


def orders(count):
    return {
        "plain": {},
        "shuffled": {"shuffle": True},
        "weighted": {"sampler": fl.Weighted(np.arange(count) + 1)},
        "repeated": {"sampler": fl.Repeated(3)},
        "function": {"sampler": lambda epoch: range(count - 1, -1, -2)},
    }


@settings(max_examples=200)
@given(
    count=st.integers(1, 60),
    batch_size=st.integers(1, 9),
    world_size=st.integers(1, 8),
    last_batch=POLICIES,
    order=st.sampled_from(list(orders(1))),
    epoch_size=st.none() | st.integers(1, 90),
)
def test_every_order_is_dealt_exactly(count, batch_size, world_size, last_batch, order, epoch_size):
    source, options = Numbers(count), {"epoch_size": epoch_size, **orders(count)[order]}
    single = fl.Loader(source, batch_size=7, **options)
    ranks = on_ranks(world_size, source, batch_size=batch_size, last_batch=last_batch, **options)
    for _ in range(2):
        whole, step = real_rows(single), batch_size * world_size
        expected = whole[: len(whole) // step * step] if last_batch == "drop" else whole
        lengths = [len(loader) for loader in ranks]
        shares = [list(loader) for loader in ranks]
        assert [len(share) for share in shares] == lengths
        assert interleaved([real_rows(share) for share in shares]) == expected
        assert len({tuple(len(batch.data) for batch in share) for share in shares}) == 1
        for batch in (batch for share in shares for batch in share):
            assert batch.data[:, 0].tolist() == batch.indices.tolist()
            assert last_batch == "partial" or len(batch.data) == batch_size


@pytest.mark.parametrize("instant", [True, False])
@pytest.mark.parametrize("batch_size", [250, 20_000])
def test_blocks_of_the_order_join_up(instant, batch_size):
    loader = fl.Loader(Numbers(50_001, instant=instant), batch_size=batch_size, shuffle=True)
    assert real_rows(loader) == Permutation(50_001, 0, 0)[np.arange(50_001)].tolist()


def test_a_source_in_memory_needs_no_threads():
    before = set(threading.enumerate())
    batches = iter(fl.Loader(Numbers(100), batch_size=2))
    next(batches)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("epoch_size", [4, 10, 25])
def test_epoch_size_cuts_up_the_endless_order(epoch_size):
    whole = fl.Loader(Numbers(10), batch_size=3, shuffle=True)
    endless = [index for _ in range(15) for index in real_rows(whole)]
    cut = fl.Loader(Numbers(10), batch_size=3, shuffle=True, epoch_size=epoch_size)
    assert [index for _ in range(5) for index in real_rows(cut)] == endless[: 5 * epoch_size]
    cut.set_epoch(10**12)
    assert len(real_rows(cut)) == epoch_size


def test_weights_set_the_frequencies():
    weights = np.array([0, 1, 5, 0, 2, 0.5, 0])
    sampler = fl.Weighted(weights * 1e307)
    loader = fl.Loader(Numbers(7), batch_size=500, sampler=sampler, epoch_size=7000)
    counts = np.bincount(real_rows(loader), minlength=7)
    assert not counts[weights == 0].any()
    assert chisquare(counts[weights > 0], weights[weights > 0] / 8.5 * 7000).pvalue > 0.01


def test_balanced_classes():
    labels = np.repeat(["common", "rare", "usual"], [5000, 10, 990])
    loader = fl.Loader(Numbers(6000), batch_size=500, sampler=fl.Weighted.balanced(labels))
    first = real_rows(loader)
    assert chisquare(np.unique(labels[first], return_counts=True)[1]).pvalue > 0.01
    assert real_rows(loader) != first


def test_sampled_orders_are_pinned():
    loader = fl.Loader(Numbers(8), batch_size=8, sampler=fl.Weighted(range(8)), seed=3)
    assert real_rows(loader) == [3, 7, 1, 7, 7, 6, 4, 2]


def test_repeats_go_to_different_ranks_with_their_own_draws(folder):
    options = {"transforms": [T.RandomResizedCrop(8)], "batch_size": 4, "sampler": fl.Repeated(2)}
    first, second = (r.peek() for r in on_ranks(2, fl.ImageFolder(folder), **options))
    assert first.indices.tolist() == second.indices.tolist()
    assert len(set(first.indices.tolist())) == 4
    assert (first.image != second.image).any(axis=(1, 2, 3)).all()


def test_a_function_is_asked_once_an_epoch_and_may_change_the_length():
    asked = []

    def growing(epoch):
        asked.append(epoch)
        return (index for index in range(3 * epoch))

    loader = fl.Loader(Numbers(20), batch_size=2, sampler=growing)
    for epoch, steps in enumerate([0, 2, 3, 5]):
        assert len(loader) == steps
        assert [len(loader) for _ in loader] == [steps] * steps
        assert asked == list(range(epoch + 1))


@settings(max_examples=100)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=12), st.integers(1, 5), POLICIES)
def test_ready_made_batches_stay_whole(sizes, world_size, last_batch):
    made = [part.tolist() for part in np.split(np.arange(sum(sizes))[::-1], np.cumsum(sizes)[:-1])]
    options = {"batch_size": 4, "last_batch": last_batch, "sampler": lambda epoch: made}
    ranks = on_ranks(world_size, Numbers(50), **options)
    kept = made[: len(made) // world_size * world_size] if last_batch == "drop" else made
    shares = [list(loader) for loader in ranks]
    for rank, share in enumerate(shares):
        assert len(share) == len(ranks[rank])
        assert [rows for b in share if (rows := real_rows([b]))] == kept[rank::world_size]
    assert len({tuple(len(batch.data) for batch in share) for share in shares}) == 1


def test_an_array_of_batches_with_an_epoch_size():
    def sampler(epoch):
        return np.arange(6).reshape(3, 2) + 10 * epoch

    loader = fl.Loader(Numbers(50), batch_size=2, sampler=sampler, epoch_size=4)
    batches = [batch.indices.tolist() for _ in range(2) for batch in loader]
    assert batches == [[0, 1], [2, 3], [4, 5], [10, 11]]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"sampler": fl.Repeated(), "shuffle": True}, ValueError, "remove shuffle"),
        ({"sampler": [1, 2]}, TypeError, "lambda epoch"),
        ({"sampler": fl.Weighted([1, 2])}, ValueError, "2 weights for 5 samples"),
        ({"sampler": lambda epoch: None}, TypeError, "epoch 0 must be indices"),
        ({"sampler": lambda epoch: [0, 5]}, IndexError, "holds 5"),
        ({"sampler": lambda epoch: [-1]}, IndexError, "holds -1"),
        ({"sampler": lambda epoch: [0.5]}, TypeError, "integers"),
        ({"sampler": lambda epoch: [[0, 1, 2]]}, ValueError, "3 indices in batch 0"),
        ({"sampler": lambda epoch: [0] * (epoch + 1), "epoch_size": 4}, ValueError, "same number"),
        ({"sampler": lambda epoch: [[0, 1]], "epoch_size": 3}, ValueError, "multiple"),
        ({"epoch_size": 0}, ValueError, "at least 1"),
    ],
)
def test_wrong_orders_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        list(fl.Loader(Numbers(5), batch_size=2, **options))


@pytest.mark.parametrize("weights", [[], [0, 0], [1, -1], [1, np.nan], [[1, 2]], ["a"]])
def test_wrong_weights_are_refused(weights):
    with pytest.raises((TypeError, ValueError), match="weights"):
        fl.Weighted(weights)
