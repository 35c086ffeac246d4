"""This process's place in a distributed job."""

import os
import sys

from feedline import _checks
from feedline._runtime.cores import usable_cores


def resolve_ranks(
    rank: int | None, world_size: int | None, shard: bool | None, shuffled: bool
) -> tuple[int, int]:
    """The rank and world size by which a loader shards."""
    if shard is not None:
        _checks.boolean("shard", shard)
    found_rank, found_size = _detect() if rank is None or world_size is None else (0, 1)
    if world_size is None:
        if found_size > 1 and shard is None and not shuffled:
            raise ValueError(
                f"this job has {found_size} ranks, and the loader is not shuffled: pass shard=True "
                "to split the data among them, or shard=False to give all of it to this one"
            )
        world_size = found_size
    world_size = _checks.integer("world_size", world_size, 1)
    if rank is None:
        if world_size == 1 or shard is False:
            return 0, 1
        if world_size != found_size or found_rank is None:
            raise ValueError(f"a world size of {world_size} needs a rank: pass rank=, or set RANK")
        rank = found_rank
    rank = _checks.integer(f"with a world_size of {world_size}, rank", rank, 0, world_size - 1)
    return (0, 1) if shard is False else (rank, world_size)


def default_threads() -> int:
    """The cores that this process may use, shared among the ranks on its host."""
    return max(usable_cores() // max(_from_environment("LOCAL_WORLD_SIZE", 1), 1), 1)


def process_group() -> tuple[int, int] | None:
    """The rank and world size of torch.distributed, once it has been started."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def _detect() -> tuple[int | None, int]:
    if group := process_group():
        return group
    size = _from_environment("WORLD_SIZE", 1)
    return _from_environment("RANK", 0) if os.environ.get("RANK") or size == 1 else None, size


def _from_environment(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"the environment variable {name} must be a whole number, not {text!r}")
    return int(text or default)
