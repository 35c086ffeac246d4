"""Where OpenCV 3 decodes otherwise than Pillow, for drop-in modules that must give its numbers.

Grey is a JPEG's Y plane, 16 bits lose their low byte, only JPEG and TIFF are turned upright, and no
alpha channel is made up.
"""

from typing import Any

import numpy as np

from feedline._codecs.options import Mode

TURNED_FORMATS = ("JPEG", "MPO", "TIFF")
NO_ALPHA = "it has no alpha channel, so it cannot give 4 channels; ask for 3"

# libpng truncates. The offset takes back Pillow's rounding.
_PNG_GREY = (9797 / 32768, 19234 / 32768, 3737 / 32768, -0.5)


def stored_mode(image: Any) -> Mode:
    """The channels that OpenCV gives when it is asked to change nothing."""
    if image.mode == "1" or image.mode in ("L", "F") or image.mode.startswith("I"):
        return "L"
    return "RGBA" if image.has_transparency_data else "RGB"


def load(module: Any, image: Any, mode: Mode) -> Any:
    """Decodes an opened image, so that Pillow's conversion to `mode` gives OpenCV's pixels."""
    if mode == "L" and image.format in ("JPEG", "MPO"):
        image.draft("L", None)
    if image.mode == "CMYK":
        inks = np.asarray(image).astype(np.uint16)
        white = 255 - inks[..., 3:]
        return module.fromarray((white - (inks[..., :3] * white >> 8)).astype(np.uint8))
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PNG"):
        return module.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if mode == "L" and image.format == "PNG" and image.mode in ("RGB", "RGBA", "P"):
        return image.convert("RGB").convert("L", _PNG_GREY)
    return image
