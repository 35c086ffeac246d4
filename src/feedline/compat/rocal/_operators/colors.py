"""Operators that change colours, on the scale of 0 to 255. None means a random amount."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from feedline._interface.engine import Border, HueSpace
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._graph import Amount, Node
from feedline.compat.rocal._operators.nodes import Output, edited, images_of, pixels_of
from feedline.compat.rocal._parameters import Fixed, Parameter

_LARGEST_WINDOW = 255


def brightness(
    images: Node,
    *,
    brightness: Amount = None,
    brightness_shift: Amount = None,
    **output: Unpack[Output],
) -> Node:
    """Computes x * brightness + brightness_shift."""
    amount = images_of("brightness", images).graph.amount
    factor = amount("brightness", brightness, (0.1, 1.95))
    shift = amount("brightness_shift", brightness_shift, (0, 25))
    return _linear("brightness", images, lambda flow: (flow[factor], flow[shift]), output)


def brightness_fixed(
    images: Node,
    *,
    brightness: Amount = 1.0,
    brightness_shift: Amount = 0.0,
    **output: Unpack[Output],
) -> Node:
    """Computes what `brightness` does, with defaults that change nothing."""
    return _brightness(images, brightness=brightness, brightness_shift=brightness_shift, **output)


_brightness = brightness


def contrast(
    images: Node,
    *,
    contrast: Amount = None,
    contrast_center: Amount = None,
    **output: Unpack[Output],
) -> Node:
    """Computes (x - contrast_center) * contrast + contrast_center."""
    amount = images_of("contrast", images).graph.amount
    factor = amount("contrast", contrast, (0.1, 1.95))
    centre = amount("contrast_center", contrast_center, (60, 90))
    return _linear("contrast", images, lambda f: (f[factor], f[centre] * (1 - f[factor])), output)


def exposure(images: Node, *, exposure: Amount = 0.5, **output: Unpack[Output]) -> Node:
    """Computes x * 2 ** exposure."""
    stops = images_of("exposure", images).graph.amount("exposure", exposure, (0.15, 0.95), -64, 64)
    return _linear("exposure", images, lambda flow: (2 ** flow[stops], 0), output)


def color_temp(images: Node, *, adjustment_value: Amount = 50, **output: Unpack[Output]) -> Node:
    """Adds to red, and takes as much from blue. Grey images get the addition."""
    amount = images_of("color_temp", images).graph.amount
    change = amount("adjustment_value", adjustment_value, (-99, 99), whole=True)
    signs = np.array([[1], [0], [-1]])[: images.channels]
    return _linear("color_temp", images, lambda flow: (1, signs * flow[change]), output)


def gamma_correction(images: Node, *, gamma: Amount = 0.5, **output: Unpack[Output]) -> Node:
    """Computes 255 * (x / 255) ** gamma, and truncates it."""
    power = pixels_of("gamma_correction", images).graph.amount("gamma", gamma, (0.3, 7), 0)

    def edit(flow: Flow) -> None:
        flow.round_to_pixels()
        # The margin keeps values that are exactly whole from being truncated to the one below.
        tables = 255 * (np.arange(256) / 255) ** flow[power].clip(0)[:, None] + 1e-9
        flow.plan.look_up(tables.astype(np.uint8), np.arange(len(tables)))

    return edited("gamma_correction", images, edit, output)


def hue(images: Node, *, hue: Amount = None, seed: int = 0, **output: Unpack[Output]) -> Node:
    """Adds whole degrees in HSV. Random amounts follow the pipeline's seed, not `seed`."""
    turn = _colors_of("hue", images).graph.amount("hue", hue, (-359, 359))
    return edited("hue", images, lambda flow: _shift(flow, turn, Fixed(1)), output)


def saturation(images: Node, *, saturation: Amount = 1.0, **output: Unpack[Output]) -> Node:
    """Multiplies the saturation in HSV."""
    factor = _colors_of("saturation", images).graph.amount("saturation", saturation, (0.5, 1.5))
    return edited("saturation", images, lambda flow: _shift(flow, Fixed(0), factor), output)


def color_twist(
    images: Node,
    *,
    brightness: Amount = 1.0,
    contrast: Amount = 1.0,
    hue: Amount = 0.0,
    saturation: Amount = 1.0,
    **output: Unpack[Output],
) -> Node:
    """Changes hue and saturation, and then gives x * brightness + contrast."""
    amount = _colors_of("color_twist", images).graph.amount
    factor = amount("brightness", brightness, (0.1, 1.95))
    shift = amount("contrast", contrast, (0.1, 25))
    turn, strength = amount("hue", hue, (5, 170)), amount("saturation", saturation, (0.1, 0.4))

    def edit(flow: Flow) -> None:
        _shift(flow, turn, strength)
        flow.scale(flow[factor], flow[shift])

    return edited("color_twist", images, edit, output)


def blur(
    images: Node, *, window_size: Amount = None, sigma: float = 0.0, **output: Unpack[Output]
) -> Node:
    """Applies a box blur, in which an even side grows by one. As in rocAL, `sigma` is unused."""
    amount = pixels_of("blur", images).graph.amount
    window = amount("window_size", window_size, (3, 9), 1, _LARGEST_WINDOW, whole=True)

    def edit(flow: Flow) -> None:
        flow.round_to_pixels()
        radius = flow[window].clip(1, _LARGEST_WINDOW).astype(np.int64) // 2
        flow.plan.blur(radius, radius, 0, Border.EDGE)

    return edited("blur", images, edit, output)


def _linear(
    name: str, images: Node, terms: Callable[[Flow], tuple[Any, Any]], output: Output
) -> Node:
    return edited(name, images, lambda flow: flow.scale(*terms(flow)), output)


def _colors_of(name: str, images: Node) -> Node:
    if pixels_of(name, images).channels != 3:
        raise ValueError(f"{name} needs three channels, but these images are grey")
    return images


def _shift(flow: Flow, turn: Parameter, factor: Parameter) -> None:
    flow.round_to_pixels()
    flow.plan.shift_hue(HueSpace.FLOAT_HSV, np.trunc(flow[turn]), flow[factor].clip(0))
