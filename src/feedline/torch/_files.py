"""Tells which files feedline decodes to the same pixels as Pillow's `convert("RGB")`."""

from dataclasses import dataclass
from typing import Any

from feedline._codecs.images import EncodedImages, Images
from feedline._errors import BadSamples
from feedline._fields.image import Image
from feedline._fields.kind import Opening
from feedline._signatures import Signature

_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_PNG_DEPTH_AT = 24
# A chunk's length, type and checksum have four bytes each, and the last chunk has nothing else.
_PNG_WORD, _PNG_END = 4, 12


@dataclass(frozen=True)
class PillowsImage(Image):
    """An image field that refuses files which Pillow would decode differently, as at 16 bits."""

    def _open(self, column: Any, opening: Opening) -> Images:
        images = super()._open(column, opening)
        if isinstance(images, EncodedImages):
            blobs = images.fetched.blobs
            rows = (row for row in range(len(blobs)) if row not in column.arrays)
            if unlike := [row for row in rows if not decodes_like_pillow(blobs[row])]:
                raise BadSamples(dict.fromkeys(unlike, "Pillow must decode it"))
        return images


def decodes_like_pillow(data: bytes) -> bool:
    """Whether the file is a JPEG with its end marker, or a PNG of at most 8 bits a channel."""
    if Signature.JPEG.matches(data):  # Pillow may refuse one without the marker
        end = data.rfind(_END_OF_IMAGE)
        return data.endswith(_END_OF_IMAGE) or end > data.rfind(_START_OF_SCAN)
    return Signature.PNG.matches(data) and data[_PNG_DEPTH_AT] <= 8


def has_late_metadata(data: bytes) -> bool:
    """Whether a PNG may have chunks after its pixels, which Pillow adds to `info` as it decodes."""
    if not Signature.PNG.matches(data):
        return False
    at = data.rfind(b"IDAT")
    length = int.from_bytes(data[at - _PNG_WORD : at])
    return at + length + 2 * _PNG_WORD + _PNG_END != len(data)
