"""Parses `fill`, the value outside an image, in the forms that torchvision takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from feedline import _checks

Color: TypeAlias = float | Sequence[float] | None


class Fills(NamedTuple):
    """A checked `fill`: the colour for images, and the value for masks."""

    image: tuple[float, ...]
    # None leaves each mask its own fill.
    mask: int | None


# A mapping has the keys "image" and "mask", or torchvision's types and "others".
Fill: TypeAlias = Color | Mapping[Any, Color] | Fills

_IMAGE_KEYS = ("image", "tensor")


def parse_fill(name: str, fill: Fill) -> Fills:
    """Checks a `fill`, which error messages call `name`."""
    if isinstance(fill, Fills):
        return fill
    if not isinstance(fill, Mapping):
        return Fills(_color(name, fill), None)
    kinds = {getattr(key, "__name__", str(key)).lower(): value for key, value in fill.items()}
    for kind in kinds:
        _checks.choice(f"a key of {name}", kind, (*_IMAGE_KEYS, "mask", "others"))
    image = next((kinds[key] for key in (*_IMAGE_KEYS, "others") if key in kinds), None)
    mask = kinds.get("mask", kinds.get("others"))
    if mask is not None:
        mask = _checks.integer(f"{name} for masks", mask, -(2**53), 2**53)
    return Fills(_color(name, image), mask)


def fills_of(fill: Fill) -> Fills:
    """Tells the type checker that a fill has been parsed."""
    assert isinstance(fill, Fills)
    return fill


def _color(name: str, color: Color) -> tuple[float, ...]:
    values = _checks.reals(name, 0 if color is None else color, -255, 255)
    if not 1 <= len(values) <= 4:
        raise ValueError(f"{name} must be a number, or one for each channel, not {color!r}")
    return values
