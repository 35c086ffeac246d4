"""How far a loader has come, and the saved form of that."""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline import _checks

STATE_VERSION = 1

_claiming = threading.Lock()
# A child must not inherit it locked.
os.register_at_fork(
    before=_claiming.acquire, after_in_parent=_claiming.release, after_in_child=_claiming.release
)


@dataclass
class Cursor:
    """An epoch, and how many of its positions all ranks together have been given."""

    epoch: int = 0
    position: int = 0


class Progress:
    """`current` is what a checkpoint holds. The pass that began last moves it."""

    def __init__(self, start: Cursor) -> None:
        self.current = self.upcoming = start

    def claim(self) -> Cursor:
        with _claiming:
            self.current, self.upcoming = self.upcoming, Cursor(self.upcoming.epoch + 1)
            return self.current

    def choose(self, epoch: int) -> None:
        """Keeps a position restored within that epoch."""
        self.restore(self.upcoming if epoch == self.upcoming.epoch else Cursor(epoch))

    def restore(self, cursor: Cursor) -> None:
        with _claiming:
            self.current = self.upcoming = replace(cursor)


def save_state(cursor: Cursor, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": STATE_VERSION, **vars(cursor), **settings}


def read_state(state: object, settings: Mapping[str, Any]) -> Cursor:
    """Refuses a state whose positions would mean other samples under these settings."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be the result of state_dict(), not a {type(state).__name__}")
    if "version" in state and state["version"] != STATE_VERSION:
        raise ValueError(
            f"the state has format version {state['version']!r}, and this release reads version "
            f"{STATE_VERSION}; upgrade feedline"
        )
    if missing := [key for key in ("version", "epoch", "position", *settings) if key not in state]:
        raise ValueError(f"this is not a feedline loader's state: it lacks {', '.join(missing)}")
    for key, own in settings.items():
        if state[key] != own:
            origin = "another data set" if key in ("samples", "source") else "another order"
            raise ValueError(
                f"the state is from {origin}: it has {key}={state[key]!r}, and this loader has "
                f"{own!r}; make the loader as it was, or call set_epoch() and load no state"
            )
    return Cursor(
        _checks.integer("the state's epoch", state["epoch"], 0),
        _checks.integer("the state's position", state["position"], 0),
    )


def fingerprint(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        digest.update(_canonical(value))
    return digest.hexdigest()[:16]


def _canonical(value: Any) -> bytes:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        return value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
    if isinstance(value, bytes):
        return value
    if isinstance(value, str | int | float | None):
        return f"{value},".encode(errors="backslashreplace")
    if hasattr(value, "tolist"):
        return _canonical(value.tolist())
    # Other objects count for nothing, since their text may hold an address.
    return b"".join(map(_canonical, value)) if isinstance(value, list | tuple) else b""
