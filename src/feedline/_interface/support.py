"""Argument checks, errors, files and arrays."""

from feedline import _checks
from feedline._data.frameworks import Framework, is_torch, torch_dtype
from feedline._data.members import Packed
from feedline._data.outputs import bytes_at, inspect_output
from feedline._data.padding import join
from feedline._data.ragged import spans
from feedline._data.tensors import TensorInfo, as_torch, inspect
from feedline._errors import PlacedCause, amended, unreadable, warn
from feedline._plain_text import plain
from feedline._runtime import files
from feedline._runtime.buffers import memory_owner
from feedline._runtime.cache import cache_folder
from feedline._runtime.cores import usable_cores
from feedline._runtime.partial_files import appearing_whole, flush, partial, write_whole
from feedline._secrets import without_secrets
from feedline._types import Bools, Bytes, Floats, Ints, PathLike

__all__ = [
    "Bools",
    "Bytes",
    "Floats",
    "Framework",
    "Ints",
    "Packed",
    "PathLike",
    "PlacedCause",
    "TensorInfo",
    "_checks",
    "amended",
    "appearing_whole",
    "as_torch",
    "bytes_at",
    "cache_folder",
    "files",
    "flush",
    "inspect",
    "inspect_output",
    "is_torch",
    "join",
    "memory_owner",
    "partial",
    "plain",
    "spans",
    "torch_dtype",
    "unreadable",
    "usable_cores",
    "warn",
    "without_secrets",
    "write_whole",
]
