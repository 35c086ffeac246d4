"""Parses sizes and borders, in the forms that torchvision takes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._plan.ops import Border
from feedline._plan.plan import Plan
from feedline._types import Floats, Ints

Size: TypeAlias = int | Sequence[int]

LONGEST_SIDE = 1 << 16
BORDERS = {border.name.lower(): border for border in Border}


def whole_numbers(
    name: str, value: Any, least: int, counts: tuple[int, ...] = ()
) -> tuple[int, ...]:
    """Checks one length or a list of them. `counts` says how many there may be."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if not items or (counts and len(items) not in counts):
        allowed = " or ".join(map(str, counts)) or "one or more"
        raise ValueError(f"{name} must have {allowed} values, not {value!r}")
    return tuple(_checks.integer(name, item, least, LONGEST_SIDE) for item in items)


def height_and_width(name: str, size: Size) -> tuple[int, int]:
    """Checks a size, of which one number means a square."""
    sides = whole_numbers(name, size, 1, (1, 2))
    return sides[0], sides[-1]


def four_sides(name: str, padding: Size) -> tuple[int, ...]:
    """Checks a padding, and returns its left, top, right and bottom."""
    sides = whole_numbers(name, padding, 0, (1, 2, 4))
    return sides * (4 // len(sides))


def scaled_sizes(plan: Plan, factors: Floats) -> tuple[Ints, Ints]:
    """Returns each row's height and width times its factor, rounded, and at least 1."""
    height, width = (np.maximum(rounded(factors * s), 1) for s in (plan.heights, plan.widths))
    return height, width


def rounded(values: NDArray[np.floating[Any]]) -> Ints:
    """Rounds to the nearest integers, and halves to even ones, as Python does."""
    whole: Ints = np.rint(values).astype(np.int64)
    return whole
