"""The kind for masks that are written as runs of pixels, as competitions keep them in tables."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._fields.kind import Opening, each_row
from feedline._fields.mask import Mask
from feedline._plan.plan import Plan
from feedline._types import Ints

_EMPTY = ("", "-1", "nan", "NaN", "NA")


class Runs(NamedTuple):
    """Where runs start, counted from 0, and their lengths."""

    starts: Ints
    lengths: Ints
    label: int


@dataclass(frozen=True)
class RunLengths(Mask):
    """A mask of 0 and 1 that is written as pairs of a start and a length, such as "7 3 20 1".

    It has the size of the sample's first picture. A value may also be a list of such texts, or of
    (text, class number) pairs, which are painted in turn. An empty cell or -1 has no runs.

    Args:
        order: "columns" if the pixels are numbered from top to bottom and then from left to right,
            as in most competitions, or "rows". The numbers do not tell, so it has no default.
        start: the number of the first pixel, 1 or 0.
        per_object: each text of a list is the mask of one object.
    """

    _: KW_ONLY
    order: Literal["columns", "rows"] | None = None
    start: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.choice("order", self.order, ("columns", "rows"))
        _checks.integer("start", self.start, 0, 1)
        if self.colors is not None or self.scale != 1 or self.layout is not None:
            raise ValueError("run lengths have no colors, scale or layout")

    @property
    def _turn(self) -> int:
        return 3  # after the picture that gives the size

    def _value(self, value: Any) -> Any:
        is_list = isinstance(value, list) and not (value and isinstance(value[0], int))
        return [self._runs(member) for member in (value if is_list else [value])]

    def _runs(self, value: Any) -> Runs:
        if isinstance(value, Runs):
            return value
        value, label = value if isinstance(value, tuple) and len(value) == 2 else (value, 1)
        value = value.decode() if isinstance(value, bytes) else value
        if value is None or (isinstance(value, str | float | int) and str(value).strip() in _EMPTY):
            return Runs(np.empty(0, np.int64), np.empty(0, np.int64), 0)
        words = re.findall(r"[^\s,\[\]]+", value) if isinstance(value, str) else map(str, value)
        try:
            starts, lengths = np.array(list(words), np.int64).reshape(-1, 2).T
        except (ValueError, OverflowError):
            raise ValueError("run lengths must be pairs of a start and a length") from None
        if (starts < self.start).any() or (lengths < 0).any():
            raise ValueError("a run starts before the first pixel; if that is 0, pass start=0")
        if not str(label).isdecimal() or int(label) > np.iinfo(np.int32).max:
            raise ValueError(f"the class of its runs must be a number from 0, not {label!r}")
        return Runs(starts - self.start, lengths, int(label))

    def _gathered(self, values: list[Any]) -> Any:
        return values

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        return each_row(name, self._value, column)

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        if not plan._layers:
            raise ValueError(f"{name} are run lengths, so the samples need a picture")

        def painted(row: int) -> Any:
            size = int(plan.heights[row]), int(plan.widths[row])
            if self.per_object:
                return [self._painted([runs], *size) for runs in column[row]]
            return self._painted(column[row], *size)

        plain = Mask(fill=self.fill, dtype=self.dtype, per_object=self.per_object, layout="HWC")
        masks = each_row(name, painted, range(len(column)))
        plain._add_to(plan, name, plain._prepared(name, masks), opening)

    def _painted(self, parts: list[Runs], height: int, width: int) -> NDArray[Any]:
        pixels = height * width
        flat = np.zeros(pixels, np.uint8 if all(p.label < 256 for p in parts) else np.int32)
        for starts, lengths, label in parts:
            if (lengths > pixels - starts).any():
                raise ValueError(f"a run ends outside a picture {width} wide and {height} high")
            for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True):
                flat[start:end] = label
        if self.order == "rows":
            return flat.reshape(height, width)
        return np.ascontiguousarray(flat.reshape(width, height).T)
