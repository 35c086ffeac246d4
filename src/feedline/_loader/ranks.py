"""Finds this process's rank in a distributed job."""

import os
import sys
from typing import Any, NamedTuple

from feedline import _checks
from feedline._runtime.cores import usable_cores

# By launcher, the variables with a task's number and the number of tasks.
_TASK_VARIABLES = {
    "Open MPI": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    "MPI": ("PMI_RANK", "PMI_SIZE"),
    "srun": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
}


class Share(NamedTuple):
    """Which part of each epoch a loader delivers."""

    rank: int
    world_size: int


_EVERYTHING = Share(0, 1)


class _Undecided(ValueError):
    """The environment leaves the ranks open, and a process group may yet settle them."""


class Ranks:
    """Finds a loader's share. A script may make its loaders before it starts the process group."""

    def __init__(
        self, rank: int | None, world_size: int | None, shard: bool | None, shuffled: bool
    ) -> None:
        self._rank, self._world_size, self._shuffled = rank, world_size, shuffled
        self._shard = None if shard is None else _checks.boolean("shard", shard)
        self._share: Share | None = None
        self._from_group = False
        self._made_in_worker = _data_loader_worker() is not None
        self.so_far()

    def find(self) -> Share:
        """Returns the share, or raises ValueError if the environment does not settle it yet."""
        if self._share is None or (not self._from_group and _process_group()):
            self._share = self._resolve()
            self._from_group = _process_group() is not None
        return self._share

    def so_far(self) -> Share:
        """Returns the share, or everything while that is not settled, as for the first process."""
        try:
            return self.find()
        except _Undecided:
            return _EVERYTHING

    def check_worker(self, needs_epoch: bool) -> None:
        """Refuses a pass in a DataLoader's worker, unless the script has seen to what that needs.

        Args:
            needs_epoch: whether epochs differ, and none has been chosen in this process.
        """
        if (worker := _data_loader_worker()) is None:
            return
        told = self._made_in_worker and (self._shard is False or self._world_size is not None)
        if worker.num_workers > 1 and not told:
            fault = f"each of its {worker.num_workers} workers would deliver the same samples"
        elif needs_epoch:
            fault = "every epoch would repeat the first"
        else:
            return
        raise RuntimeError(
            f"this loader runs inside a DataLoader, where {fault}; it has threads of its own, so "
            "iterate over it directly, or give the DataLoader num_workers=0"
        )

    def _resolve(self) -> Share:
        rank, world_size, shard = self._rank, self._world_size, self._shard
        found_rank: int | None = 0
        found_size = 1
        if rank is None or world_size is None:
            found_rank, found_size = _detect(may_guess=shard is not None or world_size is not None)
        if world_size is None:
            if found_size > 1 and shard is None and not self._shuffled:
                raise ValueError(
                    f"this job has {found_size} ranks, and the loader is not shuffled: pass "
                    "shard=True to split the data among them, or shard=False to give all of it to "
                    "this one"
                )
            world_size = found_size
        world_size = _checks.integer("world_size", world_size, 1)
        if rank is None:
            if world_size == 1 or shard is False:
                return _EVERYTHING
            if world_size != found_size or found_rank is None:
                raise (_Undecided if world_size == found_size else ValueError)(
                    f"a world size of {world_size} needs a rank: pass rank=, set RANK, or start "
                    "the process group first; loader.peek() gives a batch before that"
                )
            rank = found_rank
        rank = _checks.integer(f"with a world_size of {world_size}, rank", rank, 0, world_size - 1)
        return _EVERYTHING if shard is False else Share(rank, world_size)


def default_threads() -> int:
    """The cores that this process may use, shared among the ranks on its host."""
    return max(usable_cores() // max(_from_environment("LOCAL_WORLD_SIZE", 1), 1), 1)


def torch_distributed() -> Any:
    """Returns `torch.distributed` if its process group has been started, and else None."""
    distributed = sys.modules.get("torch.distributed")
    started = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if started else None


def _process_group() -> Share | None:
    if distributed := torch_distributed():
        return Share(distributed.get_rank(), distributed.get_world_size())
    jax = sys.modules.get("jax")
    if jax and getattr(jax.distributed, "is_initialized", bool)():  # since JAX 0.5
        return Share(jax.process_index(), jax.process_count())
    return None


def _detect(may_guess: bool) -> tuple[int | None, int]:
    """The rank, if it is known, and the world size."""
    if group := _process_group():
        return group
    if os.environ.get("WORLD_SIZE", "").strip():
        size = _from_environment("WORLD_SIZE", 1)
        return _from_environment("RANK", 0) if os.environ.get("RANK") or size == 1 else None, size
    for launcher, (rank, tasks) in _TASK_VARIABLES.items():
        if (size := _from_environment(tasks, 1)) > 1 and os.environ.get(rank):
            if may_guess:
                return _from_environment(rank, 0), size
            raise _Undecided(
                f"{launcher} has started {size} tasks ({tasks}), which may be the ranks of one "
                "job or independent runs: pass shard=True to split the data among them, or "
                "shard=False to give all of it to each"
            )
    return _from_environment("RANK", 0), 1


def _data_loader_worker() -> Any:
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def _from_environment(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"the environment variable {name} must be a whole number, not {text!r}")
    return int(text or default)
