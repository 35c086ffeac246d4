"""Checks that the ranks of a process group take their shares from one order.

The first rank to begin an epoch leaves a digest of its order in the group's key-value store, and
the others compare theirs with it. No rank waits for another, so the check cannot hang.
"""

import collections
import contextlib
import os
from collections.abc import Callable

from feedline._loader.ranks import Share, torch_distributed

# For each key, the orders that this process has used. A job may have several loaders of one size.
_used: dict[str, list[str]] = collections.defaultdict(list)


def require_same_order(share: Share, samples: int, epoch: int, digest: Callable[[], str]) -> None:
    """Raises if another rank has begun this epoch with a different order."""
    distributed = torch_distributed()
    if not distributed or distributed.group.WORLD is None:
        return
    # With model parallelism, each group of ranks may have an order of its own.
    if share.world_size == 1 or share != Share(
        distributed.get_rank(), distributed.get_world_size()
    ):
        return
    # torchrun's store outlives a restart.
    key = f"feedline/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{samples}/{epoch}"
    if (own := digest()) not in _used[key]:
        _used[key].append(own)
    first = own
    with contextlib.suppress(RuntimeError):  # the rank that hosts the store may have finished
        store = distributed.distributed_c10d._get_default_store()
        first = store.compare_set(f"{key}/{_used[key].index(own)}", "", own).decode()
    if first != own:
        raise ValueError(
            f"rank {share.rank} orders epoch {epoch} differently from another rank, so some "
            "samples would come twice and others never; give the loader, its sampler and "
            "fl.split the same seed on every rank (each rank gets other samples and other "
            "augmentations anyway), or pass shard=False if each has data of its own"
        )
