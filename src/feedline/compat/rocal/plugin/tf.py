"""Iterators that give TensorFlow tensors, with labels and boxes as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import _checks, join
from feedline.compat.rocal._constants import DataType, Layout
from feedline.compat.rocal._memory import as_numpy
from feedline.compat.rocal.pipeline import Pipeline
from feedline.compat.rocal.plugin._iterator import Classification, Iterator

__all__ = [
    "ROCALGenericImageIterator",
    "ROCALGenericIteratorDetection",
    "ROCALIterator",
    "ROCAL_iterator",
]

# rocAL pads every image's boxes to this number, so that the shapes are the same in every batch.
_BOX_ROWS = 100


class ROCALGenericIteratorDetection(Iterator):
    """Gives `(outputs, labels)`, or `(outputs, boxes, labels, counts)` for detection data.

    Boxes have the shape (batch size, 100, 4), and their labels (batch size, 100, 1). A batch in
    which an image has more boxes is longer.

    Args:
        tensor_layout, reverse_channels, multiplier, offset, tensor_dtype: those that are passed
            convert every output, as in PyTorch's ROCALGenericIterator.
        device, device_id: have no effect. TensorFlow moves a tensor to where it is used.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_layout: Layout | None = None,
        reverse_channels: bool = False,
        multiplier: Sequence[float] | None = None,
        offset: Sequence[float] | None = None,
        tensor_dtype: DataType | None = None,
        device: Any = None,
        device_id: int = 0,
        **options: Any,
    ) -> None:
        conversion = tensor_layout, reverse_channels, multiplier, offset, tensor_dtype
        super().__init__(pipeline, *conversion, device, device_id, **options)
        self.bs = self.batch_size

    def __len__(self) -> int:
        """Returns the number of samples in an epoch, with the padding, as in rocAL."""
        return super().__len__() * self.batch_size

    def _outputs(self, arrays: list[Any]) -> list[Any]:
        tensorflow = _checks.import_extra("tensorflow", "tensorflow")
        return [tensorflow.convert_to_tensor(as_numpy(array)) for array in arrays]

    def _item(self, outputs: list[Any], rows: int) -> Any:
        pipeline = self.loader
        if pipeline._current.objects is None:
            _, labels = super()._item(outputs, rows)
            return outputs, labels.astype(np.int32) if isinstance(labels, np.ndarray) else labels
        self.labels = pipeline.get_bounding_box_labels()
        self.bboxes = pipeline.get_bounding_box_cords()
        boxes = _padded([flat.reshape(-1, 4).astype(np.float64) for flat in self.bboxes])[:rows]
        labels = _padded([own[:, None].astype(np.int64) for own in self.labels])[:rows]
        return outputs, boxes, labels, np.array([len(own) for own in self.labels[:rows]], np.int64)


class ROCALIterator(Classification, ROCALGenericIteratorDetection):
    """ROCALGenericIteratorDetection without a conversion: outputs are as the pipeline made them."""

    def __init__(
        self,
        pipelines: Pipeline,
        size: Any = 0,
        auto_reset: bool = False,
        fill_last_batch: bool = True,
        dynamic_shape: bool = False,
        last_batch_padded: bool = False,
        device: Any = "cpu",
        device_id: int = 0,
    ) -> None:
        super().__init__(pipelines, auto_reset=auto_reset, device=device, device_id=device_id)


class ROCALGenericImageIterator(Iterator):
    """Gives only the list of outputs, as NumPy arrays."""

    def _item(self, outputs: list[Any], rows: int) -> Any:
        return outputs


class ROCAL_iterator(Classification, ROCALGenericImageIterator):
    """ROCALGenericImageIterator with the arguments of ROCALIterator."""


def _padded(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    """Stacks arrays of (objects, width), with zeros up to at least _BOX_ROWS objects."""
    longest = np.zeros((_BOX_ROWS, *arrays[0].shape[1:]), arrays[0].dtype)
    padded: NDArray[Any] = join([*arrays, longest], 0)[0][:-1]
    return padded
