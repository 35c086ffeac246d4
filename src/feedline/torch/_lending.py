"""Sends a worker's batches in blocks of shared memory that it gets back and reuses.

PyTorch takes fresh shared memory for each batch, whose page faults cost about as much as a native
decode. A lent block begins with a byte that the receiver clears when its last tensor has gone.
"""

import collections
import ctypes
import math
import os
import sys
import weakref
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data._utils.collate import collate, collate_tensor_fn, default_collate_fn_map
from torchvision import tv_tensors

from feedline.torch._pending import has_rendered

_HEADER = 64
_SMALLEST = 1 << 20
_MOST_BLOCKS = 8
_MADV_POPULATE_WRITE = 23

# Of this worker. A block that stays out for long is forgotten, and is then the receiver's alone.
_blocks: collections.deque[Any] = collections.deque(maxlen=_MOST_BLOCKS)


class _Lent(NamedTuple):
    """A tensor in a lent block. Unpickling it gives a plain tensor."""

    block: Any
    dtype: Any
    shape: tuple[int, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, tuple(self)


def lending_collate(samples: Any) -> Any:
    """Collates as `default_collate` does, but stacks large tensors in reused shared memory.

    It is for worker processes. Only plain containers can hold a lent tensor.
    """
    functions = default_collate_fn_map
    is_usual = functions.get(torch.Tensor) is collate_tensor_fn
    if is_usual and has_rendered() and len(samples) and _is_plain(samples[0]):
        functions = functions | {torch.Tensor: _stack}
    return collate(samples, collate_fn_map=functions)


def _is_plain(sample: Any) -> bool:
    if type(sample) in (tuple, list, dict):
        return all(map(_is_plain, sample.values() if type(sample) is dict else sample))
    return isinstance(sample, torch.Tensor | int | float | str | np.ndarray | np.generic)


def _stack(tensors: Any, *, collate_fn_map: Any) -> Any:
    first = tensors[0]
    if not all(_can_lend(each) and each.dtype == first.dtype for each in tensors):
        return collate_tensor_fn(tensors, collate_fn_map=collate_fn_map)
    size, shape = first.nbytes * len(tensors), (len(tensors), *first.shape)
    if size < _SMALLEST:
        return collate_tensor_fn(tensors, collate_fn_map=collate_fn_map)
    block = next((b for b in _blocks if size <= len(b) - _HEADER <= 4 * size and not b[0]), None)
    if block is None:
        _blocks.append(block := _new_block(_HEADER + size))
    torch.stack(tensors, out=block[_HEADER : _HEADER + size].view(first.dtype).view(shape))
    block[0] = 1
    return _Lent(block, first.dtype, shape)


def _new_block(size: int) -> Any:
    storage = torch.UntypedStorage._new_shared(size)
    if sys.platform == "linux":
        # One call costs a quarter less than a fault for each page. Old kernels just refuse it.
        address, length = ctypes.c_void_p(storage.data_ptr()), ctypes.c_size_t(size)
        ctypes.CDLL(None).madvise(address, length, _MADV_POPULATE_WRITE)
    return torch.empty(0, dtype=torch.uint8).set_(storage)


def _can_lend(value: Any) -> bool:
    return bool(
        type(value) in (torch.Tensor, tv_tensors.Image)
        and value.is_cpu
        and value.layout == torch.strided
        and not (value.requires_grad or value.is_nested or value.is_quantized)
    )


def _received(block: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    memory = block.numpy()
    own = memory[_HEADER : _HEADER + math.prod(shape) * dtype.itemsize]
    weakref.finalize(own, _give_back, memory, os.getpid()).atexit = False
    return torch.from_numpy(own).view(dtype).view(shape)


def _give_back(memory: NDArray[Any], process: int) -> None:
    if os.getpid() == process:  # and not a forked child, whose parent may still use it
        memory[0] = 0
