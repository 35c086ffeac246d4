"""Transforms that mix each image of a batch with the one before it, and their labels alike."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._errors import BadSamples
from feedline._plan.layer import Role
from feedline._plan.ops import Blend
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Transform


@dataclass(frozen=True, kw_only=True)
class Mixing(Transform):
    """The base class of MixUp and CutMix, which mixes the labels."""

    acts_on = "fields"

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
    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Blend: ...

    @property
    def _whole_batch(self) -> bool:
        return True

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        own = type(self).__name__
        if plan._tables or any(layer.role != Role.IMAGE for layer in plan._layers):
            raise ValueError(
                f"{own} cannot mix boxes or masks or rasters; MixUpObjects, Mosaic and CopyPaste do"
            )
        earlier = plan._notes.get("label smoothing")
        if earlier not in (None, self.label_smoothing):
            raise ValueError("every MixUp and CutMix of a recipe needs the same label_smoothing")
        plan._notes["label smoothing"] = self.label_smoothing
        name = "label" if self.labels_getter == "default" else self.labels_getter
        arrays = [field for field in plan._chosen or () if field in plan.fields and field != name]
        if not plan._layers and not (arrays and isinstance(self, MixUp)):
            raise MissingField(f"{own} needs an image; T.On lets MixUp blend other arrays")
        if plan._is_check:
            return
        if name not in plan.fields:
            raise MissingField(f"{own} needs the field {name!r}; set labels_getter")

        # Labels are soft in every batch, mixed or not.
        smoothing = self.label_smoothing if earlier is None else 0
        plan.fields[name] = self._soft(np.asarray(plan.fields[name]), smoothing)
        if len(plan):
            blend = self._draw(plan, rng)
            plan._blend(blend)
            for field in (name, *arrays):
                values = plan.fields[field]
                others = np.roll(values, 1, axis=0)
                plan.fields[field] = values * blend.weight + others * (1 - blend.weight)

    def _draw(self, plan: Plan, rng: BatchRNG) -> Blend:
        heights, widths = (plan.heights, plan.widths) if plan._layers else np.ones((2, 1), int)
        if np.ptp(heights) or np.ptp(widths):
            raise ValueError(f"{type(self).__name__} needs images of one size; resize them first")
        generator = np.random.default_rng(rng.bits()[0])
        return self._mix(
            float(generator.beta(self.alpha, self.alpha)), heights[0], widths[0], generator
        )

    def _soft(self, labels: NDArray[Any], smoothing: float) -> NDArray[np.float32]:
        """Turns labels into float32 rows with a share for each class."""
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
    """Blends each image of a batch with the one before it, and their labels alike.

    The weight is chosen once for a batch, so the result depends on the batch size. Labels become
    float32 rows with a share for each class.

    Args:
        alpha: the weight comes from Beta(alpha, alpha).
        num_classes: the number of classes. It is needed if labels are class numbers.
        label_smoothing: the share of each label that is spread evenly over all classes.
        labels_getter: the name of the labels' field, if that is not "label".
    """

    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Blend:
        return Blend(weight)


@dataclass(frozen=True, kw_only=True)
class CutMix(Mixing):
    """Pastes a rectangle from the previous image of the batch, and mixes the labels by area.

    The rectangle is chosen once for a batch, so the result depends on the batch size. Labels become
    float32 rows with a share for each class.

    Args:
        alpha: the share of the area that is kept comes from Beta(alpha, alpha).
        num_classes: the number of classes. It is needed if labels are class numbers.
        label_smoothing: the share of each label that is spread evenly over all classes.
        labels_getter: the name of the labels' field, if that is not "label".
    """

    def _mix(self, weight: float, height: int, width: int, rng: np.random.Generator) -> Blend:
        size = np.array([height, width])
        center, reach = rng.integers(size), (size * math.sqrt(1 - weight) / 2).astype(np.int64)
        start, end = np.maximum(center - reach, 0), np.minimum(center + reach, size)
        (top, left), (bottom, right) = start.tolist(), end.tolist()
        return Blend(float(1 - (end - start).prod() / size.prod()), (top, left, bottom, right))
