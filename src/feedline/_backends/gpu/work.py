"""Collects launches and their inputs, so that they cross the bus together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from feedline import _forks, _native
from feedline._backends.gpu.device import Device
from feedline._backends.gpu.kernels.language import INTERPRETED, JOB_WIDTH, TILE, VIEW_WIDTH
from feedline._backends.gpu.views import Views
from feedline._runtime.workers import Workers
from feedline._types import Bytes, Ints

# A fused multiply-add rounds once, so it would change bytes from the CPU's.
COMPILER_OPTIONS = {"enable_fp_fusion": False}

# The column of a job at which its arguments begin.
ARGUMENTS = 2 * VIEW_WIDTH.value
# Stands for the device memory itself among a launch's extra arguments.
MEMORY = object()

_ALIGNMENT = 128
_MOST_PROGRAMS_FOR_A_JOB = 1 if INTERPRETED else 128

# The interpreter keeps its state in globals, and a kernel's first launch compiles it.
_launching = _forks.Lock()


class Part(NamedTuple):
    """A table of jobs in the staged bytes."""

    at: int
    size: int


class _Launch(NamedTuple):
    """One call of a kernel."""

    kernel: Any
    grid: tuple[int, int]
    jobs: Part
    extra: Sequence[Any]
    warps: int


class Work:
    """Collects copies and launches.

    Until `run` nothing reaches the device, and memory is only offsets.
    """

    def __init__(self, device: Device, workers: Workers) -> None:
        self.staging = _native.Staging(workers.native)
        self._device = device
        self._staged: list[tuple[int, Bytes]] = []
        self._pixels: list[tuple[int, Bytes]] = []
        self._zeroed: list[slice] = []
        self._launches: list[_Launch] = []
        self.memory_size = _ALIGNMENT

    def stage(self, array: NDArray[Any]) -> int:
        """Adds an array to the staged bytes, and returns its offset there."""
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        self._staged.append((at := self.staging.reserve(len(data)), data))
        return at

    def stage_jobs(self, jobs: Ints) -> Part:
        """Adds a table of jobs to the staged bytes."""
        return Part(self.stage(jobs), jobs.nbytes)

    def reserve(self, size: int, zeroed: bool = False) -> int:
        """Reserves device memory, and returns its offset."""
        start = self.memory_size
        self.memory_size += -(-size // _ALIGNMENT) * _ALIGNMENT
        if zeroed:
            self._zeroed.append(slice(start, self.memory_size))
        return start

    def allocate(self, sizes: Ints) -> Ints:
        """Reserves device memory for each size, and returns the offsets."""
        sizes = -(-sizes // _ALIGNMENT) * _ALIGNMENT
        offsets: Ints = self.reserve(int(sizes.sum())) + sizes.cumsum() - sizes
        return offsets

    def upload(self, pixels: Bytes) -> int:
        """Queues a copy of pixels, and returns their offset in the device memory."""
        self._pixels.append((at := self.reserve(len(pixels)), pixels))
        return at

    def launch(
        self,
        kernel: Any,
        jobs: Part,
        grid: tuple[int, int],
        extra: Sequence[Any] = (),
        warps: int = 4,
    ) -> None:
        """Queues a kernel. `extra` arguments are tensors, MEMORY, or other tables of jobs."""
        if all(grid):
            self._launches.append(_Launch(kernel, grid, jobs, extra, warps))

    def run_on(
        self,
        kernel: Any,
        out: Views,
        image: Views,
        integers: Sequence[Any] = (),
        reals: Sequence[Any] = (),
        extra: Sequence[Any] = (),
        programs: int | None = None,
    ) -> None:
        """Queues a kernel with a job for each view.

        Arguments are numbers, or have a row for each job.
        """
        if len(out):
            jobs = self.stage_jobs(_job_table(out, image, integers, reals))
            programs = programs or programs_for(int((out.heights * out.widths).max()))
            self.launch(kernel, jobs, (len(out), programs), extra)

    def run(self, memory: Any = None) -> None:
        """Queues the copies and launches on the current stream, and does not wait for them.

        `memory` is for work that allocates nothing, and whose views lie in the caller's tensor.
        """
        device = self._device
        pinned = device.pinned.take(self.staging.size)
        self.staging.write(pinned)
        for at, data in self._staged:
            pinned[at : at + len(data)] = data
        staged = device.scratch(len(pinned))
        memory = device.scratch(self.memory_size) if memory is None else memory
        device.copy_in(staged, pinned)
        for at, pixels in self._pixels:
            device.copy_in(memory[at : at + len(pixels)], pixels)
        for part in self._zeroed:
            memory[part].zero_()

        def tensor(value: Any) -> Any:
            if isinstance(value, Part):
                return staged[value.at : value.at + value.size].view(torch.int64)
            return memory if value is MEMORY else value

        # The interpreter computes with NumPy, which warns of overflow in lanes that are masked off.
        with _launching, np.errstate(all="ignore"):
            for kernel, grid, jobs, extra, warps in self._launches:
                arguments = tensor(jobs), staged, memory, *map(tensor, extra)
                kernel[grid](*arguments, num_warps=warps, **COMPILER_OPTIONS)


def _job_table(out: Views, image: Views, integers: Sequence[Any], reals: Sequence[Any]) -> Ints:
    jobs, column = np.empty((len(out), JOB_WIDTH.value), np.int64), 0
    for table, arguments in (jobs, (out.table, image.table, *integers)), (jobs.view(float), reals):
        for values in arguments:
            if np.ndim(values) == 2:
                table[:, column : column + values.shape[1]] = values
                column += values.shape[1]
            else:
                table[:, column] = values
                column += 1
    return jobs


def programs_for(largest: int, tile: int = TILE.value) -> int:
    """Returns how many GPU programs share a job of `largest` items."""
    return min(-(-largest // tile), _MOST_PROGRAMS_FOR_A_JOB)
