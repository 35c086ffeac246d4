"""How a loader finds its share, and what it refuses."""

import collections
import types

import numpy as np
import pytest
import torch
import torch.distributed as dist

import feedline as fl
from feedline._loader import agreement
from support.rows import Numbers, real_rows

LAUNCHERS = [
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
]


@pytest.fixture
def become(monkeypatch):
    """Makes this process one rank of two, which share a real store."""
    store, used = dist.HashStore(), [collections.defaultdict(list) for _ in range(2)]

    def become(rank):
        for name, value in {"is_initialized": True, "get_rank": rank, "get_world_size": 2}.items():
            monkeypatch.setattr(dist, name, lambda value=value: value)
        monkeypatch.setattr(dist, "group", types.SimpleNamespace(WORLD=object()))
        monkeypatch.setattr(dist.distributed_c10d, "_get_default_store", lambda: store)
        monkeypatch.setattr(agreement, "_used", used[rank])

    return become


@pytest.mark.parametrize(("rank", "size"), LAUNCHERS)
def test_tasks_of_a_launcher_must_say_whether_they_share(rank, size, monkeypatch):
    monkeypatch.setenv(rank, "1")
    monkeypatch.setenv(size, "2")
    with pytest.raises(ValueError, match=f"{size}.*shard=True.*shard=False"):
        list(fl.Loader(Numbers(6), batch_size=2, shuffle=True))
    assert real_rows(fl.Loader(Numbers(6), batch_size=2, shard=True)) == [1, 3, 5]
    assert real_rows(fl.Loader(Numbers(6), batch_size=2, shard=False)) == list(range(6))


@pytest.mark.parametrize("variables", [{"WORLD_SIZE": "2"}, dict.fromkeys(LAUNCHERS[0], "2")])
def test_a_process_group_that_starts_late_settles_it(variables, become, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    loader = fl.Loader(Numbers(6), batch_size=1, shuffle=True)
    loader.peek()
    become(1)
    expected = fl.Loader(Numbers(6), batch_size=1, shuffle=True, rank=1, world_size=2)
    assert (len(loader), len(loader.sampler), real_rows(loader)) == (3, 3, real_rows(expected))


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: fl.Loader(Numbers(20), batch_size=2, shuffle=True, seed=seed),
        lambda seed: fl.Loader(fl.split(Numbers(20), [15, 5], seed)[0], batch_size=2, shard=True),
        lambda seed: fl.Loader(
            Numbers(20), batch_size=2, sampler=lambda _: np.random.default_rng(seed).permutation(20)
        ),
    ],
)
def test_ranks_with_different_orders_are_refused(make, become):
    become(0)
    list(make(0))
    become(1)
    with pytest.raises(ValueError, match="the same seed on every rank"):
        list(make(1))


def test_several_loaders_and_a_look_on_one_rank_agree(become):
    seen = []
    for rank in range(2):
        become(rank)
        if rank == 0:
            next(iter(fl.Loader(Numbers(20), batch_size=2, shuffle=True, seed=9)))
        for seed in range(2):
            seen += real_rows(fl.Loader(Numbers(20), batch_size=2, shuffle=True, seed=seed))
    assert sorted(seen) == sorted([*range(20)] * 2)


def test_inside_the_workers_of_a_data_loader(monkeypatch):
    outside = fl.Loader(Numbers(6), batch_size=2, shard=False)
    worker = types.SimpleNamespace(id=1, num_workers=2)
    monkeypatch.setattr(torch.utils.data, "get_worker_info", lambda: worker)
    with pytest.raises(RuntimeError, match=r"same samples.*num_workers=0"):
        list(outside)
    inside = fl.Loader(Numbers(6), batch_size=2, shuffle=True, rank=1, world_size=2)
    with pytest.raises(RuntimeError, match="every epoch would repeat"):
        list(inside)
    inside.set_epoch(4)
    assert len(real_rows(inside)) == 3
