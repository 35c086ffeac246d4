"""Pillow images that note crops, resizes and flips, and get their pixels when those are needed."""

import io
import os
from pathlib import Path
from typing import Any

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from feedline._plan.output import PIXELS
from feedline.torch._edits import FILTERS, Crop, Edit, Flip, Resize
from feedline.torch._pending import Pending
from feedline.transforms._sizes import LONGEST_SIDE

_FLIPS = {
    int(Image.Transpose.FLIP_LEFT_RIGHT): Flip(is_vertical=False),
    int(Image.Transpose.FLIP_TOP_BOTTOM): Flip(is_vertical=True),
}


def open(fp: Any, mode: Any = "r", formats: Any = None) -> Any:
    """Pillow's `open`. A JPEG's `convert("RGB")` checks the file, and decodes nothing yet."""
    image = Image.open(fp, mode, formats)
    if type(image) is JpegImageFile and image.mode in ("RGB", "L"):
        image.__class__ = OpenedJpeg
    return image


def load_rgb(path: Any) -> Image.Image:
    """What torchvision's `pil_loader` gives. Its errors name the file."""
    try:
        with Path(os.fsdecode(path)).open("rb") as file:
            image: Image.Image = open(file).convert("RGB")
    except Exception as error:
        name_file(error, path)
        raise
    return image


def name_file(error: Exception, path: Any) -> None:
    """Adds a file's name to an error that lacks it. Its type stays."""
    if not (name := str(path)) or name in str(error):
        return
    if len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{error.args[0]}: {name}",)
    else:
        error.add_note(f"in {name}")


class OpenedJpeg(JpegImageFile):
    """A JPEG that has not been decoded. Once it is, it is a plain `JpegImageFile`."""

    _pending: Pending | None = None

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Image.Image:
        if mode == "RGB" and not args and not kwargs and (lazy := self.as_rgb()) is not None:
            return lazy
        return super().convert(mode, *args, **kwargs)

    def as_rgb(self) -> "LazyImage | None":
        """None if the file is Pillow's to decode."""
        if self._pending is None and self.fp is not None and not self.decoderconfig:
            self.fp.seek(0)
            self._pending = Pending.of(self.fp.read(), self.size)
            if self._pending is not None:
                # As after Pillow's own decoding, the file is not needed any more.
                self.__exit__()
        return self._pending and LazyImage(self._pending, self.size, self.info)

    def draft(self, mode: str | None, size: tuple[int, int] | None) -> Any:
        return None if self._pending else super().draft(mode, size)

    def load(self) -> Any:
        if pending := vars(self).pop("_pending", None):
            self.fp = io.BytesIO(pending.data)
        self.__class__ = JpegImageFile  # type: ignore[assignment]
        try:
            return self.load()
        except OSError as error:
            name_file(error, self.filename)
            raise

    def close(self) -> None:
        self._pending, self.__class__ = None, JpegImageFile  # type: ignore[assignment]
        self.close()

    def __eq__(self, other: object) -> bool:
        return _are_equal(self, other)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.load()
        return self.__reduce_ex__(protocol)


class LazyImage(Image.Image):
    """An RGB image without pixels. On their first use it turns into a plain `PIL.Image.Image`."""

    def __init__(self, pending: Pending, size: tuple[int, int], info: dict[Any, Any]) -> None:
        super().__init__()
        self._pending, self._mode, self._size, self.info = pending, "RGB", size, info.copy()

    def edited(self, *edits: Edit, size: tuple[int, int] | None = None) -> "LazyImage":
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

    def __eq__(self, other: object) -> bool:
        return _are_equal(self, other)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.load()
        return self.__reduce_ex__(protocol)

    def _become(self, core: Any) -> None:
        # Two threads may both have rendered a shared image.
        self._im, self.__class__ = core, Image.Image  # type: ignore[assignment]
        vars(self).pop("_pending", None)


def real(value: Any) -> Any:
    """The value, with its pixels if it is a lazy image."""
    if type(value) in (LazyImage, OpenedJpeg):
        value.load()
    return value


def _are_equal(image: Image.Image, other: object) -> bool:
    # Pillow compares classes first.
    return isinstance(other, Image.Image) and bool(real(image) == real(other))


def _are_whole(numbers: Any, count: int) -> bool:
    is_list = type(numbers) in (tuple, list) and len(numbers) == count
    return is_list and all(type(number) is int for number in numbers)
