"""Argument checks. Each message names the argument, the rule and the value received."""

import contextlib
import importlib
import math
import os
import sys
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from feedline import _forks

_Choice = TypeVar("_Choice")


def integer(name: str, value: object, least: int, most: int | None = None) -> int:
    """Checks for an integer within limits. A bool is none."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    _within(name, number, least, math.inf if most is None else most)
    return number


def real(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Checks for a finite number within limits."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {value!r}")
    _within(name, number, least, most)
    return number


def reals(
    name: str, values: Any, least: float = -math.inf, most: float = math.inf
) -> tuple[float, ...]:
    """Checks one number, or any sequence or array of them, and returns a tuple."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    items = values if isinstance(values, list | tuple) else [values]
    return tuple(real(name, item, least, most) for item in items)


def interval(
    name: str, values: object, least: float = -math.inf, most: float = math.inf
) -> tuple[float, float]:
    """Checks for a pair of (lowest, highest)."""
    ends = reals(name, values, least, most)
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"{name} must be (lowest, highest), not {values!r}")
    return ends[0], ends[1]


def boolean(name: str, value: object) -> bool:
    """Checks for True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, options: Collection[_Choice]) -> _Choice:
    """Checks that the value is one of the options, and of its type."""
    for option in options:
        if isinstance(value, type(option)) and value == option:
            return option
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def number_type(name: str, value: Any, options: tuple[str, ...]) -> np.dtype[Any]:
    """Checks a type that is named in NumPy's or PyTorch's way."""
    try:
        spelled = np.dtype(value).name
    except TypeError:
        spelled = str(value).removeprefix("torch.")
    if value is None or spelled not in options:
        raise ValueError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    dtype: np.dtype[Any] = np.dtype(spelled)
    return dtype


def path(name: str, value: object) -> Path:
    """Checks a path and makes it absolute, so that a later change of directory does not matter."""
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a path, not {value!r}")
    return Path(os.fsdecode(value)).expanduser().absolute()


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional module. If it is missing, the error names the extra to install."""
    try:
        with contextlib.nullcontext() if module in sys.modules else _forks.postponed():
            return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise ModuleNotFoundError(
            f"this needs {module}; install it with: pip install 'feedline[{extra}]'", name=module
        ) from error


def _within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        rule = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {rule}, not {value!r}")
