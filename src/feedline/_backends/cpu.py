"""The back end that runs programs on the CPU."""

import contextlib
import warnings
from collections.abc import Sequence

import numpy as np

from feedline import _native
from feedline._backends.base import Handover, Renderable, Request, SelfRendering
from feedline._backends.cpu_planes import erase, render_arrays, render_planes
from feedline._backends.mixing import mix
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.depth import gain_of
from feedline._codecs.images import EncodedImages, Images, RawImages
from feedline._codecs.options import result_or_cause
from feedline._codecs.pillow import PillowImage
from feedline._codecs.planes import Planes
from feedline._codecs.png import PngImage
from feedline._codecs.webp import WebPImage
from feedline._data.frameworks import Framework
from feedline._errors import BadSamples
from feedline._plan.ops import GEOMETRIC_OPS, Op, runs
from feedline._plan.output import DataType
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.workers import Workers
from feedline._types import Bools, Ints

# Verdict in native/jpeg/verdict.h; 0 means done.
_IRREGULAR, _CUT_SHORT = 1, 2
_NOTHING_TO_QUEUE = contextlib.nullcontext()
_REDUCED = (
    "images with more than 8 bits a channel are reduced to 8; they keep their bits under a recipe "
    "that ends in floats and has no colour step"
)


class CpuBackend(Framework):
    """Renders into host memory, which a framework then takes over without a copy."""

    on_device = False

    def render(
        self, pictures: Renderable, requests: Sequence[Request], workers: Workers
    ) -> list[OutputBuffer]:
        if isinstance(pictures, SelfRendering):
            outputs = pictures.render(requests, workers)
        else:
            outputs = [OutputBuffer(*request) for request in requests]
            render(pictures, outputs, workers)
        for output in outputs:
            if output.plan.blends:
                mix(output, workers)
        return outputs

    def check(self) -> None:
        """The CPU is always ready."""

    def start_pass(self, aside: bool) -> None:
        """Host memory needs no preparing."""

    def queuing(self, aside: bool) -> contextlib.AbstractContextManager[Handover | None]:
        return _NOTHING_TO_QUEUE


def render(images: Images | Planes, outputs: Sequence[OutputBuffer], workers: Workers) -> None:
    """Fills every output from one decode of each image."""
    try:
        if isinstance(images, Planes):
            render_planes(images, outputs, workers)
        elif isinstance(images, RawImages):
            targets = _for_native(outputs, 0, len(images.heights))
            _render_raw(images, targets, workers.native, images.channels)
        else:
            _render_encoded(images, outputs, workers)
    except MemoryError as error:
        # Whichever image was refused, the largest is what filled the memory.
        row = int((images.heights * images.widths).argmax())
        need = f"for an image of {images.widths[row]} x {images.heights[row]} pixels"
        place = place_of(images, row)
        raise OutOfMemoryError(need, place, row) from error


def place_of(pictures: Renderable, row: int) -> str:
    """A picture's file, or "" if it has none."""
    if isinstance(pictures, EncodedImages):
        return pictures.fetched.place(row)
    return pictures.place(row) if isinstance(pictures, Planes | SelfRendering) else ""


def _render_encoded(
    images: EncodedImages, outputs: Sequence[OutputBuffer], workers: Workers
) -> None:
    count = len(images.heights)
    task = result_or_cause, _render_with_pillow, images, outputs, workers
    pngs = np.array([row for row, it in images.others.items() if type(it) is PngImage], np.int64)
    with_pillow = {
        row: workers.samples.submit(*task, row)
        for row, image in images.others.items()
        if type(image) is not PngImage
    }
    verdicts = np.zeros(count, np.uint8)
    if len(images.others) < count:
        _native.render_jpegs(
            workers.native,
            images.fetched.blobs,
            images.channels,
            images.options.exif,
            images.options.fast,
            images.options._as_opencv,
            _for_native(outputs, 0, count),
            verdicts,
        )
    if len(pngs):
        verdicts[pngs] = _render_pngs(images, pngs, outputs, workers) * _IRREGULAR
    causes = {}
    for row in verdicts.nonzero()[0].tolist():
        if verdicts[row] == _CUT_SHORT and not images.options.truncated:
            # Pillow would fill the rest with grey, and say nothing.
            causes[row] = "the JPEG is damaged or truncated: its data ends before its picture does"
        elif row not in with_pillow:
            with_pillow[row] = workers.samples.submit(*task, row)
    for row, future in with_pillow.items():
        if isinstance(outcome := future.result(), str):
            causes[row] = outcome
        elif outcome or verdicts[row] == _CUT_SHORT:
            workers.shared.totals["truncated"] += 1
    if causes:
        raise BadSamples(causes)


def _render_pngs(
    images: EncodedImages, rows: Ints, outputs: Sequence[OutputBuffer], workers: Workers
) -> Bools:
    """Returns which of the rows it has left to Pillow."""
    options, depths = images.options, np.zeros(len(images.heights), np.uint8)
    depths[rows] = 8
    deep = np.array([row for row in rows.tolist() if images.others[row].deep], np.int64)
    if len(deep) and not (options._is_drop_in or options.truncated):
        depths[deep[_keep_depth(outputs, deep)]] = 16
    kept = depths[deep] == 16
    background = None if options._is_drop_in else options.background
    _native.render_pngs(
        workers.native,
        images.fetched.blobs,
        images.channels,
        options.exif,
        None if background is None else tuple(np.broadcast_to(background, 3).tolist()),
        not options._is_drop_in,
        _for_native(outputs, 0, len(depths)),
        depths,
    )
    if len(deep):
        done = depths[deep] == 0
        for output in outputs:
            erase(output, deep[done & kept])
        if (done & ~kept).any():
            _warn_of_reduction(workers)
    return depths[rows] > 0


def _render_with_pillow(
    images: EncodedImages, outputs: Sequence[OutputBuffer], workers: Workers, row: int
) -> bool:
    """Returns whether pixels were missing."""
    # Decoded and rendered in one go, so that a batch never holds all its images at full size.
    fetched = images.fetched
    if (image := images.others.get(row)) is None or isinstance(image, PngImage):
        orientation = image.orientation if image else int(fetched.orientations[row])
        image = PillowImage(fetched.blobs[row], images.options, orientation)
    this_thread = _native.Threads(0, workers.shared.native)
    if not isinstance(image, WebPImage) and image.deep and _keep_depth(outputs, np.array([row]))[0]:
        with workers.shared.timing("decoding"):
            deep = image.deep_pixels()
        if deep is not None:
            render_arrays([deep], gain_of(deep), outputs, row, this_thread)
            return False
    with workers.shared.timing("decoding"):
        pixels = RawImages.pack([image.padded_pixels()])
    if image.deep and not images.options._as_opencv:
        _warn_of_reduction(workers)
    _render_raw(pixels, _for_native(outputs, row, row + 1), this_thread, images.channels)
    return image.truncated


def _keep_depth(outputs: Sequence[OutputBuffer], rows: Ints) -> Bools:
    """Whether each row's results have floats, and its programs no op that needs 8-bit pixels."""
    keep = np.full(len(rows), all(output.format.dtype != DataType.UINT8 for output in outputs))
    for output in outputs:
        programs = output.plan.programs[rows]
        is_exact = np.isin(programs[:, :, 0], [*GEOMETRIC_OPS, Op.ERASE])
        keep &= (is_exact | ~runs(programs)).all(axis=1)
    return keep


def _warn_of_reduction(workers: Workers) -> None:
    if workers.shared.is_first(_REDUCED):
        warnings.warn(_REDUCED, stacklevel=1)


def _render_raw(
    images: RawImages, outputs: list[_native.Target], threads: _native.Threads, channels: int
) -> None:
    """Reads the first `channels` of each pixel."""
    _native.render_pixels(
        threads,
        images.memory,
        images.offsets,
        images.heights,
        images.widths,
        channels,
        outputs,
        images.channels,
    )


def _for_native(outputs: Sequence[OutputBuffer], start: int, stop: int) -> list[_native.Target]:
    return [output.for_native(start, stop) for output in outputs]
