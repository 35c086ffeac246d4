"""Reads arguments in the forms that rocAL's scripts give them."""

from typing import Any, Literal

import numpy as np

from feedline._interface.support import _checks
from feedline.compat.rocal._constants import SEQUENCE_LAYOUTS, DataType, Layout

DTYPES: dict[DataType, np.dtype[Any]] = {
    DataType.FLOAT: np.dtype("f4"),
    DataType.FLOAT16: np.dtype("f2"),
    DataType.UINT8: np.dtype("u1"),
}
LAYOUT_NAMES: dict[Layout, Literal["NHWC", "NCHW"]] = {Layout.NHWC: "NHWC", Layout.NCHW: "NCHW"}


def parse_dtype(name: str, value: Any) -> np.dtype[Any]:
    return DTYPES[DataType.parse(name, value, *DTYPES)]


def require_float(name: str, value: Any) -> None:
    """Checks the output type of an operator that, as in rocAL, gives only float32."""
    DataType.parse(name, value, DataType.FLOAT)


def parse_layout(name: str, value: Any, is_sequence: bool = False) -> Layout:
    """Returns the layout of one image. For sequences, NFHWC means NHWC and NFCHW means NCHW."""
    of_frames = {own: of for of, own in SEQUENCE_LAYOUTS.items() if is_sequence}
    layout = Layout.parse(name, value, *LAYOUT_NAMES, *of_frames)
    return of_frames.get(layout, layout)


def three_values(name: str, given: Any) -> tuple[float, float, float]:
    values = _checks.reals(name, given)
    if len(values) not in (1, 3):
        raise ValueError(f"{name} must have 1 or 3 values, not {given!r}")
    return values[0], values[len(values) // 2], values[-1]


def flag(name: str, value: Any) -> bool:
    """Checks a boolean argument, which may also be 0 or 1."""
    return _checks.boolean(name, bool(value) if type(value) is int and value in (0, 1) else value)


def length(name: str, value: Any) -> int:
    """Checks a length in pixels, which may also be a whole float."""
    return _checks.integer(
        name, int(value) if value == _checks.real(name, value) // 1 else value, 0
    )
