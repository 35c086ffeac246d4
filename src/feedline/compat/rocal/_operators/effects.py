"""Seldom-used effects, as NumPy steps."""

from typing import Any, Unpack

import numpy as np
from numpy.random import Generator

from feedline._interface.support import Bytes, _checks
from feedline.compat.rocal._graph import Amount, Node
from feedline.compat.rocal._operators.nodes import Output, computed, pixels_of

_FLAKE = np.maximum(1 - np.hypot(*np.ogrid[-2:3, -2:3]) / 3, 0) * 150
_RAIN_GREY, _FOG_GREY = 210, 220


def blend(first: Node, second: Node, *, ratio: Amount = None, **output: Unpack[Output]) -> Node:
    """Computes ratio * first + (1 - ratio) * second, aligned at the top left of the first."""
    share = pixels_of("blend", first).graph.amount("ratio", ratio, (0.1, 0.9))

    def mix(image: Bytes, other: Bytes, rng: Generator, share: float) -> Bytes:
        mixed = image * np.float32(share)
        other = other[: image.shape[0], : image.shape[1]]
        mixed[: other.shape[0], : other.shape[1]] += other * np.float32(1 - share)
        return _pixels(mixed)

    return computed("blend", [first, second], mix, output, share)


def vignette(images: Node, *, vignette: Amount = 0.5, **output: Unpack[Output]) -> Node:
    """Darkens towards the corners, the more the larger `vignette` is."""

    def darken(image: Bytes, rng: Generator, strength: float) -> Bytes:
        height, width, _ = image.shape
        y, x = np.ogrid[:height, :width]
        squares = ((y - height / 2) ** 2 + (x - width / 2) ** 2) / (max(height, width) / 2) ** 2
        return _pixels(image * np.exp(-0.25 * strength * squares, dtype=np.float32)[..., None])

    strength = pixels_of("vignette", images).graph.amount("vignette", vignette, (15, 100), 0)
    return computed("vignette", [images], darken, output, strength)


def jitter(
    images: Node,
    *,
    kernel_size: Amount = None,
    seed: int = 0,
    fill_value: float = 0.0,
    **output: Unpack[Output],
) -> Node:
    """Replaces each pixel by a random neighbour. None lies outside, so nothing is filled."""
    seed = _checks.integer("seed", seed, 0)

    def shake(image: Bytes, rng: Generator, size: float) -> Bytes:
        height, width, _ = image.shape
        side = max(int(size), 1)
        down, across = (
            _reseeded(rng, seed).integers(side, size=(2, height, width)) - (side - 1) // 2
        )
        y, x = np.ogrid[:height, :width]
        shaken: Bytes = image[(y + down).clip(0, height - 1), (x + across).clip(0, width - 1)]
        return shaken

    amount = pixels_of("jitter", images).graph.amount
    size = amount("kernel_size", kernel_size, (2, 5), 1, whole=True)
    return computed("jitter", [images], shake, output, size)


def snp_noise(
    images: Node,
    *,
    p_noise: Amount = 0.0,
    p_salt: Amount = 0.0,
    noise_val: Amount = 0.0,
    salt_val: Amount = 0.0,
    seed: int = 0,
    **output: Unpack[Output],
) -> Node:
    """Adds salt of the value `noise_val` and pepper of `salt_val`, both in fractions of 255."""
    seed = _checks.integer("seed", seed, 0)

    def sprinkle(image: Bytes, rng: Generator, hit: float, salty: float, *values: float) -> Bytes:
        chance, result = _reseeded(rng, seed).random(image.shape[:2]), image.copy()
        salt, pepper = _pixels(np.multiply(values, 255))
        result[chance < hit] = pepper
        result[chance < hit * salty] = salt
        return result

    amount = pixels_of("snp_noise", images).graph.amount
    given = {"p_noise": p_noise, "p_salt": p_salt, "noise_val": noise_val, "salt_val": salt_val}
    amounts = [amount(name, value, (0, 1), 0, 1) for name, value in given.items()]
    return computed("snp_noise", [images], sprinkle, output, *amounts)


def pixelate(images: Node, *, pixelate_percent: Amount = 50.0, **output: Unpack[Output]) -> Node:
    """Gives blocks their mean colour. Each side loses this share of its detail."""

    def coarsen(image: Bytes, rng: Generator, percent: float) -> Bytes:
        result = image.astype(np.float32)
        for axis, side in enumerate(image.shape[:2]):
            blocks = min(max(round(side * (1 - percent / 100)), 1), side)
            ends = np.arange(blocks + 1) * side // blocks
            lengths = np.diff(ends)
            sums = np.add.reduceat(result, ends[:-1], axis)
            result = (sums / lengths.reshape(-1, *[1] * (2 - axis))).repeat(lengths, axis)
        return _pixels(result)

    amount = pixels_of("pixelate", images).graph.amount
    percent = amount("pixelate_percent", pixelate_percent, (50, 50), 0, 100)
    return computed("pixelate", [images], coarsen, output, percent)


def snow(images: Node, *, snow: Amount = 0.5, **output: Unpack[Output]) -> Node:
    """Scatters bright flakes: `snow` of them for every 100 values of the image."""

    def flakes(image: Bytes, rng: Generator, amount: float) -> Bytes:
        height, width, _ = image.shape
        y, x = _places(image, rng, amount / 100)
        light = np.zeros((height + 4, width + 4), np.float32)
        for (down, across), value in np.ndenumerate(_FLAKE):
            light[y + down, x + across] += value
        return _pixels(image + light[2:-2, 2:-2, None])

    amount = pixels_of("snow", images).graph.amount("snow", snow, (0.1, 0.8), 0, 100)
    return computed("snow", [images], flakes, output, amount)


def rain(
    images: Node,
    *,
    rain: Amount = None,
    rain_width: Amount = None,
    rain_height: Amount = None,
    rain_transparency: Amount = None,
    rain_slant_angle: Amount = 0.0,
    **output: Unpack[Output],
) -> Node:
    """Draws grey streaks. Their size is in pixels, and their slant in degrees."""

    def streaks(image: Bytes, rng: Generator, amount: float, *streak: float) -> Bytes:
        (height, width, _), (wide, tall, opacity, slant) = image.shape, streak
        y, x = _places(image, rng, 0.004 * amount)
        wet = np.full((height, width, 1), False)
        for down in range(min(int(tall), height)):
            for across in range(min(int(wide), width)):
                drift = round(down * np.tan(np.radians(slant)))
                wet[(y + down) % height, (x + across + drift) % width] = True
        return _pixels(image + wet * np.float32(opacity) * (np.float32(_RAIN_GREY) - image))

    amount = pixels_of("rain", images).graph.amount
    amounts = (
        amount("rain", rain, (0.15, 0.95), 0, 100),
        amount("rain_width", rain_width, (1, 2), 0, whole=True),
        amount("rain_height", rain_height, (15, 17), 0, whole=True),
        amount("rain_transparency", rain_transparency, (0.2, 0.3), 0, 1),
        amount("rain_slant_angle", rain_slant_angle, (0, 0), -89, 89),
    )
    return computed("rain", [images], streaks, output, *amounts)


def fog(
    images: Node,
    *,
    fog: Amount = 0.5,
    intensity_factor: Amount = None,
    gray_factor: Amount = 0.5,
    **output: Unpack[Output],
) -> Node:
    """Takes `gray_factor` of the colour away, and fades to light grey.

    `intensity_factor` is a newer name for `fog`.
    """

    def fade(image: Bytes, rng: Generator, density: float, greyness: float) -> Bytes:
        dull = image + greyness * (image.mean(axis=2, keepdims=True, dtype=np.float32) - image)
        return _pixels(dull + density * (_FOG_GREY - dull))

    amount = pixels_of("fog", images).graph.amount
    density = amount("fog", fog if intensity_factor is None else intensity_factor, (0.2, 0.8), 0, 1)
    greyness = amount("gray_factor", gray_factor, (0, 1), 0, 1)
    return computed("fog", [images], fade, output, density, greyness)


def _pixels(values: Any) -> Bytes:
    pixels: Bytes = np.rint(values).clip(0, 255).astype(np.uint8)
    return pixels


def _reseeded(rng: Generator, seed: int) -> Generator:
    return np.random.default_rng([seed, int(rng.integers(2**63))])


def _places(image: Bytes, rng: Generator, density: float) -> tuple[Any, Any]:
    count = int(max(density, 0) * image.size)
    return rng.integers(image.shape[0], size=count), rng.integers(image.shape[1], size=count)
