"""Brings a picture into the mode that was asked for, and decides what becomes of its alpha."""

from typing import Any

import numpy as np

from feedline._codecs.options import DecodeOptions, Undecodable

# Lossy formats leave this much noise, in levels, on one flat colour.
_FLAT = 4
# Pillow converts these modes only by way of another.
_BY_WAY_OF = {"La": "LA", "LAB": "RGB"}


def convert(module: Any, image: Any, options: DecodeOptions) -> Any:
    """`module` is the private `PIL.Image`, and `image` one of its images with 8 bits a channel."""
    if image.mode in _BY_WAY_OF:
        image = image.convert(_BY_WAY_OF[image.mode])
    if options.mode == "RGBA" or options._is_drop_in or not image.has_transparency_data:
        return _in_mode(image, options.mode)
    if options.background is not None:
        color = (*np.broadcast_to(options.background, 3).tolist(), 255)
        canvas = module.new("RGBA", image.size, color)
        return module.alpha_composite(canvas, _in_mode(image, "RGBA")).convert(options.mode)
    opaque = image.convert(options.mode)
    if not _varies_at_a_glance(opaque):
        _refuse_alpha_only(_in_mode(image, "RGBA"))
    return opaque


def _in_mode(image: Any, mode: str) -> Any:
    return image if image.mode == mode else image.convert(mode)


def _varies_at_a_glance(image: Any) -> bool:
    """Spares photographs a pass over all their pixels."""
    pixel, (width, height) = image.load(), image.size
    probes = [pixel[width * part // 6, height * part // 6] for part in (0, 2, 3, 4)]
    levels = probes if image.mode == "L" else [green for _, green, _ in probes]
    return bool(max(levels) - min(levels) > _FLAT)


def _refuse_alpha_only(image: Any) -> None:
    *colors, (least, most) = image.getextrema()
    spread = max(high - low for low, high in colors)
    if spread <= _FLAT and most - least > spread:
        contrasting = 255 if sum(low for low, _ in colors) < 3 * 128 else 0
        raise Undecodable(
            "its picture is only in its alpha channel, and would be blank without it; to blend it "
            f"onto a colour, begin the transforms with T.Decode(background={contrasting}), or give "
            "that argument to fl.decode"
        )
