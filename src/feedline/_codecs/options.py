"""How images are decoded."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias, TypeVar

import numpy as np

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
    background: int | Sequence[int] | None = None
    # How many channels the mode has.
    channels: ClassVar[int]
    # For drop-in modules: see opencv.py.
    _as_opencv: ClassVar[bool] = False
    # Whether `exif` was chosen by the user, which says how annotations lie on a turned image.
    _exif_is_chosen: ClassVar[bool] = False

    def __post_init__(self) -> None:
        _checks.choice("mode", self.mode, ("L", "RGB", "RGBA"))
        vars(self)["channels"] = len(self.mode)
        for name in ("exif", "fast", "truncated"):
            _checks.boolean(name, getattr(self, name))
        _checks.integer("max_pixels", self.max_pixels, 1)
        if self.background is not None:
            if self.mode == "RGBA":
                raise ValueError('background blends alpha away, so it cannot go with mode="RGBA"')
            vars(self)["background"] = _color(self.background)

    def _in_mode(self, mode: str) -> "DecodeOptions":
        """The options for a field that has a mode of its own. Any but RGB here overrides that."""
        if self.mode != "RGB" or mode == "RGB":
            return self
        if self.background is not None and mode.endswith("A"):
            raise ValueError(f"background blends alpha away, and an image has the mode {mode}")
        own = copy.copy(self)
        vars(own).update(mode=mode, channels=len(mode))
        return own

    @property
    def _is_drop_in(self) -> bool:
        """Whether alpha, further bands and further pages are dropped unasked, as OpenCV does."""
        return self._as_opencv


def _color(given: object) -> tuple[int, ...]:
    levels = _checks.reals("background", given, 0, 255)
    is_integral = np.asarray(given).dtype.kind in "iu"  # 1.0 could mean white
    if len(levels) not in (1, 3) or not is_integral:
        raise ValueError(
            f"background must be a grey level or (red, green, blue), as integers, not {given!r}"
        )
    return tuple(map(int, levels))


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
