from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from feedline._native_batch import *
from feedline._native_records import *
from feedline._native_staging import *
from feedline._native_text import *
from feedline._native_writer import *

class Cancelled(RuntimeError): ...

@final
class MarkTable:
    """Seek marks in two files, whose descriptors it takes over."""

    def __init__(self, index: int, data: int, limit: int) -> None: ...
    @property
    def state(self) -> int: ...

@final
class Shared:
    """What all passes of one loader share."""

    tables: list[MarkTable]

    def __init__(self) -> None: ...
    def counts(self) -> tuple[int, int, int, int, int]:
        """Nanoseconds reading, decoding and transforming; JPEGs with marks, and without."""

@final
class Threads:
    """A pool of native threads. With a count of 0, work runs on its caller's thread."""

    def __init__(self, count: int, shared: Shared) -> None: ...
    def cancel(self) -> None: ...

@final
class Blobs:
    """The bytes of one batch's samples."""

    def __init__(self, threads: Threads, count: int) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> bytes: ...
    def __setitem__(self, row: int, data: bytes, /) -> None: ...
    def read(
        self,
        threads: Threads,
        prefix: bytes,
        names: bytes,
        name_starts: NDArray[np.int64],
        offsets: NDArray[np.int64],
        lengths: NDArray[np.int64],
        limit: int,
    ) -> None: ...
    def describe(self, table: NDArray[np.int64]) -> None:
        """Fills five rows: error, length, and a baseline JPEG's height, width and orientation."""

    def concatenate(self, out: NDArray[np.uint8]) -> None: ...

@final
class Target:
    """A program for each row, and the bytes of `memory` that its result fills."""

    def __init__(
        self,
        programs: NDArray[np.float64],
        constants: NDArray[np.uint8],
        memory: NDArray[np.uint8],
        offsets: NDArray[np.int64],
        dtype: int,
        channels_last: bool,
    ) -> None: ...

def render_jpegs(
    threads: Threads,
    blobs: Blobs,
    channels: int,
    upright: bool,
    fast: bool,
    luma: bool,
    targets: list[Target],
    verdicts: NDArray[np.uint8],
) -> None: ...
def render_pixels(
    threads: Threads,
    memory: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    heights: NDArray[np.int64],
    widths: NDArray[np.int64],
    channels: int,
    targets: list[Target],
) -> None: ...
def store_rows(
    table: NDArray[np.uint8], rows: NDArray[np.int64], scale: float, out: NDArray[np.float32]
) -> None:
    """Fills `out` with `table[rows] * scale`, in one pass on the calling thread."""

def inspect_dlpack(capsule: Any) -> tuple[int, tuple[int, ...], tuple[int, ...], int, int, int]:
    """Address, shape, strides in bytes, and DLPack's type code, bit count and device type."""

def vector_path() -> bool: ...
def set_vector_path(enabled: bool) -> None: ...
