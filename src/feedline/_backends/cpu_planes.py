"""Runs programs on the CPU for pictures that are not 8-bit images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.options import result_or_cause
from feedline._codecs.planes import Deferred, Planes, PngFiles
from feedline._errors import BadSamples
from feedline._plan.ops import MAX_CHANNELS, Op, arguments_of, runs
from feedline._plan.output import DataType
from feedline._runtime.workers import Workers
from feedline._types import Floats, Ints


def render_planes(planes: Planes, outputs: Sequence[OutputBuffer], workers: Workers) -> None:
    """Fills every output from one decode of each picture."""
    widened = _needs_wider_masks(outputs)

    def render_rows(arrays: list[NDArray[Any]], start: int, threads: _native.Threads) -> None:
        if widened:
            arrays = [a.astype(np.int16) if a.itemsize == 1 else a for a in arrays]
        render_arrays(arrays, 1.0, outputs, start, threads)

    def decode_and_render(row: int) -> None:
        # In one go, so that a batch never holds all its pictures at full size.
        with workers.shared.timing("decoding"):
            array = item.load() if isinstance(item := planes.items[row], Deferred) else item
        render_rows([array], row, _native.Threads(0, workers.shared.native))

    rows: Sequence[int] = range(len(planes.items))
    if isinstance(planes.items, PngFiles):
        rows = _render_pngs(planes.items, widened, outputs, workers)
    elif len(arrays := [it for it in planes.items if not isinstance(it, Deferred)]) == len(rows):
        return render_rows(arrays, 0, workers.native) if arrays else None
    tasks = {row: workers.samples.submit(result_or_cause, decode_and_render, row) for row in rows}
    if causes := {row: cause for row, task in tasks.items() if (cause := task.result())}:
        raise BadSamples(causes)
    return None


def _render_pngs(
    files: PngFiles, widened: bool, outputs: Sequence[OutputBuffer], workers: Workers
) -> list[int]:
    """Returns the rows that it has left to Pillow."""
    left = np.empty(len(files), bool)
    targets = [output.for_native(0, len(files)) for output in outputs]
    _native.render_png_planes(
        workers.native, files.blobs, files.rows, files.colors, widened, targets, left
    )
    for output in outputs:
        erase(output, (~left).nonzero()[0])
    return list(map(int, left.nonzero()[0]))


def render_arrays(
    arrays: list[NDArray[Any]],
    gain: float,
    outputs: Sequence[OutputBuffer],
    start: int,
    threads: _native.Threads,
) -> None:
    """Fills the rows from `start` on with what their programs make of `array * gain`."""
    arrays, stop = list(map(_loadable, arrays)), start + len(arrays)
    for output in outputs:
        plan = output.plan
        _native.render_planes(
            threads, arrays, gain, output.for_native(start, stop), plan.factors[start:stop]
        )
        erase(output, np.arange(start, stop))


def erase(output: OutputBuffer, rows: Ints) -> None:
    """Runs the erase ops of these rows, which the native code for planes leaves out."""
    programs = output.plan.programs[rows]
    for at, place in np.argwhere((programs[:, :, 0] == Op.ERASE) & runs(programs)).tolist():
        _erase(output, rows[at], programs[at, place], programs[at, runs(programs)[at].sum()])


def _loadable(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype == bool:
        return np.not_equal(array.view(np.uint8), 0).view(np.uint8)  # Pillow's true is 255
    if array.dtype.kind == "f" and array.dtype not in (np.float32, np.float64):
        return array.astype(np.float32)
    return np.require(array, array.dtype.newbyteorder("="), "A")


def _needs_wider_masks(outputs: Sequence[OutputBuffer]) -> bool:
    """Whether a program fills a mask with a class that no byte can hold."""
    for output in outputs:
        programs = output.plan.programs
        for op in (Op.PAD, Op.WARP) if output.format.dtype == DataType.INT64 else ():
            (fills,) = arguments_of(
                op, programs[(programs[:, :, 0] == op) & runs(programs)], "fill"
            )
            if ((fills < 0) | (fills > 255)).any():
                return True
    return False


def _erase(output: OutputBuffer, row: int, erase: Floats, store: Floats) -> None:
    *area, mean, deviation, seed = arguments_of(
        Op.ERASE, erase, "top left height width mean deviation seed"
    )
    top, left, height, width = map(int, area)
    channels = min(output.plan.channels, MAX_CHANNELS)
    numbers = mean, deviation, *arguments_of(Op.STORE, store, "scale bias")
    mean, deviation, scale, bias = (each[:channels].astype(np.float32) for each in numbers)
    rng = np.random.default_rng(int(seed))
    noise = rng.standard_normal((height, width, channels), np.float32) if deviation.any() else 0
    values = (mean + deviation * noise) * scale + bias
    if output.format.dtype == DataType.BFLOAT16:
        bits = values.view(np.uint32)
        values = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16).view(np.int16)
    image = output.image(row)
    image = image if output.format.channels_last else image.transpose(1, 2, 0)
    image[top : top + height, left : left + width] = values
