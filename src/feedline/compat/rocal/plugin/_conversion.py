"""The conversion that an iterator's arguments ask for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from feedline import to_tensor
from feedline._interface.support import is_torch
from feedline.compat.rocal._arguments import LAYOUT_NAMES
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._graph import Node
from feedline.compat.rocal._memory import dtype_of, empty_beside


@dataclass(frozen=True)
class Conversion:
    """A change of layout, type and scale. None leaves a property as the pipeline made it."""

    layout: Layout | None = None
    dtype: np.dtype[Any] | None = None
    multiplier: tuple[float, ...] | None = None
    offset: tuple[float, ...] | None = None
    reverse: bool = False

    def for_output(self, node: Node, kept: tuple[Sequence[float], Sequence[float]]) -> Self:
        """Returns the conversion for one output: without factors, if that is normalised already.

        rocAL never applies an iterator's factors, so scripts repeat them there at no cost. `kept`
        are the factors that the script gave to Pipeline.
        """
        applied = node.normalizations()
        if not applied or self._has_factors(([1], [0]), node.channels):
            return self
        if not any(self._has_factors(factors, node.channels) for factors in (*applied, kept)):
            raise ValueError(
                f"{node!r} has been normalised, and the iterator's multiplier and offset are other "
                "factors, which rocAL would ignore; pass multiplier=None, offset=None for its "
                "result, or fold them into the operator's mean and std"
            )
        return replace(self, multiplier=None, offset=None)

    def _has_factors(self, factors: tuple[Any, Any], channels: int) -> bool:
        """Compares factors, to the few digits with which scripts spell them."""
        return all(
            own is None or np.allclose(own[:channels], other[:channels], rtol=0.01, atol=1e-6)
            for own, other in zip((self.multiplier, self.offset), factors, strict=True)
        )

    def apply(self, images: Any, layout: Layout) -> Any:
        """Converts a batch of images or of sequences, within the same kind of memory."""
        if images.ndim == 5:
            frames = self.apply(images.reshape(-1, *images.shape[2:]), layout)
            return frames.reshape(*images.shape[:2], *frames.shape[1:])
        wanted, given = layout if self.layout is None else self.layout, dtype_of(images)
        planes = _as_planes(images, layout)
        count, channels, *size = planes.shape
        scale = np.array(self.multiplier or [1] * 3, np.float32)[:channels]
        bias = np.array(self.offset or [0] * 3, np.float32)[:channels]
        scales = bool(np.any(scale != 1) or np.any(bias))
        dtype = self.dtype
        if dtype is None:
            has_factors = self.multiplier is not None or self.offset is not None
            dtype = np.dtype("f4") if has_factors and given == np.uint8 else given
        if (wanted, dtype) == (layout, given) and not scales and not self.reverse:
            return images
        shape = (count, channels, *size) if wanted == Layout.NCHW else (count, *size, channels)
        out = empty_beside(images, shape, dtype)
        if given == np.uint8 and not (scales and dtype == np.uint8):
            return to_tensor(
                images,
                out,
                layout=LAYOUT_NAMES[wanted],
                multiplier=scale,
                offset=bias,
                reverse_channels=self.reverse,
                input_layout=LAYOUT_NAMES[layout],
            )
        # The store kernel neither reads floats nor rounds them.
        for channel in range(channels):
            plane = planes[:, -1 - channel if self.reverse else channel]
            plane = plane.float() if is_torch(plane) else plane.astype(np.float32)
            plane = plane * float(scale[channel]) + float(bias[channel])
            plane = plane.round().clip(0, 255) if dtype == np.uint8 else plane
            _as_planes(out, wanted)[:, channel] = plane
        return out


def _as_planes(images: Any, layout: Layout) -> Any:
    return images if layout == Layout.NCHW else images.swapaxes(2, 3).swapaxes(1, 2)
