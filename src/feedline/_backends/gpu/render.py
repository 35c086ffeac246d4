"""Runs Plans on a GPU."""

import itertools
from collections.abc import Sequence

import numpy as np

from feedline import _native
from feedline._backends.gpu import weights
from feedline._backends.gpu.decoding import load_windows
from feedline._backends.gpu.kernels import output
from feedline._backends.gpu.ops import Canvas
from feedline._backends.gpu.output_buffer import DeviceBuffer
from feedline._backends.gpu.views import Views, require_addressable
from feedline._backends.gpu.work import Work
from feedline._codecs.images import Images
from feedline._errors import BadSamples
from feedline._plan.ops import Op, arguments_of
from feedline._runtime.workers import Workers
from feedline._types import Floats, Ints

# Decoding takes up to 13 bytes of device memory for a pixel. A larger batch goes in several parts.
PIXELS_AT_ONCE = 64 << 20


def render(images: Images, targets: Sequence[DeviceBuffer], workers: Workers) -> None:
    """Fills every target from one decode of each image, on the current stream, without waiting."""
    windows = _windows(images, targets)
    causes: dict[int, str] = {}
    for rows in _parts(windows[:, 2] * windows[:, 3]):
        work = Work(targets[0].device, workers)
        try:
            decoded = load_windows(images, rows, windows[rows], work, workers)
        except BadSamples as bad:
            causes |= bad.causes
        if causes:
            continue  # to find all bad rows
        for target in targets:
            canvas = Canvas(work, Views(decoded.table.copy()), target.plan.constants)
            _run_programs(canvas, target, rows, work)
        work.run()
    if causes:
        raise BadSamples(causes)


def mix(target: DeviceBuffer, workers: Workers) -> None:
    """Applies the plan's MixUp and CutMix to the whole batch."""
    for weight, box in target.plan.blends:
        unmixed, views = target.stored, target.views
        target.memory = target.device.result(len(target.memory))
        top, left, bottom, right = box or (0, 0, 0, 0)
        integers = top, left, bottom - top, right - left, box is None
        previous = views[np.arange(len(views)) - 1]
        work = Work(target.device, workers)
        work.run_on(output.mix, views, previous, integers, [weight], [target.stored, unmixed])
        work.run()


def _windows(images: Images, targets: Sequence[DeviceBuffer]) -> Ints:
    """For each row, the top, left, height and width of what any target reads."""
    footprints = np.empty((len(targets), len(images.heights), 4), np.int64)
    for target, table in zip(targets, footprints, strict=True):
        _native.find_footprints(target.plan.programs, images.heights, images.widths, table)
    if len(targets) == 1:
        return footprints.reshape(-1, 4)
    starts = footprints[..., :2].min(axis=0)
    ends = (footprints[..., :2] + footprints[..., 2:]).max(axis=0)
    return np.hstack([starts, ends - starts])


def _parts(pixels: Ints) -> list[slice]:
    if pixels.sum() <= PIXELS_AT_ONCE:
        return [slice(0, len(pixels))]
    require_addressable(pixels)
    part = (pixels.cumsum() - pixels) // PIXELS_AT_ONCE
    starts = np.diff(part, prepend=-1).nonzero()[0].tolist()
    return list(itertools.starmap(slice, itertools.pairwise([*starts, len(pixels)])))


def _run_programs(canvas: Canvas, target: DeviceBuffer, rows: slice, work: Work) -> None:
    """Queues the programs. Rows with the same op at the same place share its launches."""
    programs, out = target.plan.programs[rows], target.views[rows]
    stores = np.empty_like(programs[:, 0])
    running = np.full(len(programs), True)
    erasing, last_resamples = [], None
    for place, numbers in enumerate(programs.swapaxes(0, 1)):
        ops = set(numbers[running, 0].tolist())
        if ops == {Op.RESAMPLE} and running.all() and _all_end(programs[:, place + 1]):
            last_resamples = numbers
            continue
        for op in map(Op, sorted(ops)):
            chosen = (running & (numbers[:, 0] == op)).nonzero()[0]
            if op == Op.STORE:
                stores[chosen], running[chosen] = numbers[chosen], False
            elif op == Op.ERASE:
                erasing.append((chosen, numbers[chosen]))
            else:
                canvas.apply(op, chosen, numbers[chosen])

    canvas.store(out, stores, target.stored, last_resamples)
    for chosen, numbers in erasing:
        _erase(out[chosen], numbers, stores[chosen], target, work)


def _all_end(numbers: Floats) -> bool:
    return set(numbers[:, 0].tolist()) <= {Op.ERASE, Op.STORE}


def _erase(out: Views, numbers: Floats, stores: Floats, target: DeviceBuffer, work: Work) -> None:
    area = out.cropped(
        *np.array(arguments_of(Op.ERASE, numbers, "top left height width"), np.int64)
    )
    scale, bias = np.array(arguments_of(Op.STORE, stores, "scale bias"), np.float32)
    *noise, seeds = arguments_of(Op.ERASE, numbers, "mean deviation seed")
    scaled, deviation = np.array(noise, np.float32) * scale
    # Rounding errors must not keep a value of zero from being zero.
    mean = np.where(np.abs(scaled + bias) < 1e-6 * np.abs(scaled), 0, scaled + bias)
    integers = [work.stage(weights.normal_quantiles()), seeds]
    work.run_on(output.erase, area, area, integers, [*mean, *deviation], [target.stored])
