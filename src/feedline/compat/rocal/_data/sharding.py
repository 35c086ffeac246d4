"""Decides which samples one shard gets in one epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

import numpy as np

from feedline._interface.engine import Order, Permutation
from feedline._interface.support import Bools, Ints, _checks
from feedline.compat.rocal._arguments import flag
from feedline.compat.rocal._constants import LastBatch


class ShardArguments(TypedDict, total=False):
    """The keywords for sharding, shuffling and the last batch."""

    shard_id: int
    num_shards: int
    random_shuffle: bool
    last_batch_policy: LastBatch
    pad_last_batch: bool
    pad_last_batch_repeated: bool
    stick_to_shard: bool
    shard_size: int


class Schedule(NamedTuple):
    """The batches of one shard in one epoch."""

    # Of shape (steps, batch size).
    batches: Ints
    real: int
    padding: int
    # Where the next epoch starts within its shard.
    carry: int


@dataclass(frozen=True)
class Sharding:
    """The checked values of ShardArguments."""

    shard: int
    shards: int
    shuffle: bool
    policy: LastBatch
    repeats_last: bool
    sticks: bool
    size: int | None

    @classmethod
    def parse(cls, given: ShardArguments) -> Self:
        for name in given.keys() - ShardArguments.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {name!r}")
        shards = _checks.integer("num_shards", given.get("num_shards", 1), 1)
        size = _checks.integer("shard_size", given.get("shard_size", -1), -1)
        repeats = given.get("pad_last_batch", given.get("pad_last_batch_repeated", True))
        return cls(
            _checks.integer("shard_id", given.get("shard_id", 0), 0, shards - 1),
            shards,
            flag("random_shuffle", given.get("random_shuffle", False)),
            LastBatch.parse("last_batch_policy", given.get("last_batch_policy", 0)),
            flag("pad_last_batch", repeats),
            flag("stick_to_shard", given.get("stick_to_shard", True)),
            size if size > 0 else None,
        )

    def members(
        self, count: int, shuffled: Callable[[int, int], Order], seed: int, epoch: int
    ) -> Ints:
        shard = self.shard if self.sticks else (self.shard + epoch) % self.shards
        positions = np.arange(shard * count // self.shards, (shard + 1) * count // self.shards)
        if not self.shuffle:
            return positions
        if self.shards == 1:
            return shuffled(seed, epoch)[positions]
        # Scripts give each rank its own seed, so the split into shards must not depend on it.
        order = shuffled(0, epoch)
        if isinstance(order, Permutation):  # and not blocks, which must be read in their order
            positions = positions[
                Permutation(len(positions), seed, epoch)[positions - positions[0]]
            ]
        return order[positions]

    def schedule(
        self, count: int, batch_size: int, members: Callable[[int], Ints], carry: int
    ) -> Schedule:
        """Plans an epoch's batches. `members(n)` gives the shard's samples n epochs from now."""
        own = members(0)
        real = self.size or len(own)
        if self.repeats_last:
            rows = _whole_batches(self.size or -(-count // self.shards), batch_size)
            real, carry = min(real, len(own)), 0
            indices = own[np.minimum(np.arange(rows), real - 1)]
        else:
            carry %= len(own)
            if self.policy == LastBatch.LAST_BATCH_FILL and self.size is None:
                real -= carry
            rows = _whole_batches(real, batch_size)
            parts = [own[carry:]]
            while sum(map(len, parts)) < rows:
                parts.append(members(len(parts)))
            indices = np.concatenate(parts)[:rows]
            carry += rows - (len(own) if carry + rows >= len(own) else 0)
        batches = indices.reshape(-1, batch_size)
        if self.policy == LastBatch.LAST_BATCH_DROP:
            # By the smallest shard, so that all ranks take equally many steps.
            batches = batches[: min(real, self.size or count // self.shards) // batch_size]
        return Schedule(batches, real, rows - real, carry)


def grouped(members: Ints, is_upright: Bools, batch_size: int, shuffle: bool) -> Ints:
    """Groups portraits and landscapes into separate batches, but for the one where they meet."""
    order = np.argsort(is_upright[members], kind="stable")
    if shuffle:
        whole = order[: len(order) - len(order) % batch_size].reshape(-1, batch_size)
        whole[:] = whole[whole[:, 0].argsort()]
    return members[order]


def _whole_batches(samples: int, batch_size: int) -> int:
    return -(-samples // batch_size) * batch_size
