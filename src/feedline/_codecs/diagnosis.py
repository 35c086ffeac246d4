"""Says why a file could not be decoded: it is no image, is not supported, or is damaged."""

import contextlib
import re
import struct
from typing import NamedTuple

from feedline._codecs import tiff

_CONVERT = "which is not supported; convert it to PNG"
_KNOWN = {
    rb"version https://git-lfs": "it is a Git LFS pointer, not an image; run `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)": (
        "it is an HTML page, not an image; a download probably failed"
    ),
}
_UNSUPPORTED_FORMATS = {
    rb"(?s)\x89PNG.{8}CgBI": "a PNG file in Apple's CgBI variant",
    rb"MM\0\+": "a big-endian BigTIFF file",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL image",
    rb"II\xbc": "a JPEG XR image",
    rb"(?s).{128}DICM": "a DICOM file",
    rb"v/1\x01": "an OpenEXR image",
    rb"#\?(RADIANCE|RGBE)": "a Radiance HDR image",
    rb"P[F7]\s": "a PAM or colour PFM image",
    rb"8BPS": "a Photoshop document",
    rb"\0\0\x01\0[^\0]\0": "an icon file",
    rb"DDS ": "a DDS texture",
    rb"SIMPLE  =": "a FITS file",
    rb"%PDF": "a PDF document",
    rb"(?s)\s*(<\?xml.*)?<svg": "an SVG drawing",
}
_SIGNATURES = {
    rb"\xff\xd8\xff": "JPEG",
    rb"\x89PNG": "PNG",
    rb"II[*+]\0|MM\0\*": "TIFF",
    rb"GIF8[79]a": "GIF",
}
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
    if kind := _first_match(_UNSUPPORTED_FORMATS, data):
        return f"it is {kind}, {_CONVERT}"
    if error is not None:
        if _LACKING.search(str(error)):
            return f"it uses a feature of its format ({error}), {_CONVERT}"
        return f"the image is damaged or truncated ({error})"
    if name := _first_match(_SIGNATURES, data):
        return f"it is a {name} file whose header is damaged or truncated"
    unknown = f"it is not an image in a supported format (it starts with {data[:16]!r})"
    return _first_match(_KNOWN, data) or unknown


def is_arithmetic_jpeg(data: bytes) -> bool:
    frame = _jpeg_frame(data)
    return frame is not None and frame.marker in _ARITHMETIC


def _first_match(patterns: dict[bytes, str], data: bytes) -> str | None:
    return next((text for pattern, text in patterns.items() if re.match(pattern, data[:256])), None)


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
