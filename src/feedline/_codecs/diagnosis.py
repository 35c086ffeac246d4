"""Says why a file could not be decoded: it is no image, is not supported, or is damaged."""

import contextlib
import re
import struct
from typing import NamedTuple

from feedline._codecs import tiff
from feedline._signatures import Signature, identify

_CONVERT = "which is not supported; convert it to PNG"
_NOT_IMAGES = {
    Signature.GIT_LFS: "run `git lfs pull`",
    Signature.HTML: "a download probably failed",
}
_UNSUPPORTED_FORMATS = (
    *(Signature.APPLE_PNG, Signature.BIG_ENDIAN_BIGTIFF, Signature.JPEG_XL, Signature.JPEG_XR),
    *(Signature.DICOM, Signature.OPENEXR, Signature.RADIANCE, Signature.PAM_OR_PFM, Signature.DDS),
    *(Signature.PHOTOSHOP, Signature.ICON, Signature.FITS, Signature.PDF, Signature.SVG),
)
_USUAL_FORMATS = (Signature.JPEG, Signature.PNG, Signature.TIFF, Signature.GIF)
_JPEG_PROCESSES = {
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xCD, 0xCE, 0xCF, 0xDE), "a hierarchical JPEG"),
    0xCB: "a lossless JPEG with arithmetic coding",
    0xF7: "a JPEG-LS image",
}
_ARITHMETIC = (0xC9, 0xCA)
_FRAMES = {0xC0, 0xC1, 0xC2, 0xC3, *_ARITHMETIC, *_JPEG_PROCESSES}
_LONGEST_JPEG_SIDE = 65500
# None, the fax codes, LZW, JPEG, Deflate and PackBits: every build of libtiff has them.
_USUAL_COMPRESSIONS = (1, 2, 3, 4, 5, 7, 8, 32773, 32946)
# Pillow's words for a feature that it lacks.
_LACKING = re.compile(r"(?i)unsupported|not (yet )?(supported|available)|unknown raw mode")


class _Frame(NamedTuple):
    marker: int
    bits: int
    height: int
    width: int
    # Each component's sampling factors, across and down.
    sampling: list[tuple[int, int]]


def why_undecodable(data: bytes, error: Exception | None = None) -> str:
    """`error` is Pillow's, or None if it did not recognise the file."""
    if not data:
        return "it is empty (0 bytes)"
    if kind := _unsupported_jpeg(data) or _unsupported_tiff(data, error is not None):
        return f"it is {kind}, {_CONVERT}"
    if found := identify(data, _UNSUPPORTED_FORMATS):
        return f"it is {found.description}, {_CONVERT}"
    if error is not None:
        if _LACKING.search(str(error)):
            return f"it uses a feature of its format ({error}), {_CONVERT}"
        return f"the image is damaged or truncated ({error})"
    if found := identify(data, _USUAL_FORMATS):
        return f"it is {found.description} whose header is damaged or truncated"
    if found := identify(data, _NOT_IMAGES):
        return f"it is {found.description}, not an image; {_NOT_IMAGES[found]}"
    return f"it is not an image in a supported format (it starts with {data[:16]!r})"


def is_arithmetic_jpeg(data: bytes) -> bool:
    frame = _jpeg_frame(data)
    return frame is not None and frame.marker in _ARITHMETIC


def _jpeg_frame(data: bytes) -> _Frame | None:
    """The picture's own frame header, past those of thumbnails in the metadata."""
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while at + 10 <= len(data) and data[at] == 0xFF:
        marker, length, bits, height, width, count = struct.unpack_from(">BHBHHB", data, at + 1)
        if marker in _FRAMES:
            factors = [divmod(both, 16) for both in data[at + 11 : at + 2 + length : 3]]
            is_sound = length == 8 + 3 * count and len(factors) == count > 0
            return _Frame(marker, bits, height, width, factors) if is_sound else None
        at += 1 if marker == 0xFF else 2 + length
    return None


def _unsupported_jpeg(data: bytes) -> str | None:
    if (frame := _jpeg_frame(data)) is None:
        return None
    if frame.marker in _JPEG_PROCESSES:
        return _JPEG_PROCESSES[frame.marker]
    if frame.bits == 12 or (frame.marker == 0xC3 and frame.bits != 8):
        return f"a {frame.bits}-bit JPEG"
    if frame.height == 0 and b"\xff\xdc\0\4" in data:
        return "a JPEG that states its height after the picture, in a DNL marker"
    if max(frame.height, frame.width) > _LONGEST_JPEG_SIDE:
        return f"a JPEG with a side of more than {_LONGEST_JPEG_SIDE:,} pixels"
    if len(frame.sampling) not in (1, 3, 4):
        return f"a JPEG with {len(frame.sampling)} bands"
    for factors in zip(*frame.sampling, strict=True):
        if any(0 < factor < max(factors) <= 4 and max(factors) % factor for factor in factors):
            return "a JPEG with fractional chroma sampling"
    return None


def _unsupported_tiff(data: bytes, was_opened: bool) -> str | None:
    """Pillow fails alike on damage and on what it lacks, so a whole file gets the benefit."""
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):  # wrong types are damage
        page = next(tiff.pages(data), None)
        if page and page.lies_within(len(data)):
            is_usual = was_opened and page.compression in _USUAL_COMPRESSIONS
            return None if is_usual else f"a TIFF file with {page}"
    return None
