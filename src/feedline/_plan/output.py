"""The forms in which images are stored."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from feedline import _checks


class DataType(IntEnum):
    """The numbers are shared with native/pixels/store.h."""

    UINT8 = 0
    FLOAT32 = 1
    FLOAT16 = 2
    BFLOAT16 = 3

    @classmethod
    def parse(cls, name: str, value: Any) -> "DataType":
        """Takes a name, or a type of NumPy, PyTorch or JAX."""
        spelling = getattr(value, "__name__", None) or str(value).removeprefix("torch.")
        return cls[_checks.choice(name, spelling, [str(member) for member in cls]).upper()]

    @property
    def storage(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so its bits travel as integers."""
        return _STORAGE[self]

    def __str__(self) -> str:
        return self.name.lower()


_STORAGE: list[np.dtype[Any]] = [np.dtype(name) for name in ("u1", "f4", "f2", "i2")]


@dataclass(frozen=True)
class Format:
    dtype: DataType
    channels_last: bool

    @property
    def layout(self) -> str:
        return "HWC" if self.channels_last else "CHW"


# What decoders give, and what a user's function gets.
PIXELS = Format(DataType.UINT8, channels_last=True)
