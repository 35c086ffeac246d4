"""One output of one batch."""

import ctypes
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import _checks, is_torch
from feedline.compat.rocal._batches import Slots
from feedline.compat.rocal._buffers import fill, is_address
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._devices import Devices
from feedline.compat.rocal._memory import as_numpy

_IMAGE_AXES = {Layout.NHWC: (0, 1), Layout.NCHW: (1, 2)}
_FRAME_AXES = {Layout.NFHWC: (1, 2), Layout.NFCHW: (2, 3)}


class Tensor:
    """A padded batch. Each sample fills the top-left corner of its slot, and the rest is zero.

    It stays valid when the pipeline moves on.
    """

    def __init__(self, output: Slots, layout: Layout, devices: Devices) -> None:
        self._output = output
        self._layout = layout
        self._devices = devices
        # The axes of a sample's height and width, for images and sequences.
        self._axes = {4: _IMAGE_AXES, 5: _FRAME_AXES}.get(len(output.shape), {}).get(layout)

    def dimensions(self) -> list[int]:
        """Returns the shape of the whole batch."""
        return list(self._output.shape)

    def batch_size(self) -> int:
        """Returns the number of slots."""
        return self._output.shape[0]

    def max_shape(self) -> list[int]:
        """Returns [width, height] of a slot; for other arrays than images, its shape."""
        slot = self._output.shape[1:]
        return [slot[axis] for axis in self._axes[::-1]] if self._axes else list(slot)

    def dtype(self) -> str:
        """Returns the type's name, such as "float32"."""
        return self._output.dtype.name

    def layout(self) -> str:
        """Returns the layout's name, such as "NHWC"."""
        return self._layout.name

    def at(self, index: int) -> NDArray[Any]:
        """Returns a copy of one slot, in host memory."""
        return np.array(as_numpy(self._output.values()[index]))

    def roi_dims_size(self) -> int:
        """Returns the number of axes of a ROI. copy_roi gives a start and a size for each."""
        return len(self.max_shape())

    def copy_roi(self, array: Any) -> None:
        """Fills int32 with each sample's x, y, width and height; or its start and its shape."""
        shapes = self._output.shapes
        sizes = shapes[:, self._axes[::-1]] if self._axes else shapes
        fill(array, np.hstack([np.zeros_like(sizes), sizes]).astype(np.int32))

    def copy_data(self, buffer: Any, *where: Any) -> None:
        """Fills an array or an address. `where` is a memory type, or x, y, width and height."""
        values, memory_type = self._output.values(), None
        if len(where) == 4:
            values = values[self._window(*where)]
        elif len(where) == 1:
            (memory_type,) = where
        elif where:
            raise TypeError("copy_data takes a buffer, and a memory type or x, y, width and height")
        elif is_address(buffer) and not isinstance(buffer, ctypes.c_void_p):
            memory_type = self._devices.memory_type
        fill(buffer, values, memory_type, self._devices)

    def _window(self, x: int, y: int, width: int, height: int) -> tuple[slice, ...]:
        if len(self._output.shape) < 3:
            raise ValueError("a window needs samples with at least two axes")
        down, across = self._axes or (0, 1)
        window = [slice(None)] * len(self._output.shape)
        for axis, name, start, length in ((across, "x", x, width), (down, "y", y, height)):
            side = self._output.shape[axis + 1]
            start = _checks.integer(name, start, 0, side - 1)
            length = _checks.integer(f"the length along {name}", length, 1, side - start)
            window[axis + 1] = slice(start, start + length)
        return tuple(window)

    def __dlpack__(self, device_id: int | None = None, **options: Any) -> Any:
        """Exports the batch where it lies, whichever device is named."""
        slots = self._exported()
        if not is_torch(slots):
            return slots.__dlpack__(**options)
        with sys.modules["torch"].cuda.device_of(slots):  # it exports only from the current card
            return slots.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._exported().__dlpack_device__()

    def _exported(self) -> Any:
        """Returns the batch, with pinned memory as a NumPy array, which every library takes."""
        slots = self._output.values()
        return as_numpy(slots) if is_torch(slots) and slots.is_cpu else slots

    def __repr__(self) -> str:
        return f"<Tensor: {self.dtype()}{self.dimensions()}, {self.layout()}>"
