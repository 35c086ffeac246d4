"""Says what a file is, when it is not an image that can be read."""

import re

_TWELVE_BIT_FRAME = re.compile(rb"\xff[\xc1\xc2\xc9\xca]\x00[\x0b\x11\x14]\x0c")
_KNOWN = {
    rb"\xff\xd8\xff": "it is a JPEG file whose header is damaged or truncated",
    rb"\x89PNG": "it is a PNG file whose header is damaged or truncated",
    rb"version https://git-lfs": "it is a Git LFS pointer, not an image; run `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)": (
        "it is an HTML page, not an image; a download probably failed"
    ),
    rb"(?s).{4}ftyp(hei[cx]|mif1)": (
        "it is a HEIF image; install pillow-heif and call pillow_heif.register_heif_opener()"
    ),
}


def why_not_an_image(data: bytes) -> str:
    if not data:
        return "it is empty (0 bytes)"
    if data.startswith(b"\xff\xd8") and _TWELVE_BIT_FRAME.search(data):
        return "it is a 12-bit JPEG, which is not supported; convert it to 8 bits or to PNG"
    for pattern, cause in _KNOWN.items():
        if re.match(pattern, data[:256]):
            return cause
    return f"it is not an image in a known format (it starts with {data[:16]!r})"
