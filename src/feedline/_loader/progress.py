"""Tracks which epoch each pass over a loader gets, and which position a checkpoint holds.

A look is a pass that is dropped after one batch, as in `next(iter(loader))`. It must leave no
trace, but it begins like any other pass. So a claim to an epoch is tentative until the second batch
is asked for.
"""

import itertools
import os
import threading
import weakref
from dataclasses import dataclass, replace

_PEEK = "call loader.peek() to look at a batch, or keep one iterator and call next() on that"

_lock = threading.RLock()
# A child must not inherit it locked.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


@dataclass
class Cursor:
    """An epoch, and how many of its positions all ranks together have been given."""

    epoch: int = 0
    position: int = 0


@dataclass(eq=False)
class Claim:
    """One pass's hold on an epoch."""

    cursor: Cursor
    holder: weakref.ref[object]
    has_other_ranks: bool
    # The pass that was under way when this one began.
    outer: "Claim | None"
    # Whether earlier looks have given it a later epoch than it would have had.
    shifted: bool
    # When it last delivered a batch, as a count over all passes. 0 if it has not.
    delivered: int = 0
    confirmed: bool = False
    ended: bool = False
    # Whether another pass has gone on with the same epoch.
    overtaken: bool = False
    # How many looks have been taken during this pass.
    looks: int = 0


class Progress:
    """Deals epochs to passes. With `endless`, a pass goes on where the one before was left."""

    _confirmed: Cursor
    _next: Cursor
    _claims: list[Claim]

    def __init__(self, endless: bool = False) -> None:
        self._endless = endless
        self.clock = itertools.count(1)
        self.restore(Cursor())

    @property
    def current(self) -> Cursor:
        """What a checkpoint holds: the position of the pass that began last, looks aside."""
        with _lock:
            self._forget_dropped()
            latest = max(self._claims, key=lambda claim: claim.delivered, default=None)
            if latest and latest.delivered and not latest.confirmed:
                return latest.cursor
            return self.upcoming if self._looks > 1 else self._confirmed

    @property
    def upcoming(self) -> Cursor:
        """Where the next pass begins."""
        with _lock:
            self._forget_dropped()
            start = self._next
            if self._looks > 1:  # a loop of looks, which must not repeat itself
                start = Cursor(start.epoch + self._looks - 1)
            tentative = [claim for claim in self._claims if not claim.confirmed]
            # A first batch that is still held may be a look, or half of `zip(loader, loader)`.
            # Taking it for the latter is harmless only on one rank, with no position to lose.
            if tentative and not (tentative[-1].has_other_ranks or start.position):
                start = Cursor(tentative[-1].cursor.epoch + 1)
            return start

    @property
    def running(self) -> Cursor | None:
        """The same as `current` if that pass is under way, and else None."""
        with _lock:
            current = self.current
            return current if any(claim.cursor is current for claim in self._claims) else None

    def start_epoch(self, holder: object, has_other_ranks: bool) -> Claim:
        """Gives `holder` its epoch, for as long as it lives."""
        with _lock:
            start = self.upcoming
            if self._looks > 1 and has_other_ranks:
                raise _out_of_step()
            outer = self._claims[0] if self._claims else None
            if shifted := outer is not None and outer.looks > 1:
                start = Cursor(start.epoch + outer.looks - 1)
            claim = Claim(replace(start), weakref.ref(holder), has_other_ranks, outer, shifted)
            self._claims.append(claim)
            return claim

    def confirm(self, claim: Claim) -> None:
        """Notes that a pass has gone on after its first batch, so that it is no look."""
        with _lock:
            if claim.overtaken:
                raise RuntimeError(
                    "two passes over one loader began with the same batch, because the first "
                    "seemed to be only a look; for two passes at once, make a second loader with "
                    "another seed"
                )
            if claim.shifted and claim.has_other_ranks:
                raise _out_of_step()
            claim.confirmed = True
            if claim not in self._claims:  # a state or an epoch has been set since
                return
            epoch = claim.cursor.epoch
            for other in self._claims:
                other.overtaken |= not other.confirmed and other.cursor.epoch == epoch
            self._claims = [other for other in self._claims if not other.overtaken]
            if epoch >= self._next.epoch:
                following = claim.cursor if self._endless else Cursor(epoch + 1)
                self._confirmed, self._next, self._looks = claim.cursor, following, 0

    def finish(self, claim: Claim) -> None:
        """Notes that a pass has reached the end of its epoch."""
        claim.cursor.epoch, claim.cursor.position, claim.ended = claim.cursor.epoch + 1, 0, True

    def choose(self, epoch: int) -> None:
        """Sets the next epoch, and keeps a position that was restored within it."""
        self.restore(self._next if epoch == self._next.epoch else Cursor(epoch))

    def restore(self, cursor: Cursor) -> None:
        """Sets where the next pass begins, and forgets all passes so far."""
        with _lock:
            self._confirmed = self._next = replace(cursor)
            self._claims = []
            # In a row, and outside any other pass.
            self._looks = 0

    def _forget_dropped(self) -> None:
        # Not done by a finaliser, which may run in the middle of any of these methods.
        for claim in [claim for claim in self._claims if claim.ended or not claim.holder()]:
            self._claims.remove(claim)
            if claim.delivered and not claim.confirmed:
                if claim.outer:
                    claim.outer.looks += 1
                else:
                    self._looks += 1
            claim.outer = None


def _out_of_step() -> RuntimeError:
    return RuntimeError(
        "next(iter(loader)) has been called several times in a row; to give other batches it "
        f"would have to begin new epochs, which would put this rank out of step; {_PEEK}"
    )
