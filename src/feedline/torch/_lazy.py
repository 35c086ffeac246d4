"""Pillow images that note crops, resizes and flips, and get their pixels when those are needed."""

import contextlib
import functools
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from feedline._plan.output import PIXELS
from feedline.torch._edits import FILTERS, Crop, Edit, Flip, Resize
from feedline.torch._pending import Pending
from feedline.transforms._sizes import LONGEST_SIDE

_FLIPS = {
    int(Image.Transpose.FLIP_LEFT_RIGHT): Flip(is_vertical=False),
    int(Image.Transpose.FLIP_TOP_BOTTOM): Flip(is_vertical=True),
}


def open(fp: Any, mode: Any = "r", formats: Any = None) -> Any:
    """Opens an image as `PIL.Image.open` does, but leaves JPEG and PNG to the native decoders.

    `convert("RGB")` then checks the file and returns a lazy image. Errors name the file.

    Args:
        fp: a path, or a binary file object.
        mode: must be "r", as in Pillow.
        formats: the names of the formats to try. By default, all that Pillow knows.
    """
    path = fp if isinstance(fp, str | bytes | os.PathLike) else getattr(fp, "name", None)
    with naming_file(path):
        image: Any = Image.open(fp, mode, formats)
    image.__class__, image._path = _opened_class(image.__class__), path
    return image


def load_rgb(path: Any) -> Image.Image:
    """Returns what torchvision's `pil_loader` does, as a lazy image if possible."""
    with Path(os.fsdecode(path)).open("rb") as file:
        image: Image.Image = open(file).convert("RGB")
    return image


@contextlib.contextmanager
def naming_file(path: Any) -> Iterator[None]:
    """Adds a file's name to any error that lacks it, and keeps the error's type."""
    try:
        yield
    except Exception as error:
        name = os.fsdecode(path) if isinstance(path, str | bytes | os.PathLike) else ""
        if name not in str(error):
            if len(error.args) == 1 and isinstance(error.args[0], str):
                error.args = (f"{error.args[0]}: {name}",)
            else:
                error.add_note(f"in {name}")
        raise


class _Unloaded(Image.Image):
    """An image whose `load` turns it into one of Pillow's own classes."""

    def __eq__(self, other: object) -> bool:
        # Pillow compares classes first.
        return isinstance(other, Image.Image) and bool(loaded(self) == loaded(other))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return loaded(self).__reduce_ex__(protocol)


class OpenedImage(_Unloaded, ImageFile):
    """A file that Pillow has opened and not decoded. Decoding gives it back Pillow's own class."""

    _pillow_class: Any
    _path: Any = None
    # Both are set once the file has been read for the native decoder.
    _data: bytes | None = None
    _pending: Pending | None = None

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Image.Image:
        if mode == "RGB" and not args and not kwargs and (lazy := self.as_rgb()) is not None:
            return lazy
        return super().convert(mode, *args, **kwargs)

    def as_rgb(self) -> "LazyImage | None":
        """Returns the image as lazy RGB, or None if Pillow must decode it."""
        if self._pending is None and self.fp is not None and self._is_plain():
            self.fp.seek(0)
            data = self.fp.read()
            if (pending := Pending.of(data, self.size)) is not None:
                self._data, self._pending = data, pending
                self.__exit__()  # Pillow too lets go of the file once it has decoded it
        return self._pending and LazyImage(self._pending, self.size, self.info)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> Any:
        return None if self._pending else super().draft(mode, size)

    def load(self) -> Any:
        path, data = self._path, self._data
        self._become_plain()
        if data is not None:
            self.fp = self._fp = io.BytesIO(data)
            if isinstance(self, PngImageFile) and self.png is not None:
                self.png.fp = self.fp
        with naming_file(path):
            return self.load()

    def close(self) -> None:
        self._become_plain()
        self.close()

    def _is_plain(self) -> bool:
        """Whether converting it to RGB would change nothing but its pixels."""
        if self._pillow_class is PngImageFile:
            # Pillow rewrites a transparent colour as it converts, and "loop" marks an animation.
            return self.info.keys().isdisjoint(("transparency", "loop"))
        is_jpeg = self._pillow_class is JpegImageFile
        return is_jpeg and self.mode in ("RGB", "L") and not self.decoderconfig

    def _become_plain(self) -> None:
        for name in ("_path", "_data", "_pending"):
            vars(self).pop(name, None)
        self.__class__ = self._pillow_class


@functools.cache
def _opened_class(pillow_class: type) -> type:
    names = {"__module__": pillow_class.__module__, "_pillow_class": pillow_class}
    return type(pillow_class.__name__, (OpenedImage, pillow_class), names)


class LazyImage(_Unloaded):
    """An RGB image without pixels. On their first use it turns into a plain `PIL.Image.Image`."""

    def __init__(self, pending: Pending, size: tuple[int, int], info: dict[Any, Any]) -> None:
        super().__init__()
        self._pending, self._mode, self._size, self.info = pending, "RGB", size, info.copy()

    def edited(self, *edits: Edit, size: tuple[int, int] | None = None) -> "LazyImage":
        """Returns a copy with further edits, and with this (width, height) if they change it."""
        return LazyImage(self._pending.then(*edits), size or self._size, self.info)

    def copy(self) -> Image.Image:
        return LazyImage(self._pending, self.size, self.info)

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Image.Image:
        if mode == "RGB" and not args and not kwargs:
            return self.copy()
        return super().convert(mode, *args, **kwargs)

    def crop(self, box: Any = None) -> Image.Image:
        if _are_whole(box, 4):
            left, top, right, bottom = box
            if 0 <= left < right <= self.width and 0 <= top < bottom <= self.height:
                width, height = right - left, bottom - top
                return self.edited(Crop(top, left, height, width), size=(width, height))
        return super().crop(box)

    def resize(
        self, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
    ) -> Image.Image:
        kernel = Image.Resampling.BICUBIC if resample is None else resample
        is_plain = box is None and reducing_gap is None and isinstance(kernel, int)
        is_usual = _are_whole(size, 2) and min(size) > 0 and max(size) <= LONGEST_SIDE
        if not (is_plain and is_usual and kernel in FILTERS):
            return super().resize(size, resample, box, reducing_gap)
        width, height = size
        if (width, height) == self.size:
            return self.copy()
        return self.edited(Resize(height, width, int(kernel)), size=(width, height))

    def transpose(self, method: Any) -> Image.Image:
        if isinstance(method, int) and method in _FLIPS:
            return self.edited(_FLIPS[method])
        return super().transpose(method)

    def load(self) -> Any:
        self._become(Image.fromarray(self._pending.render(PIXELS)).im)
        return self.load()

    @property
    def im(self) -> Any:
        self.load()
        return self.im

    @im.setter
    def im(self, core: Any) -> None:
        self._become(core)

    def close(self) -> None:
        self._become(None)
        self.close()

    def _become(self, core: Any) -> None:
        # Two threads may both have rendered a shared image.
        self._im, self.__class__ = core, Image.Image  # type: ignore[assignment]
        vars(self).pop("_pending", None)


def loaded(value: Any) -> Any:
    """Returns the value, after giving it its pixels if it is a lazy image."""
    if isinstance(value, _Unloaded):
        value.load()
    return value


def _are_whole(numbers: Any, count: int) -> bool:
    is_list = type(numbers) in (tuple, list) and len(numbers) == count
    return is_list and all(type(number) is int for number in numbers)
