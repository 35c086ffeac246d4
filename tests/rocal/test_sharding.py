import pytest

from feedline.compat.rocal import fn
from feedline.compat.rocal.plugin.pytorch import ROCALGenericIterator
from feedline.compat.rocal.types import LAST_BATCH_DROP as DROP
from feedline.compat.rocal.types import LAST_BATCH_FILL as FILL
from feedline.compat.rocal.types import LAST_BATCH_PARTIAL as PARTIAL
from support.rocal import built


def iterator(root, **options):
    return ROCALGenericIterator(built(root, lambda x: fn.center_crop(x, crop=(2, 2)), **options))


def epochs(batches, count=2):
    spelled = []
    for _ in range(count):
        groups, length = [], len(batches)
        for [images], labels in batches:
            assert images[:, 0, 0, 0].tolist() == labels.tolist()
            groups.append("".join(map(str, labels.tolist())))
        assert len(groups) == length
        spelled.append(" ".join(groups))
        batches.reset()
    return spelled


@pytest.mark.parametrize(
    ("shards", "pad", "policy", "expected"),
    [
        (1, True, FILL, ["0123 4567 8999/0123 4567 8999"]),
        (1, True, DROP, ["0123 4567/0123 4567"]),
        (1, True, PARTIAL, ["0123 4567 89/0123 4567 89"]),
        (1, False, FILL, ["0123 4567 8901/2345 6789"]),
        (1, False, DROP, ["0123 4567/2345 6789"]),
        (1, False, PARTIAL, ["0123 4567 89/2345 6789 01"]),
        (3, True, FILL, ["0122/0122", "3455/3455", "6789/6789"]),
        (3, True, PARTIAL, ["012/012", "345/345", "6789/6789"]),
        (3, True, DROP, ["/", "/", "/"]),
        (3, False, FILL, ["0120/1201", "3453/4534", "6789/6789"]),
    ],
)
def test_f2_f3_last_batches_are_dalis(numbered, shards, pad, policy, expected):
    options = {"num_shards": shards, "pad_last_batch": pad, "last_batch_policy": policy}
    found = ["/".join(epochs(iterator(numbered, shard_id=k, **options))) for k in range(shards)]
    assert found == expected


def test_shards_rotate_unless_they_stick(numbered):
    found = [
        epochs(iterator(numbered, shard_id=k, num_shards=3, stick_to_shard=False)) for k in range(3)
    ]
    assert found == [["0122", "3455"], ["3455", "6789"], ["6789", "0122"]]


def test_f3_shard_size_adds_no_batch(numbered):
    assert epochs(iterator(numbered, shard_size=8)) == ["0123 4567"] * 2
    assert epochs(iterator(numbered, shard_size=4, pad_last_batch=False), 4) == [
        *("0123", "4567", "8901", "2345")
    ]


def test_f4_shuffled_shards_cover_the_data_though_seeds_differ(numbered):
    options = {"num_shards": 3, "random_shuffle": True, "last_batch_policy": PARTIAL}
    ranks = [epochs(iterator(numbered, shard_id=k, seed=10 + k, **options), 12) for k in range(3)]
    for epoch in zip(*ranks, strict=True):
        assert sorted("".join(epoch)) == list("0123456789")
    assert len(set("".join(ranks[0]))) > 7


def test_f5_the_seed_decides_the_order(numbered):
    first, again, other = (
        epochs(iterator(numbered, seed=seed, random_shuffle=True))
        for seed in (2**32 - 1,) * 2 + (3,)
    )
    assert first == again != other and first[0] != first[1]


def test_counts_and_resets(numbered):
    batches = iterator(numbered, last_batch_policy=PARTIAL)
    pipe = batches.loader
    assert (batches.iterator_length, pipe.get_last_batch_padded_size()) == (12, 2)
    next(batches)
    assert (pipe.get_remaining_images(), batches.last_batch_size) == (8, None)
    batches.reset()
    assert [pipe.run()[0].batch_size() for _ in range(3)] == [4, 4, 4]
    assert pipe.is_empty() and pipe.run() is None and pipe.rocal_run() != 0
    assert list(batches) == list(batches) == []
    batches.reset()
    assert epochs(batches, 1) == ["0123 4567 89"] and batches.last_batch_size == 2


def test_a_second_reset_is_harmless(numbered):
    batches = iterator(numbered, num_shards=3, stick_to_shard=False)
    assert epochs(batches, 1) == ["0122"]
    batches.reset()
    assert epochs(batches, 1) == ["3455"]


def test_impossible_shards_are_refused(numbered):
    with pytest.raises(ValueError, match="shard_id must be from 0 to 1"):
        iterator(numbered, shard_id=2, num_shards=2)
    with pytest.raises(ValueError, match="only 10 samples"):
        iterator(numbered, num_shards=11)
