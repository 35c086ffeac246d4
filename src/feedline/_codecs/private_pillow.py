"""A second instance of Pillow's Python modules, which shares only the compiled code.

Pillow is configured through module globals (MAX_IMAGE_PIXELS, LOAD_TRUNCATED_IMAGES) that programs
and other libraries set. Setting them around each call would race with other threads, and reading
them would make results depend on what else was imported.
"""

import contextlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from feedline import _forks
from feedline._codecs import png_metadata
from feedline._codecs.options import Undecodable, too_large
from feedline._codecs.patching import patch

_PACKAGE = "feedline._pillow"
_COMPILED = ("_imaging", "_imagingmath", "_imagingcms", "_webp", "_avif")
# Not all of Pillow's: some formats run other programs, and some take any bytes for an image.
_PLUGINS = (
    "Jpeg",
    "Mpo",
    "Png",
    "WebP",
    "Bmp",
    "Gif",
    "Tiff",
    "Ppm",
    "Avif",
    "Jpeg2K",
    "Qoi",
    "Tga",
)
# What Pillow would import in the middle of a decode, holding a lock that a fork could copy.
_IMPORTED_LATE = ("ImageCms", "ImageColor", "ImageOps", "ImagePalette")

_limit: ContextVar[int] = ContextVar("max_pixels")
_lenient: ContextVar[bool] = ContextVar("truncated", default=False)
_lock = threading.Lock()
_image_module: Any = None


@contextlib.contextmanager
def pillow(max_pixels: int, truncated: bool = False) -> Iterator[Any]:
    """Gives the private `PIL.Image`, with these settings on this thread."""
    global _image_module
    if _image_module is None:
        with _forks.postponed(), _lock:
            _image_module = _image_module or _load()
    tokens = _limit.set(max_pixels), _lenient.set(truncated)
    try:
        yield _image_module
    finally:
        _limit.reset(tokens[0])
        _lenient.reset(tokens[1])


def plugin(format_: str) -> Any:
    """The private module of a format, for use inside `pillow()`."""
    return sys.modules[f"{_PACKAGE}.{format_}ImagePlugin"]


def _load() -> Any:
    public = importlib.import_module("PIL")
    spec = importlib.util.spec_from_file_location(_PACKAGE, public.__file__)
    assert spec is not None and spec.loader is not None
    package: Any = importlib.util.module_from_spec(spec)
    sys.modules[_PACKAGE] = package
    spec.loader.exec_module(package)
    patch(package, "_plugins", [])
    for name in _COMPILED:
        with contextlib.suppress(ImportError):
            sys.modules[f"{_PACKAGE}.{name}"] = importlib.import_module(f"PIL.{name}")

    image: Any = importlib.import_module(f"{_PACKAGE}.Image")
    patch(image, "_decompression_bomb_check", _check_size)
    patch(importlib.import_module(f"{_PACKAGE}.ImageFile"), "LOAD_TRUNCATED_IMAGES", _Lenient())
    for name in (*(f"{format_}ImagePlugin" for format_ in _PLUGINS), *_IMPORTED_LATE):
        with contextlib.suppress(ImportError):
            importlib.import_module(f"{_PACKAGE}.{name}")
    png_metadata.relax(plugin("Png"))

    # Pillow warns of odd metadata, which does not touch the pixels.
    silent = SimpleNamespace(warn=lambda *args, **kwargs: None)
    patch(image, "warnings", silent)
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{_PACKAGE}.") and "warnings" in vars(module):
            vars(module)["warnings"] = silent
    return image


class _Lenient:
    def __bool__(self) -> bool:
        return _lenient.get()


def _check_size(size: tuple[int, int], **warning_options: object) -> None:
    width, height = size
    if width * height > _limit.get():
        raise Undecodable(too_large(height, width, _limit.get()))
