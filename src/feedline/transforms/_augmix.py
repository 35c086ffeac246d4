"""A policy that mixes several augmented copies of an image."""

from dataclasses import dataclass

import numpy as np

from feedline import _checks
from feedline._plan.layer import Role
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._fill import Fill, fills_of
from feedline.transforms._interpolation import Interpolation, InterpolationMode, check_sampling
from feedline.transforms._operations import Operation, apply_operations
from feedline.transforms._policies import operations_for, whole_pixels
from feedline.transforms._requests import Average, Planning, Staged, flushed

_LEVELS, _DEEPEST = 10, 3
_ALL = [
    Operation("Posterize", lambda strengths, *_: np.rint(4 - 4 * strengths))
    if operation.name == "Posterize"
    else operation
    for operation in operations_for(
        shear=0.3,
        across=lambda strengths, signs, plan: whole_pixels(signs * strengths * plan.widths / 3),
        down=lambda strengths, signs, plan: whole_pixels(signs * strengths * plan.heights / 3),
        degrees=30,
        enhancement=0.9,
        bits_lost=4,
    )
    if operation.name != "Identity"
]
# Without those that ImageNet-C tests for.
_FEWER = [op for op in _ALL if op.name not in ("Brightness", "Color", "Contrast", "Sharpness")]


@dataclass(frozen=True)
class AugMix(Staged):
    """Blends an image with several copies of it, each after a chain of random operations.

    The copies differ in geometry, so it takes no boxes, masks or rasters.

    Args:
        severity: the highest strength, from 1 to 10. Each operation gets a random one up to it.
        mixture_width: the number of copies.
        chain_depth: the number of operations in a chain. With -1, it is random from 1 to 3.
        alpha: the parameter of the Beta and Dirichlet distributions that give the weights.
        all_ops: whether brightness, colour, contrast and sharpness are among the operations.
        interpolation: the filter: an `InterpolationMode`, its name, or a list from which each
            sample gets one at random.
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    acts_on = "all"

    severity: int = 3
    mixture_width: int = 3
    chain_depth: int = -1
    alpha: float = 1.0
    all_ops: bool = True
    interpolation: Interpolation = InterpolationMode.BILINEAR
    fill: Fill = None

    def __post_init__(self) -> None:
        _checks.integer(self._named("severity"), self.severity, 1, _LEVELS)
        _checks.integer(self._named("mixture_width"), self.mixture_width, 1, 100)
        _checks.integer(self._named("chain_depth"), self.chain_depth, -1, 100)
        _checks.real(self._named("alpha"), self.alpha, 1e-6, 1e6)
        _checks.boolean(self._named("all_ops"), self.all_ops)
        check_sampling(self)

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        if plan._tables or any(layer.role != Role.IMAGE for layer in plan._layers):
            raise ValueError("AugMix blends moved copies, so no box, mask or raster can follow it")
        if not plan._layers:
            raise MissingField("AugMix needs an image, and the samples have none")
        yield from flushed(plan)
        weights = np.empty((len(plan), 1 + self.mixture_width))
        for own, seed in zip(weights, rng.bits().tolist(), strict=True):
            generator = np.random.default_rng(seed)
            own[0] = generator.beta(self.alpha, self.alpha)
            own[1:] = (1 - own[0]) * generator.dirichlet([self.alpha] * self.mixture_width)
        yield Average(plan, [self._copy(plan, rng) for _ in range(self.mixture_width)], weights)

    def _copy(self, plan: Plan, rng: BatchRNG) -> Plan:
        copy, operations = plan._fork(), _ALL if self.all_ops else _FEWER
        is_random = self.chain_depth < 1
        depths = 1 + rng.below(_DEEPEST) if is_random else self.chain_depth
        for depth in range(_DEEPEST if is_random else self.chain_depth):
            choices = np.where(depth < depths, rng.below(len(operations)), -1)
            strengths, fills = rng.below(self.severity) / (_LEVELS - 1), fills_of(self.fill)
            apply_operations(copy, rng, operations, choices, strengths, self.interpolation, fills)
        return copy
