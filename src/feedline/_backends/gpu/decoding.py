"""Brings a window of each image into device memory."""

import numpy as np

from feedline._backends import cpu
from feedline._backends.gpu.kernels import jpeg
from feedline._backends.gpu.kernels.language import JOB_WIDTH, VIEW_WIDTH
from feedline._backends.gpu.views import Views
from feedline._backends.gpu.work import ARGUMENTS, Work, programs_for
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import EncodedImages, Images, RawImages
from feedline._errors import BadSamples
from feedline._plan.output import PIXELS
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._types import Ints

# For each position in the coded order, the coefficient's index in its block.
_UNZIGZAG = np.array(
    sorted(range(64), key=lambda i: (i // 8 + i % 8, i if (i // 8 + i % 8) % 2 else -i)), np.uint8
)


def load_windows(images: Images, rows: slice, windows: Ints, work: Work, workers: Workers) -> Views:
    """Decodes or uploads a window of each image, and returns views of the whole images.

    Only the windows may be read. `windows` holds each row's top, left, height and width. It raises
    BadSamples for files that cannot be decoded.
    """
    if isinstance(images, RawImages):
        return _upload(images, rows, work)
    views = _decode_on_gpu(images, rows.start, windows, work)
    if len(others := (views.heights == 0).nonzero()[0]):
        chosen, (top, left, _, _) = rows.start + others, windows[others].T
        parts = _upload(_decode_on_cpu(images, chosen, windows[others], workers), slice(None), work)
        views[others] = parts.cropped(-top, -left, images.heights[chosen], images.widths[chosen])
    return views


def _upload(images: RawImages, rows: slice, work: Work) -> Views:
    offsets, heights, widths = images.offsets[rows], images.heights[rows], images.widths[rows]
    start, stop = offsets.min(), (offsets + heights * widths * images.channels).max()
    offsets = offsets - start + work.upload(images.memory[start:stop])
    return Views.dense(offsets, images.channels, heights, widths, channels_last=True)


def _decode_on_gpu(images: EncodedImages, first_row: int, windows: Ints, work: Work) -> Views:
    """Queues the decoding of regular baseline JPEGs. Any other row gets an empty view."""
    jobs = np.empty((len(windows), JOB_WIDTH.value), np.int64)
    segments_at, segment_count, coefficient_bytes, other_bytes = work.staging.add_scans(
        images.fetched.blobs,
        first_row,
        windows,
        images.channels,
        images.options.exif,
        work.memory_size,
        jobs,
    )
    work.reserve(coefficient_bytes, zeroed=True)
    work.reserve(other_bytes)

    scans, blocks = work.stage_jobs(jobs), int(jobs[:, jpeg.BLOCK_COUNT.value].max())
    # The segments of all images are one job, so that no lane idles at the end of an image.
    job = [0] * JOB_WIDTH.value
    job[ARGUMENTS : ARGUMENTS + 3] = segments_at, segment_count, work.stage(_UNZIGZAG)
    all_lanes = -(-segment_count // jpeg.LANES.value), 1
    work.launch(jpeg.decode_huffman, work.stage_jobs(np.array(job)), all_lanes, [scans], jpeg.WARPS)
    work.launch(jpeg.inverse_dct, scans, (len(jobs), programs_for(blocks, jpeg.BLOCKS.value)))
    work.launch(jpeg.convert_color, scans, (len(jobs), programs_for(64 * blocks)))
    return Views(jobs[:, VIEW_WIDTH.value : ARGUMENTS].copy())


def _decode_on_cpu(images: EncodedImages, rows: Ints, windows: Ints, workers: Workers) -> RawImages:
    chosen = rows.tolist()
    subset = images.take(rows, workers)
    plan = Plan._of_images(subset.heights, subset.widths, subset.channels)
    plan.crop(*windows.T)
    target = OutputBuffer(plan._finish(), PIXELS, BufferPool())
    try:
        cpu.render(subset, [target], workers)
    except BadSamples as bad:
        raise BadSamples({chosen[i]: cause for i, cause in bad.causes.items()}) from None
    heights, widths = target.plan.heights, target.plan.widths
    return RawImages(target.memory, target.offsets[:-1], heights, widths, subset.channels)
