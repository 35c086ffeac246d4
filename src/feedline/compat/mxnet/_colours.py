"""The steps of MXNet's augmenters that change colours."""

import numpy as np

from feedline._interface.engine import Enhancement, HueSpace
from feedline._interface.support import Floats
from feedline.compat.mxnet._arguments import options
from feedline.transforms import BatchRNG, Plan

# The principal components of ImageNet's colours. The eigenvectors are the columns.
EIGENVALUES = np.array([55.46, 4.794, 1.148])
EIGENVECTORS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
)
_COMPONENTS = EIGENVECTORS * EIGENVALUES
LUMA = np.array([[0.299], [0.587], [0.114]])


@options
class ColourOptions:
    """ImageRecordIter's arguments that change colours."""

    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0.0


class Colours(ColourOptions):
    """Plans the colour jitter, the HLS shift and the PCA noise."""

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        self._jitter(plan, rng.branch(0))
        if any(limits := (self.random_h, self.random_s, self.random_l)):
            shares = [(rng.uniform() + 4 * rng.uniform()) / 5 for _ in limits]
            hue, saturation, lightness = np.trunc(np.array([limits]).T * (2 * np.array(shares) - 1))
            shift_hls(plan, hue, saturation, lightness)
        if self.pca_noise > 0:
            noise = np.array([rng.normal() for _ in range(3)]) * self.pca_noise
            # Not a matrix product, whose rounding may depend on the size of the batch.
            offsets = (_COMPONENTS[:, :, None] * noise).sum(axis=1)
            _add(plan, offsets if plan.channels > 1 else (LUMA * offsets).sum(axis=0)[None])

    def _jitter(self, plan: Plan, rng: BatchRNG) -> None:
        limits = {
            Enhancement.BRIGHTNESS: self.brightness,
            Enhancement.CONTRAST: self.contrast,
            Enhancement.SATURATION: self.saturation if plan.channels > 1 else 0,
        }
        if qualities := [quality for quality, limit in limits.items() if limit > 0]:
            spreads = np.array([limits[quality] for quality in qualities])
            for turn in rng.permutation(len(qualities)):
                factor = 1 + rng.uniform(-1, 1) * spreads[turn]
                plan.enhance(np.array(qualities)[turn], factor, truncates=False)


def shift_hls(plan: Plan, hue: Floats, saturation: Floats, lightness: Floats) -> None:
    """Adds to hue, saturation and lightness. A grey image has only its lightness."""
    if plan.channels > 1:
        plan.shift_hue(HueSpace.BYTE_HLS, hue, saturation, lightness)
    else:
        _add(plan, lightness[None])


def _add(plan: Plan, offsets: Floats) -> None:
    """Adds an offset to each colour, or one to all, and truncates the sums."""
    rows = zip(np.eye(3), np.broadcast_to(offsets, (3, len(plan))), strict=True)
    plan.color_matrix([[*weights, offset] for weights, offset in rows])
