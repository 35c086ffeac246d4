"""Runs Plans on the CPU."""

from collections.abc import Sequence

import numpy as np

from feedline import _native
from feedline._backends.target import Target
from feedline._codecs.images import EncodedImages, Images, RawImages
from feedline._codecs.options import result_or_cause
from feedline._codecs.pillow import PillowImage
from feedline._errors import BadSamples
from feedline._plan.output import PIXELS
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.memory import OutOfMemoryError
from feedline._runtime.workers import Workers
from feedline._types import Bytes

# Verdict in native/jpeg/walk.h; 0 means done.
_CUT_SHORT = 2


def render(images: Images, targets: Sequence[Target], workers: Workers) -> None:
    """Fills every target from one decode of each image."""
    try:
        if isinstance(images, RawImages):
            _render_raw(images, _native_targets(targets, 0, len(images.heights)), workers.native)
        else:
            _render_encoded(images, targets, workers)
    except MemoryError as error:
        # Whichever image was refused, the largest is what filled the memory.
        row = int((images.heights * images.widths).argmax())
        need = f"for an image of {images.widths[row]} x {images.heights[row]} pixels"
        place = "" if isinstance(images, RawImages) else images.fetched.place(row)
        raise OutOfMemoryError(need, place, row) from error


def decode_one(image: Images) -> Bytes:
    """The pixels of a batch of one, as HWC, on the calling thread."""
    target = Target(
        Plan(image.heights, image.widths, image.channels).finish(), PIXELS, BufferPool()
    )
    render(image, [target], Workers())
    return target.image(0)


def _render_encoded(images: EncodedImages, targets: Sequence[Target], workers: Workers) -> None:
    count = len(images.heights)
    task = result_or_cause, _render_with_pillow, images, targets, workers
    with_pillow = {row: workers.samples.submit(*task, row) for row in images.others}
    verdicts = np.empty(count, np.uint8)
    _native.render_jpegs(
        workers.native,
        images.fetched.blobs,
        images.channels,
        images.options.exif,
        images.options.fast,
        images.options._as_opencv,
        _native_targets(targets, 0, count),
        verdicts,
    )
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
            workers.shared.tally.add("truncated")
    if causes:
        raise BadSamples(causes)


def _render_with_pillow(
    images: EncodedImages, targets: Sequence[Target], workers: Workers, row: int
) -> bool:
    """Returns whether pixels were missing."""
    # Decoded and rendered in one go, so that a batch never holds all its images at full size.
    fetched = images.fetched
    image = images.others.get(row) or PillowImage(
        fetched.blobs[row], images.options, int(fetched.orientations[row])
    )
    with workers.shared.timing("decoding"):
        pixels = RawImages.pack([image.pixels()])
    this_thread = _native.Threads(0, workers.shared.native)
    _render_raw(pixels, _native_targets(targets, row, row + 1), this_thread)
    return image.truncated


def _render_raw(images: RawImages, targets: list[_native.Target], threads: _native.Threads) -> None:
    _native.render_pixels(
        threads,
        images.memory,
        images.offsets,
        images.heights,
        images.widths,
        images.channels,
        targets,
    )


def _native_targets(targets: Sequence[Target], start: int, stop: int) -> list[_native.Target]:
    return [
        _native.Target(
            target.plan.programs[start:stop],
            target.plan.constants,
            target.memory,
            target.offsets[start : stop + 1],
            target.format.dtype,
            target.format.channels_last,
        )
        for target in targets
    ]
