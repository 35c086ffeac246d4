"""Colour operations that several transforms share. They work in 8-bit pixels."""

import functools
from typing import Any

import numpy as np

from feedline._plan.ops import HueSpace
from feedline._plan.plan import Plan
from feedline._types import Bytes, Floats, Ints

_LUMA = (19595 / 65536, 38470 / 65536, 7471 / 65536, 0.5)
# The three kinds before it are those of Enhancement.
_HUE = 3
_LEVELS = np.arange(256)


def to_gray(plan: Plan, channels: int | None = None) -> None:
    """Converts to grey with Pillow's weights. By default the number of channels stays."""
    plan.color_matrix([_LUMA] * 3, channels)


def turn_hue(plan: Plan, turns: Floats) -> None:
    """Adds to the hue as torchvision does on Pillow images."""
    plan.shift_hue(HueSpace.BYTE_HSV, np.trunc(turns * 255))


def jitter(plan: Plan, kinds: Ints, amounts: Floats) -> None:
    """Changes each row's brightness, contrast, saturation or hue, for `kinds` from 0 to 3."""
    is_hue = kinds == _HUE
    plan.where(~is_hue).enhance(kinds[~is_hue], amounts[~is_hue])
    turn_hue(plan.where(is_hue), amounts[is_hue])


def reorder_colors(plan: Plan, order: Ints) -> None:
    """Permutes red, green and blue by `order`, which has the shape (3, rows)."""
    plan.color_matrix([[source == 0, source == 1, source == 2, 0] for source in order])


def solarize(plan: Plan, threshold: Any) -> None:
    """Inverts the pixels from `threshold` up."""
    plan.look_up(_solarizing(), _whole(np.ceil(threshold), 256))


def posterize(plan: Plan, bits: Any) -> None:
    """Keeps only the highest `bits` of each value."""
    plan.look_up(_posterizing(), _whole(bits, 8))


def lift_shadows(plan: Plan, amount: Any) -> None:
    """Adds up to 128 to the pixels below 128."""
    plan.look_up(_lifting(), _whole(amount, 128))


def _whole(values: Any, most: int) -> Ints:
    whole: Ints = np.clip(values, 0, most).astype(np.int64)
    return whole


@functools.cache
def _solarizing() -> Bytes:
    return np.where(np.arange(257)[:, None] > _LEVELS, _LEVELS, 255 - _LEVELS).astype(np.uint8)


@functools.cache
def _posterizing() -> Bytes:
    return (_LEVELS & (0xFF00 >> np.arange(9)[:, None])).astype(np.uint8)


@functools.cache
def _lifting() -> Bytes:
    return (_LEVELS + np.arange(129)[:, None] * (_LEVELS < 128)).astype(np.uint8)
