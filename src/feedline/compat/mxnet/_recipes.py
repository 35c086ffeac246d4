"""The transforms that the image iterators hand to the loader.

They take their random numbers from each sample's key, so that these depend on the seed, the pass
and the record alone, whatever the order and the partition.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline._interface.engine import DataType, derive_each
from feedline.compat.mxnet._colours import Colours
from feedline.compat.mxnet._detection import Detection
from feedline.compat.mxnet._geometry import Geometry
from feedline.compat.mxnet._objects import Objects
from feedline.transforms import BatchRNG, Plan, Transform

# The columns before the label: channels, height, width and the label's length.
_SIZE_COLUMNS = 4
# Mirror uses a sample's own random stream, and the augmenters the branches below this one.
_NORMALIZE_BRANCH = 1 << 32


@dataclass(frozen=True)
class Keyed(Transform):
    """Adds the fields "position", in the endless order, and "random_key"."""

    acts_on = "fields"

    seed: int
    part: range

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        passes, records = plan.positions // len(self.part), plan.indices + self.part.start
        keys = derive_each(derive_each(self.seed, passes), records)
        plan.fields |= {"position": plan.positions, "random_key": keys}


class _RecordTransform(Transform):
    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if len(plan):
            self._edit_records(plan, plan.fields, BatchRNG(plan.fields["random_key"]))

    @abstractmethod
    def _edit_records(self, plan: Plan, fields: dict[str, Any], rng: BatchRNG) -> None: ...


@dataclass(frozen=True)
class Augment(_RecordTransform):
    """Applies the default augmenter `times` times."""

    geometry: Geometry
    colours: Colours
    times: int

    def _edit_records(self, plan: Plan, fields: dict[str, Any], rng: BatchRNG) -> None:
        for turn in range(self.times):
            self.geometry.edit(plan, rng.branch(2 * turn))
            self.colours.edit(plan, rng.branch(2 * turn + 1))
        if not self.times:
            _require_size(plan, self.geometry.data_shape, exact=True)


@dataclass(frozen=True)
class AugmentObjects(_RecordTransform):
    """Applies the detection augmenter, and pads the field "label" to a batch's rows."""

    detection: Detection
    times: int
    label_width: int
    label_padding: float

    def _edit_records(self, plan: Plan, fields: dict[str, Any], rng: BatchRNG) -> None:
        objects = Objects(fields["label"], fields["label_length"])
        for turn in range(self.times):
            self.detection.edit(plan, objects, rng.branch(turn))
        channels, height, width = self.detection.data_shape
        _require_size(plan, self.detection.data_shape, exact=False)

        rows = np.full(
            (len(plan), _SIZE_COLUMNS + self.label_width), self.label_padding, np.float32
        )
        rows[:, 0], rows[:, 1], rows[:, 2] = channels, plan.heights, plan.widths
        rows[:, 3] = objects.write(rows[:, _SIZE_COLUMNS:])
        fields["label"] = rows

        right, below = width - plan.widths, height - plan.heights
        if (small := right + below > 0).any():
            plan.where(small).pad((0, 0, right[small], below[small]))


@dataclass(frozen=True)
class Mirror(_RecordTransform):
    """Flips at random, and sets the field "mirrored", since a mean image must be flipped too."""

    probability: float

    def _edit_records(self, plan: Plan, fields: dict[str, Any], rng: BatchRNG) -> None:
        fields["mirrored"] = mirrored = rng.chance(self.probability)
        plan.flip_horizontally(mirrored)


@dataclass(frozen=True)
class Normalize(_RecordTransform):
    """Computes `((x - mean) * contrast + illumination) * gain` for each channel.

    The field "gain" gets the factors of x, with which a mean image must be multiplied.
    """

    means: Sequence[float]
    gains: Sequence[float]
    max_contrast: float = 0
    max_illumination: float = 0

    def _edit_records(self, plan: Plan, fields: dict[str, Any], rng: BatchRNG) -> None:
        means, gains = (
            np.array(values)[: plan.channels, None] for values in (self.means, self.gains)
        )
        contrast, illumination = np.ones(len(plan)), np.zeros(len(plan))
        if self.max_contrast or self.max_illumination:
            rng = rng.branch(_NORMALIZE_BRANCH)
            contrast += rng.uniform(-1, 1) * self.max_contrast
            illumination += rng.uniform(-1, 1) * self.max_illumination
        factors = contrast * gains
        plan.rescale(list(factors), list(illumination * gains - means * factors))
        plan.dtype = DataType.FLOAT32
        fields["gain"] = factors.T.astype(np.float32)


def _require_size(plan: Plan, shape: Sequence[int], exact: bool) -> None:
    heights, widths = plan.heights, plan.widths
    differs = np.not_equal if exact else np.greater
    plan.refuse(
        differs(heights, shape[1]) | differs(widths, shape[2]),
        lambda row: (
            f"it is {heights[row]} high and {widths[row]} wide, but data_shape is "
            f"{tuple(shape)}, and an empty aug_seq neither crops nor resizes"
        ),
    )
