"""The forms in which images are stored."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from feedline import _checks


class DataType(IntEnum):
    """The types of stored values. The numbers are shared with native/pixels/store.h."""

    UINT8 = 0
    FLOAT32 = 1
    FLOAT16 = 2
    BFLOAT16 = 3
    INT64 = 4  # for masks alone

    @classmethod
    def parse(cls, name: str, value: Any) -> "DataType":
        """Checks a type, given by its name or as a type of NumPy, PyTorch or JAX."""
        spelling = getattr(value, "__name__", None) or str(value).removeprefix("torch.")
        return cls[_checks.choice(name, spelling, [str(member) for member in cls][:-1]).upper()]

    def __str__(self) -> str:
        return self.name.lower()


# NumPy's type for each. It has no bfloat16, so those bits travel as integers.
STORAGE: list[np.dtype[Any]] = [np.dtype(name) for name in ("u1", "f4", "f2", "i2", "i8")]


@dataclass(frozen=True)
class Format:
    """The type and the order of axes in which a picture is stored."""

    dtype: DataType
    channels_last: bool

    @property
    def layout(self) -> str:
        """The order of axes in letters."""
        return "HWC" if self.channels_last else "CHW"


# What decoders give, and what a user's function gets.
PIXELS = Format(DataType.UINT8, channels_last=True)
