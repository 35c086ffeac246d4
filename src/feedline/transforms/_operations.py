"""The operations from which the automatic policies choose."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from feedline._plan import matrices
from feedline._plan.ops import Border, Enhancement, Levels, Sampling
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._types import Floats, Ints
from feedline.transforms import _maps, _tones
from feedline.transforms._fill import Fills
from feedline.transforms._interpolation import Interpolation, sampling_for

# Turns the strengths of some rows, and a sign for each, into an operation's amounts.
Amounts: TypeAlias = Callable[[Floats, Floats, Plan], Floats]


class Operation(NamedTuple):
    """An operation's name, and the function that turns strengths into its amounts."""

    name: str
    amounts: Amounts = lambda strengths, signs, plan: strengths


_WARPS: dict[str, Callable[[Plan, Floats], Floats]] = {
    "ShearX": lambda plan, slope: matrices.affine(len(plan), 1, slope, 0, 0, 1, 0),
    "ShearY": lambda plan, slope: matrices.affine(len(plan), 1, 0, 0, slope, 1, 0),
    "TranslateX": lambda plan, pixels: matrices.affine(len(plan), 1, 0, -pixels, 0, 1, 0),
    "TranslateY": lambda plan, pixels: matrices.affine(len(plan), 1, 0, 0, 0, 1, -pixels),
    "Rotate": lambda plan, degrees: _maps.rotation(plan, degrees)[0],
}


def _blur(plan: Plan, sigma: Floats) -> None:
    radius = np.ceil(3 * sigma).astype(np.int64)
    plan.blur(radius, radius, sigma, Border.EDGE)


_OTHERS: dict[str, Callable[[Plan, Floats], None]] = {
    "Identity": lambda plan, _: None,
    "Brightness": lambda plan, factor: plan.enhance(Enhancement.BRIGHTNESS, factor),
    "Color": lambda plan, factor: plan.enhance(Enhancement.SATURATION, factor),
    "Contrast": lambda plan, factor: plan.enhance(Enhancement.CONTRAST, factor),
    "Sharpness": lambda plan, factor: plan.enhance(Enhancement.SHARPNESS, factor),
    "Posterize": _tones.posterize,
    "Solarize": _tones.solarize,
    "SolarizeAdd": _tones.lift_shadows,
    "AutoContrast": lambda plan, _: plan.adjust_levels(Levels.STRETCH),
    "Equalize": lambda plan, _: plan.adjust_levels(Levels.EQUALIZE),
    "Invert": lambda plan, _: _tones.solarize(plan, 0),
    "GaussianBlur": _blur,
}


def apply_operations(
    plan: Plan,
    rng: BatchRNG,
    operations: Sequence[Operation],
    choices: Ints,
    strengths: Floats,
    interpolation: Interpolation,
    fills: Fills,
) -> None:
    """Gives each row the operation of its choice, or none for -1."""
    signs = rng.below(2) * 2.0 - 1
    kernels = np.broadcast_to(sampling_for(interpolation, rng).kernel, len(plan))
    maps, warped = np.empty((len(plan), 3, 3)), np.full(len(plan), False)
    for choice, (name, amounts_for) in enumerate(operations):
        chosen = choices == choice
        view = plan.where(chosen)
        if len(plan) and not len(view):
            continue
        amounts = amounts_for(strengths[chosen], signs[chosen], view)
        if name in _WARPS:
            maps[chosen], warped[chosen] = _WARPS[name](view, amounts), True
        else:
            _OTHERS[name](view, amounts)
    _maps.warp_affine(plan.where(warped), maps[warped], Sampling(kernels[warped]), fills)
