"""Iterators that give NumPy arrays, whichever device is named."""

from collections.abc import Sequence
from typing import Any

from feedline.compat.rocal._constants import DataType, Layout
from feedline.compat.rocal.pipeline import Pipeline
from feedline.compat.rocal.plugin._iterator import Arrays, Classification, Iterator

__all__ = ["ROCALClassificationIterator", "ROCALGenericIterator", "ROCALNumpyIterator"]


class ROCALGenericIterator(Iterator):
    """Gives `(outputs, labels)`, as PyTorch's does. For detection data the labels are None."""

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_layout: Layout | None = None,
        reverse_channels: bool = False,
        multiplier: Sequence[float] | None = None,
        offset: Sequence[float] | None = None,
        tensor_dtype: DataType | None = None,
        display: bool = False,
        device: Any = "cpu",
        device_id: int = 0,
    ) -> None:
        conversion = tensor_layout, reverse_channels, multiplier, offset, tensor_dtype
        super().__init__(pipeline, *conversion, device, device_id, display)


class ROCALClassificationIterator(Classification, ROCALGenericIterator):
    """Gives `(outputs, labels)`, and leaves the outputs as the pipeline made them."""


class ROCALNumpyIterator(Arrays):
    """Gives the list of outputs, for `fn.readers.numpy`."""
