"""A loader's saved state, and the check that it belongs to the same data in the same order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from feedline import _checks
from feedline._errors import DataError
from feedline._loader.progress import Cursor

# Version 1 has no "contents".
VERSION = 2

_REMEDY = "make the loader as it was, or call set_epoch() and load no state"


def save_state(
    cursor: Cursor, settings: Mapping[str, Any], contents: Sequence[str]
) -> dict[str, Any]:
    return {"version": VERSION, **vars(cursor), **settings, "contents": ",".join(contents)}


def read_state(
    state: object, settings: Mapping[str, Any], contents: Callable[[], Sequence[str]]
) -> Cursor:
    """Refuses a state whose positions would mean other samples under these settings."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be the result of state_dict(), not a {type(state).__name__}")
    if (version := state.get("version", VERSION)) not in (1, VERSION):
        raise ValueError(
            f"the state has format version {version!r}, and this release reads versions up to "
            f"{VERSION}; upgrade feedline"
        )
    keys = ["version", "epoch", "position", *settings, *(["contents"] if version > 1 else [])]
    if missing := [key for key in keys if key not in state]:
        raise ValueError(f"this is not a feedline loader's state: it lacks {', '.join(missing)}")
    for key, own in settings.items():
        if state[key] != own:
            found = f"it has {key}={state[key]!r}, and this loader has {own!r}; {_REMEDY}"
            if key in ("samples", "source"):
                raise DataError(f"the state is from another data set: {found}")
            raise ValueError(f"the state is from another order: {found}")
    if version > 1:
        _compare(str(state["contents"]).split(","), contents())
    return Cursor(
        _checks.integer("the state's epoch", state["epoch"], 0),
        _checks.integer("the state's position", state["position"], 0),
    )


def _compare(saved: Sequence[str], own: Sequence[str]) -> None:
    known = [a == b for a, b in zip(saved, own, strict=False) if a and b]
    # A run is often resumed because a bad file has been mended.
    if known.count(False) > min(1, known.count(True)):
        raise DataError(
            f"the state is from another data set: {known.count(False)} of the {len(known)} "
            f"samples that it remembers have other contents here; {_REMEDY}"
        )
