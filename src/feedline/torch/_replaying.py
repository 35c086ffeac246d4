"""Plans a whole batch from the random numbers that torchvision would take for its samples.

The batch then equals PyTorch's, and PyTorch's global generator ends in the same state, so later
shuffles and the model's dropout stay the same too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._plan.holders import Holder
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline.torch import _sampling
from feedline.transforms import _agreement, _tones
from feedline.transforms._base import Transform
from feedline.transforms._equivalents import equivalents_of, name_of
from feedline.transforms._interpolation import filter_for

_WINDOWS = {"RandomResizedCrop": _sampling.window, "RandomCrop": _sampling.fixed_window}


def can_replay(transform: Any) -> bool:
    """Whether `Replayed` can hold this transform of torchvision's."""
    if (name := name_of(transform)) == "RandomCrop":
        return transform.padding is None and not transform.pad_if_needed
    return name in (*_WINDOWS, *_agreement.FLIPS, "ColorJitter")


@dataclass(frozen=True)
class Replayed(Transform):
    """Runs torchvision's random transforms with numbers from PyTorch's global generator."""

    acts_on = "all"

    transforms: Sequence[Any]

    def __post_init__(self) -> None:
        # These have the arguments in their checked forms.
        self._set_arguments(_natives=[equivalents_of(t)[Holder.PILLOW] for t in self.transforms])

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        # torchvision goes sample by sample, and a plan transform by transform.
        rows = list(map(self._parameters, plan.widths.tolist(), plan.heights.tolist()))
        for native, column in zip(vars(self)["_natives"], zip(*rows, strict=True), strict=False):
            _apply(native, column, plan, rng)

    def _parameters(self, width: int, height: int) -> list[Any]:
        parameters: list[Any] = []
        for transform in self.transforms:
            if window := _WINDOWS.get(name := type(transform).__name__):
                parameters.append(window(transform, width, height))
                height, width = transform.size
            elif name == "ColorJitter":
                parameters.append(_sampling.jitters(transform))
            else:
                parameters.append(_sampling.happens(transform.p))
        return parameters


def _apply(native: Any, parameters: Sequence[Any], plan: Plan, rng: BatchRNG) -> None:
    if (name := type(native).__name__) in _WINDOWS:
        left, top, right, bottom = np.array(parameters).T
        plan.crop(top, left, bottom - top, right - left)
        if name == "RandomResizedCrop":
            height, width = native.size
            plan.resize(height, width, filter_for(native.interpolation, native.antialias, rng))
    elif name == "ColorJitter":
        for changes in zip(*parameters, strict=True):
            kinds, amounts = zip(*((each.kind, each.amount) for each in changes), strict=True)
            _tones.jitter(plan, np.array(kinds), np.array(amounts))
    elif name == "RandomHorizontalFlip":
        plan.flip_horizontally(np.array(parameters))
    else:
        plan.flip_vertically(np.array(parameters))
