"""Renders one lazy image on the calling thread."""

import os
import threading
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from feedline._backends.base import Request
from feedline._backends.cpu import CpuBackend
from feedline._codecs.images import EncodedImages, RawImages, open_images
from feedline._codecs.options import DecodeOptions
from feedline._errors import BadSamples
from feedline._plan.output import PIXELS, Format
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cache import cache_folder
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline.torch._edits import Crop, Edit, program_of
from feedline.torch._files import decodes_like_pillow, has_late_metadata

# Pillow has applied its own limit on pixels when it opened the file.
_AS_PILLOW = DecodeOptions(exif=False, max_pixels=2**62)
_BACKEND = CpuBackend()
# A batch's samples are freed together, and the next batch takes their memory.
_BUFFERS = BufferPool(keep=1024)
_NOT_RECYCLED = BufferPool()
_IN_MEMORY = Ranges.of_bytes([b""])
_ONE_PIXEL = Request(program_of((Crop(0, 0, 1, 1),), 1, 1), PIXELS, _BUFFERS)


class _Thread(threading.local):
    """What one thread of one process renders with."""

    process = 0
    workers: Workers
    # Only the latest file is kept in native memory, since users may keep any number of images.
    latest: tuple[bytes, EncodedImages] | None = None


_thread = _Thread()


def inline_workers() -> Workers:
    """Returns workers that run on the calling thread, and use the store of seek marks."""
    if _thread.process != os.getpid():
        _thread.workers, _thread.latest = Workers(shared=Shared(cache_folder(None))), None
        _thread.process = os.getpid()
    return _thread.workers


def has_rendered() -> bool:
    """Whether this thread has decoded natively since its process began."""
    return _thread.process == os.getpid()


class Pending(NamedTuple):
    """An RGB image that is known to decode, and the edits that are yet to be made to it.

    Attributes:
        source: the bytes of a baseline JPEG, or the pixels of another file. Only a baseline JPEG
            can be checked for less than it costs to decode.
    """

    source: bytes | RawImages
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, data: bytes, size: tuple[int, int]) -> "Pending | None":
        """Checks a file of this (width, height). Returns None if it must be left to Pillow."""
        if not decodes_like_pillow(data) or has_late_metadata(data):
            return None
        try:
            images = _opened(data)
            if (images.widths[0], images.heights[0]) != size:
                return None
            if images.fetched.blobs.is_baseline_jpeg(0):
                # This walks a scan that has no seek marks yet, so damage shows at `convert`.
                _BACKEND.render(images, [_ONE_PIXEL], _thread.workers)
                return cls(data)
            whole = Request(program_of((), size[1], size[0]), PIXELS, _NOT_RECYCLED)
            (decoded,) = _BACKEND.render(images, [whole], _thread.workers)
        except BadSamples:
            return None
        return cls(RawImages.pack([decoded.image(0)]))

    def then(self, *edits: Edit) -> "Pending":
        """Returns the same image with further edits."""
        return Pending(self.source, self.edits + edits)

    def render(self, format_: Format) -> NDArray[Any]:
        """Decodes what the edits need, and makes them."""
        images = _opened(self.source) if isinstance(self.source, bytes) else self.source
        program = program_of(self.edits, images.heights.item(), images.widths.item())
        request = Request(program, format_, _BUFFERS)
        return _BACKEND.render(images, [request], inline_workers())[0].image(0)


def _opened(data: bytes) -> EncodedImages:
    workers = inline_workers()
    if _thread.latest is None or _thread.latest[0] is not data:
        workers.shared.attend_to_marks()
        fetched = Fetched(replace(_IN_MEMORY, in_memory={0: data}), workers)
        if fetched.jpeg_heights[0]:  # the usual case, without the cost of `open_images`
            sizes = fetched.jpeg_heights, fetched.jpeg_widths
            images = EncodedImages(fetched, _AS_PILLOW, *sizes, _AS_PILLOW.channels, {})
        else:
            images = open_images(fetched, _AS_PILLOW, workers)
        _thread.latest = data, images
    return _thread.latest[1]
