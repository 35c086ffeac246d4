"""Reads the numbers of a picture as they are stored, for masks and rasters."""

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _checks, _native
from feedline._codecs import depth, npy, png, tiff
from feedline._codecs.diagnosis import why_undecodable
from feedline._codecs.options import Undecodable, too_large
from feedline._codecs.pillow import open_image
from feedline._codecs.private_pillow import pillow
from feedline._signatures import Signature, identify
from feedline._types import Ints

_TIFF_SIGNATURES = (Signature.TIFF, Signature.BIG_ENDIAN_BIGTIFF)


class Deferred(NamedTuple):
    """An array whose HWC shape is known, and which is decoded when it is needed."""

    shape: tuple[int, ...]
    # It can be called more than once, and raises Undecodable.
    load: Callable[[], NDArray[Any]]


@dataclass(frozen=True)
class PngFiles(Sequence[Any]):
    """Files that the native threads decode and render. Each is opened if asked for."""

    blobs: _native.Blobs
    rows: Ints
    open_one: Callable[[bytes], Any]
    # For masks, as in native/png/classes.h. None gives the numbers as they are stored.
    colors: NDArray[np.uint32] | None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.open_one(self.blobs[self.rows[index]])


@dataclass(frozen=True)
class Planes:
    """Pictures of any type of number, which agree in their channels."""

    items: Sequence[NDArray[Any] | Deferred]
    heights: Ints
    widths: Ints
    channels: int
    # Each one's file, or "".
    place: Callable[[int], str] = lambda row: ""
    # Each one's encoded bytes, or None for an array.
    file_bytes: Callable[[int], bytes | None] = lambda row: None

    @classmethod
    def of(cls, items: Sequence[Any], channels: int = 1) -> "Planes":
        """`channels` count only if there are no items."""
        heights, widths, bands = np.reshape([item.shape for item in items], (-1, 3)).T.astype(int)
        return cls(items, heights.copy(), widths.copy(), int(bands[0]) if items else channels)

    def take(self, rows: Ints) -> "Planes":
        """Some of the pictures, in this order."""
        chosen, items = rows.tolist(), self.items
        return Planes(
            replace(items, rows=items.rows[rows])
            if isinstance(items, PngFiles)
            else [items[row] for row in chosen],
            self.heights[rows],
            self.widths[rows],
            self.channels,
            lambda row: self.place(chosen[row]),
            lambda row: self.file_bytes(chosen[row]),
        )


def open_planes(data: bytes, max_pixels: int, colors: bool = False) -> NDArray[Any] | Deferred:
    """Reads a file's header. A palette gives its indices, or with `colors` its colours."""
    if data.startswith(npy.MAGIC):
        try:
            return npy.view(data)
        except ValueError as error:
            raise Undecodable(str(error)) from None
    is_tiff = identify(data, _TIFF_SIGNATURES) is not None
    opened = _open_tiff(data) if is_tiff and not _is_for_pillow(data, max_pixels) else None
    opened = (
        opened or _open_png(data, max_pixels, colors) or _open_with_pillow(data, max_pixels, colors)
    )
    height, width, bands = opened.shape
    if height * width * max(bands / 4, 1) > max_pixels:
        raise Undecodable(too_large(height, width, max_pixels))
    return opened


def _is_for_pillow(data: bytes, max_pixels: int) -> bool:
    """Whether a TIFF file has one page of unsigned bytes or 16-bit grey, and no other bands."""
    with _reading(data), pillow(max_pixels):
        pages = tiff.pages(data)
        if (first := next(pages, None)) is None or first.is_signed or first.holds_volume:
            return False
        is_plain = first.bits <= 8 or (first.bits == 16 and first.bands == 1 and not first.is_float)
        is_alone = all(page.accompanies(first) for page in pages)
        return is_plain and is_alone and first.bands in (1, 3) and first.shows_stored_values


def _open_tiff(data: bytes) -> Deferred:
    """Pages and samples become bands."""
    tifffile = _checks.import_extra("tifffile", "tiff")
    with _reading(data), tifffile.TiffFile(io.BytesIO(data)) as file:
        series = file.series[0]
        stored, axes = series.shape, series.axes
        if len(file.series) > 1 and all(each.shape == stored for each in file.series):
            stored, axes = (len(file.series), *stored), f"I{axes}"
    ends = axes.index("Y"), axes.index("X")
    shape = *(stored[end] for end in ends), int(np.prod(np.delete(stored, ends)))

    def load() -> NDArray[Any]:
        with _reading(data), tifffile.TiffFile(io.BytesIO(data)) as file:
            parts = [each.asarray(maxworkers=1) for each in file.series[: _parts(stored, file)]]
        whole = parts[0] if len(parts) == 1 else np.stack(parts)
        return np.moveaxis(whole.reshape(stored), ends, (0, 1)).reshape(shape)

    return Deferred(shape, load)


def _parts(stored: tuple[int, ...], file: Any) -> int:
    return 1 if stored == file.series[0].shape else stored[0]


def _open_png(data: bytes, max_pixels: int, colors: bool) -> Deferred | None:
    layout = _native.png_layout(data)
    if layout is None or (colors and layout[2] < 3):
        return None

    def load() -> NDArray[Any]:
        values = png.decode(data, layout[:3], layout[3])
        return _open_with_pillow(data, max_pixels, colors).load() if values is None else values

    return Deferred(layout[:3], load)


def _open_with_pillow(data: bytes, max_pixels: int, colors: bool) -> Deferred:
    with _reading(data), pillow(max_pixels) as module:
        image = open_image(module, data)
        expands = colors and image.mode in ("P", "PA", "L", "LA", "1")
        bands = 3 if expands else depth.stored_bands(image)
        shape, unused = (image.height, image.width, bands), [image]

    def load() -> NDArray[Any]:
        with _reading(data), pillow(max_pixels) as module:
            image = unused.pop() if unused else open_image(module, data)
            if expands:
                return np.asarray(image.convert("RGB"))
            return depth.stored_values(image, lambda: open_image(module, data)).reshape(shape)

    return Deferred(shape, load)


@contextlib.contextmanager
def _reading(data: bytes) -> Iterator[None]:
    try:
        yield
    except (Undecodable, MemoryError):
        raise
    except Exception as error:  # each parser fails in its own way
        if "imagecodecs" in str(error):
            raise Undecodable(f"{error}; install feedline's extra `tiff`") from error
        raise Undecodable(why_undecodable(data, error)) from error
