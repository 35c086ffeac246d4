"""How images are decoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, TypeVar

from feedline import _checks

Mode: TypeAlias = Literal["L", "RGB", "RGBA"]
_Result = TypeVar("_Result")

MAX_PIXELS = 200_000_000


@dataclass(frozen=True)
class DecodeOptions:
    mode: Mode = "RGB"
    exif: bool = True
    max_pixels: int = MAX_PIXELS
    fast: bool = False
    truncated: bool = False
    # For drop-in modules: see opencv.py.
    _as_opencv: ClassVar[bool] = False

    def __post_init__(self) -> None:
        _checks.choice("mode", self.mode, ("L", "RGB", "RGBA"))
        for name in ("exif", "fast", "truncated"):
            _checks.boolean(name, getattr(self, name))
        _checks.integer("max_pixels", self.max_pixels, 1)

    @property
    def channels(self) -> int:
        """How many channels the mode has."""
        return len(self.mode)


class Undecodable(Exception):
    """Carries the cause, in words for the user."""


def result_or_cause(work: Callable[..., _Result], *arguments: object) -> _Result | str:
    """For tasks. An error kept in a future would hold the whole batch in a reference cycle."""
    try:
        return work(*arguments)
    except Undecodable as error:
        return str(error)


def too_large(height: int, width: int, limit: int) -> str:
    return (
        f"it claims {width} x {height} pixels, over the limit of {limit:,}; "
        "if that is right, raise max_pixels in T.Decode or fl.decode"
    )
