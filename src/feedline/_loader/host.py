"""Starts a loader's passes: gives each its epoch, and this rank's share of that."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from feedline._backends.base import Backend
from feedline._data.batch import Batch
from feedline._engine.executor import Executor
from feedline._engine.prefetch import Prefetcher
from feedline._engine.skipping import OnError
from feedline._errors import DataError
from feedline._loader.accelerate import EpochEnd, gradient_state
from feedline._loader.agreement import require_same_order
from feedline._loader.announcing import AnnouncingEpoch
from feedline._loader.epochs import Epoch, IndexedEpoch
from feedline._loader.next_epoch import NextEpoch, Watched
from feedline._loader.ordering import Ordering
from feedline._loader.passes import Begun, Loaded, load_step, load_unless_made
from feedline._loader.progress import Claim, Cursor, Progress
from feedline._loader.ranks import Ranks, Share
from feedline._loader.schedule import LastBatch, Sharding
from feedline._loader.streams import StreamEpoch, StreamReader
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.custom.external import External
from feedline._types import Ints


@dataclass(eq=False, repr=False, kw_only=True)
class PassHost:
    """A loader's checked arguments and its progress, with the methods of `passes.Host`.

    Attributes:
        order: the order of an indexed source, or the stream.
        reader: what makes the batches. It is None once the loader is closed.
        depth: how many batches are made at once on other threads.
        starts_early: whether an epoch may be begun before its pass.
        positioned_in: the process in which an epoch or a state was last set.
        next_epoch: the epoch that has been begun before its pass.
    """

    order: Ordering | External
    reader: tuple[Source, Executor] | StreamReader | None
    ranks: Ranks
    progress: Progress
    on_error: OnError
    backend: Backend
    shared: Shared
    seed: int
    batch_size: int
    last_batch: LastBatch
    endless: bool
    depth: int
    starts_early: bool
    epochs_differ: bool
    positioned_in: int | None = None
    next_epoch: NextEpoch[Loaded | None] | None = None

    def peek(self, threads: int) -> Batch:
        """Makes the first batch of the next pass, without moving the loader on."""
        epoch = self._epoch(self.progress.upcoming, self.ranks.so_far())
        with contextlib.closing(Workers(threads, 1, self.shared)) as workers:
            self.backend.start_pass(aside=True)
            for loaded in Prefetcher(self._loading(epoch, 1), workers, 1, epoch.steps):
                if loaded is None:
                    break
                batch, _, handover = loaded
                if batch is not None:
                    if handover:
                        handover()
                    return batch
        why = 'last_batch="drop" leaves none' if self.last_batch == "drop" else "none is left"
        raise ValueError(f"there is no batch to peek at: {why}")

    def close(self) -> None:
        """Lets go of the source, and stops an epoch that was begun early."""
        self.reader = None
        if early := self.next_epoch:
            early.workers.close()
        self.next_epoch = None

    def outline(self) -> tuple[int, Ints | None]:
        """Returns the current epoch's size, and the bounds of its ready-made batches if any."""
        if isinstance(self.order, External):
            raise TypeError("a loader of a stream has no length")
        if self.endless:
            raise TypeError("an endless loader has no length")
        return self.order.outline((self.progress.running or self.progress.upcoming).epoch)

    def sharding(self, share: Share) -> Sharding:
        """Returns how an epoch is shared out, for a rank with this share."""
        return Sharding(self.batch_size, *share, self.last_batch, gradient_state() is not None)

    def _begin(self, batches: object, workers: Workers) -> Begun:
        self.ranks.check_worker(self.epochs_differ and self.positioned_in != os.getpid())
        share = self.ranks.find()
        claim = self.progress.start_epoch(batches, share.world_size > 1)
        try:
            epoch = self._epoch(claim.cursor, share)
            end = self._tell_accelerate(claim.cursor, share)
            self.backend.start_pass(aside=self.depth > 0)
            load, early = self._loading(epoch, self.depth), self.next_epoch
            if early and early.key == self._key(claim.cursor, share):
                load = functools.partial(load_unless_made, early, load)
            self.next_epoch = None
            return Begun(epoch, claim, Prefetcher(load, workers, self.depth, epoch.steps), end)
        except BaseException:
            claim.ended = True
            raise

    def _confirm(self, claim: Claim) -> None:
        if isinstance(order := self.order, Ordering) and claim.has_other_ranks:
            epoch = claim.cursor.epoch
            require_same_order(
                self.ranks.find(), order.outline(epoch)[0], epoch, lambda: order.digest(epoch)
            )
        self.progress.confirm(claim)

    def _on_skipped(self, skipped: Sequence[DataError], so_far: int, epoch: Epoch) -> None:
        if self.endless:  # each bad sample comes again in every round
            assert isinstance(self.order, Ordering)
            self.on_error.record(skipped, None, len(self.order._source))
        else:
            self.on_error.record(skipped, so_far, epoch.rows())

    def _start_next(
        self, epoch: Epoch, workers: Workers, is_idle: bool
    ) -> NextEpoch[Loaded | None] | None:
        if not self.starts_early or not isinstance(self.reader, tuple):
            return None
        # Two epochs' blocks do not fit in memory together, and fetching them for a pass that may
        # never come is worth it only in time that the consumer leaves free.
        totals = self.shared.totals
        if self.reader[0]._has_blocks and not (is_idle and totals["consuming"] > totals["waiting"]):
            return None
        at, share, source = Cursor(epoch.number + 1), self.ranks.find(), Watched(self.reader[0])
        following = self._epoch(at, share, source)
        load = self._loading(following, self.depth)
        self.next_epoch = NextEpoch(
            self._key(at, share), source, load, workers, following.steps or 0
        )
        return self.next_epoch

    def _key(self, at: Cursor, share: Share) -> tuple[object, ...]:
        """Returns all that a pass must have in common with an epoch that was begun early."""
        card = getattr(getattr(self.backend, "device", None), "torch_device", None)
        return at.epoch, at.position, self.sharding(share), card, os.getpid()

    def _tell_accelerate(self, at: Cursor, share: Share) -> EpochEnd | None:
        if (state := gradient_state()) is None or self.endless:
            return None
        if share.world_size == 1 or self.last_batch == "drop":
            return EpochEnd(state, -1)
        size, bounds = (
            (None, None) if isinstance(self.order, External) else self.order.outline(at.epoch)
        )
        if size is None or bounds is not None:
            raise ValueError(
                "Accelerate cannot tell the padding of a stream or of ready-made batches from "
                'real rows; use feedline.torch.DataLoader, or pass last_batch="drop"'
            )
        return EpochEnd(state, (size - at.position) % (self.batch_size * share.world_size) or -1)

    def _epoch(self, at: Cursor, share: Share, source: Source | None = None) -> Epoch:
        reader, sharding = self.open_reader(), self.sharding(share)
        if isinstance(reader, StreamReader):
            return StreamEpoch(reader, at.epoch, sharding, at.position)
        assert isinstance(self.order, Ordering)
        order = self.order.epoch(at.epoch)
        kind = AnnouncingEpoch if reader[0]._reads_ahead else IndexedEpoch
        return kind(
            source or reader[0], reader[1], self.seed, at.epoch, order, sharding, at.position
        )

    def _loading(self, epoch: Epoch, depth: int) -> Callable[[int, Workers], Loaded | None]:
        return functools.partial(load_step, epoch, self.seed, self.on_error, depth > 0)

    def open_reader(self) -> tuple[Source, Executor] | StreamReader:
        """Returns the reader, or raises if the loader has been closed."""
        if self.reader is None:
            raise RuntimeError("the loader is closed")
        return self.reader
