"""Transforms that mix each image of a batch with the one before it, and their labels alike."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._errors import BadSamples
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline._plan.steps import Mix
from feedline.transforms._base import Transform


@dataclass(frozen=True, kw_only=True)
class Mixing(Transform):
    alpha: float = 1.0
    num_classes: int | None = None
    label_smoothing: float = 0.0
    labels_getter: str = "default"

    def __post_init__(self) -> None:
        _checks.real(self._named("alpha"), self.alpha, 1e-6, 1e6)
        _checks.real(self._named("label_smoothing"), self.label_smoothing, 0, 1)
        if self.num_classes is not None:
            _checks.integer(self._named("num_classes"), self.num_classes, 1)
        if not isinstance(self.labels_getter, str):
            raise TypeError(f"{self._named('labels_getter')} must be the name of a field")

    @abstractmethod
    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Mix: ...

    @property
    def _whole_batch(self) -> bool:
        return True

    def _edit(self, plan: Plan, draws: Draws) -> None:
        shared = plan.shared
        if shared.annotations:
            raise ValueError(f"{type(self).__name__} cannot mix boxes or masks")
        if shared.label_smoothing not in (None, self.label_smoothing):
            raise ValueError("every MixUp and CutMix of a recipe needs the same label_smoothing")
        smoothing = self.label_smoothing if shared.label_smoothing is None else 0
        shared.label_smoothing = self.label_smoothing
        if shared.fields is None:
            return

        # Labels are soft in every batch, mixed or not.
        name = "label" if self.labels_getter == "default" else self.labels_getter
        if name not in shared.fields:
            raise ValueError(f"{type(self).__name__} needs the field {name!r}; set labels_getter")
        labels = self._soft(np.asarray(shared.fields[name]), smoothing)
        if len(plan):
            mix = self._draw(plan, draws)
            plan.mix(mix)
            labels = labels * mix.weight + np.roll(labels, 1, axis=0) * (1 - mix.weight)
        shared.fields[name] = labels

    def _draw(self, plan: Plan, draws: Draws) -> Mix:
        heights, widths = plan.heights, plan.widths
        if np.ptp(heights) or np.ptp(widths):
            raise ValueError(f"{type(self).__name__} needs images of one size; resize them first")
        rng = np.random.default_rng(draws.bits()[0])
        return self._mix(float(rng.beta(self.alpha, self.alpha)), heights[0], widths[0], rng)

    def _soft(self, labels: NDArray[Any], smoothing: float) -> NDArray[np.float32]:
        classes = self.num_classes
        if labels.ndim == 1 and labels.dtype.kind in "iu" and classes:
            if outside := ((labels < 0) | (labels >= classes)).nonzero()[0].tolist():
                limit = f"{self._named('num_classes')} is {classes}"
                raise BadSamples(
                    {row: f"its label is {labels[row]}, but {limit}" for row in outside}
                )
            soft = np.full((len(labels), classes), smoothing / classes, np.float32)
            soft[np.arange(len(labels)), labels] += 1 - smoothing
            return soft
        if (
            labels.ndim != 2
            or labels.dtype.kind not in "biuf"
            or classes not in (None, labels.shape[1])
        ):
            raise ValueError(
                f"{type(self).__name__} needs class numbers and num_classes, or a row of shares "
                f"for each sample; it has num_classes={classes}, and labels of {labels.dtype} "
                f"with the shape {labels.shape}"
            )
        soft = labels.astype(np.float32, copy=False)
        return soft * (1 - smoothing) + smoothing / labels.shape[1] if smoothing else soft


@dataclass(frozen=True, kw_only=True)
class MixUp(Mixing):
    """Blends images by a weight from Beta(alpha, alpha), drawn once a batch.

    The result depends on the batch size. Labels become float32 rows of `num_classes` shares.
    `labels_getter` names their field, if that is not "label".
    """

    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Mix:
        return Mix(weight)


@dataclass(frozen=True, kw_only=True)
class CutMix(Mixing):
    """Replaces a rectangle, drawn once a batch, and weighs the labels by area. See MixUp."""

    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Mix:
        size = np.array([height, width])
        center, reach = rng.integers(size), (size * math.sqrt(1 - weight) / 2).astype(np.int64)
        start, end = np.maximum(center - reach, 0), np.minimum(center + reach, size)
        (top, left), (bottom, right) = start.tolist(), end.tolist()
        return Mix(float(1 - (end - start).prod() / size.prod()), (top, left, bottom, right))
