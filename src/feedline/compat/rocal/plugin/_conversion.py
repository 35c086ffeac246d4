"""The conversion that an iterator's arguments ask for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._backends.to_tensor import to_tensor
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._transfer import LAYOUT_NAMES


@dataclass(frozen=True)
class Conversion:
    """None leaves a thing as the pipeline made it."""

    layout: Layout | None = None
    dtype: np.dtype[Any] | None = None
    multiplier: tuple[float, ...] | None = None
    offset: tuple[float, ...] | None = None
    reverse: bool = False

    def apply(self, images: NDArray[Any], layout: Layout) -> NDArray[Any]:
        wanted = layout if self.layout is None else self.layout
        channels = images.shape[1 if layout == Layout.NCHW else 3]
        scale = np.array(self.multiplier or [1], np.float32)[:channels]
        bias = np.array(self.offset or [0], np.float32)[:channels]
        scales = bool(np.any(scale != 1) or np.any(bias))
        dtype = self.dtype
        if dtype is None:
            has_factors = self.multiplier is not None or self.offset is not None
            dtype = np.dtype("f4") if has_factors and images.dtype == np.uint8 else images.dtype
        if (wanted, dtype) == (layout, images.dtype) and not scales and not self.reverse:
            return images
        if images.dtype == np.uint8 and not (scales and dtype == np.uint8):
            converted: NDArray[Any] = to_tensor(
                images,
                layout=LAYOUT_NAMES[wanted],
                dtype=dtype,
                multiplier=scale,
                offset=bias,
                reverse_channels=self.reverse,
                input_layout=LAYOUT_NAMES[layout],
            )
            return converted
        # The store kernel neither reads floats nor rounds them.
        values = images.transpose(0, 2, 3, 1) if layout == Layout.NCHW else images
        values = values[..., :: -1 if self.reverse else 1] * scale + bias
        values = np.rint(values).clip(0, 255) if dtype == np.uint8 else values
        values = values.transpose(0, 3, 1, 2) if wanted == Layout.NCHW else values
        return np.ascontiguousarray(values, dtype)
