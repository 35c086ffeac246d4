"""One JPEG and the edits that are yet to be made to it, rendered on the calling thread."""

import os
import threading
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from feedline._backends.base import Request
from feedline._backends.cpu import CpuBackend
from feedline._codecs.images import EncodedImages
from feedline._codecs.options import DecodeOptions
from feedline._errors import BadSamples
from feedline._plan.output import PIXELS, Format
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cache import cache_folder
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline.torch._edits import Crop, Edit, program_of

# Pillow has applied its own limit on pixels when it opened the file.
_AS_PILLOW = DecodeOptions(exif=False, max_pixels=2**62)
_BACKEND = CpuBackend()
# A batch's samples are freed together, and the next batch takes their memory.
_BUFFERS = BufferPool(keep=1024)
_IN_MEMORY = Ranges.of_bytes([b""])
_ONE_PIXEL = Request(program_of((Crop(0, 0, 1, 1),), 1, 1), PIXELS, _BUFFERS)
_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"


class _Thread(threading.local):
    """What one thread of one process renders with."""

    process = 0
    workers: Workers
    # Only the latest file is kept in native memory, since users may keep any number of images.
    latest: tuple[bytes, EncodedImages] | None = None


_thread = _Thread()


def inline_workers() -> Workers:
    """Workers without threads, which use the store of seek marks."""
    if _thread.process != os.getpid():
        _thread.workers, _thread.latest = Workers(shared=Shared(cache_folder(None))), None
        _thread.process = os.getpid()
    return _thread.workers


def has_rendered() -> bool:
    """Whether this thread has taken a native way since its process began."""
    return _thread.process == os.getpid()


def has_end(jpeg: bytes) -> bool:
    """Whether the scan is followed by the end marker, without which Pillow may refuse a file."""
    return jpeg.endswith(_END_OF_IMAGE) or jpeg.rfind(_END_OF_IMAGE) > jpeg.rfind(_START_OF_SCAN)


class Pending(NamedTuple):
    """A sound baseline JPEG as RGB, after some edits."""

    data: bytes
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, data: bytes, size: tuple[int, int]) -> "Pending | None":
        """None for a file that is Pillow's to decode, or to refuse."""
        try:
            images = _opened(data) if has_end(data) else None
            if images is None or (images.widths[0], images.heights[0]) != size:
                return None
            # This walks a scan that has no seek marks yet, so damage shows where Pillow shows it.
            _BACKEND.render(images, [_ONE_PIXEL], _thread.workers)
        except BadSamples:
            return None
        return cls(data)

    def then(self, *edits: Edit) -> "Pending":
        return Pending(self.data, self.edits + edits)

    def render(self, format_: Format) -> NDArray[Any]:
        images = _opened(self.data)
        assert images is not None
        program = program_of(self.edits, images.heights.item(), images.widths.item())
        request = Request(program, format_, _BUFFERS)
        return _BACKEND.render(images, [request], _thread.workers)[0].image(0)


def _opened(data: bytes) -> EncodedImages | None:
    """None unless it is a baseline JPEG."""
    workers = inline_workers()
    if _thread.latest is None or _thread.latest[0] is not data:
        workers.shared.attend_to_marks()
        fetched = Fetched(replace(_IN_MEMORY, in_memory={0: data}), workers)
        if not fetched.jpeg_heights[0]:
            return None
        sizes = fetched.jpeg_heights, fetched.jpeg_widths
        _thread.latest = data, EncodedImages(fetched, _AS_PILLOW, *sizes, _AS_PILLOW.channels, {})
    return _thread.latest[1]
