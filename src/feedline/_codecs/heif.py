"""Opens HEIC and other HEIF files with the extra `heic`.

pillow-heif's own plugin needs registering, and gives a black picture for a damaged file whenever
anything in the program has set Pillow's LOAD_TRUNCATED_IMAGES.
"""

import functools
import io
import re
from typing import Any

from feedline import _checks
from feedline._codecs.options import Undecodable

SIGNATURE = re.compile(rb"(?s).{4}ftyp(he[iv][cxms]|mif1|msf1)")


def open_image(module: Any, data: bytes) -> Any:
    """The primary picture, turned as its container says, as an image of the private `PIL.Image`."""
    try:
        library = _checks.import_extra("pillow_heif", "heic")
    except ModuleNotFoundError as error:
        raise Undecodable(f"it is a HEIF image, and {error}") from None
    return _image_class(module)(library.open_heif(io.BytesIO(data), remove_stride=False))


@functools.cache
def _image_class(module: Any) -> Any:
    class HeifImage(module.Image):  # type: ignore[misc]
        format, tile = "HEIF", ()

        def __init__(self, file: Any) -> None:
            super().__init__()
            self._file, self._mode, self._size = file, file.mode, file.size

        def load(self) -> Any:
            if (file := self._file) is not None:
                data = file.data  # which decodes, and only then is the stride known
                whole = module.frombytes(file.mode, file.size, data, "raw", file.mode, file.stride)
                self._file, self._size, self.im = None, whole.size, whole.im
            return super().load()

    return HeifImage
