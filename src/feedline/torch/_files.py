"""Opens a batch's files natively where that gives what Pillow's `convert("RGB")` gives."""

from dataclasses import dataclass
from typing import Any

from feedline._codecs.images import EncodedImages, Images
from feedline._errors import BadSamples
from feedline._fields.image import Image
from feedline._fields.kind import Opening
from feedline.torch._pending import has_end

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
_PNG_DEPTH = 24


@dataclass(frozen=True)
class PillowsImage(Image):
    """Refuses the files that feedline reads otherwise than Pillow, such as those of 16 bits."""

    def _open(self, column: Any, opening: Opening) -> Images:
        images = super()._open(column, opening)
        if isinstance(images, EncodedImages):
            blobs = images.fetched.blobs
            rows = (row for row in range(len(blobs)) if row not in column.arrays)
            if unlike := [row for row in rows if not _is_read_alike(blobs[row])]:
                raise BadSamples(dict.fromkeys(unlike, "it is Pillow's to decode"))
        return images


def _is_read_alike(data: bytes) -> bool:
    if data.startswith(_JPEG):
        return has_end(data)
    return data.startswith(_PNG) and data[_PNG_DEPTH] <= 8
