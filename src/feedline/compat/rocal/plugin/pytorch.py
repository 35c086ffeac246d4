"""Iterators that give PyTorch tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline._interface.support import Framework, _checks, join
from feedline.compat.rocal._arguments import flag
from feedline.compat.rocal._constants import DataType
from feedline.compat.rocal._memory import on_host
from feedline.compat.rocal.pipeline import Pipeline
from feedline.compat.rocal.plugin._iterator import Arrays, Classification, Iterator, cut_to_largest

__all__ = [
    "ROCALAudioIterator",
    "ROCALClassificationIterator",
    "ROCALGenericIterator",
    "ROCALNumpyIterator",
]

_torch = _checks.import_extra("torch", "torch")


class ROCALGenericIterator(Iterator):
    """Gives `(outputs, labels)`, or `(outputs, bb_padded, labels_padded)` for detection data.

    At the end of an epoch it raises StopIteration until `reset()` is called.

    Args:
        tensor_layout, tensor_dtype, multiplier, offset, reverse_channels: those that are passed
            convert every output, as rocalToTensor does. A multiplier or an offset makes uint8
            pixels float32, unless a type is given. An output that the graph has normalised is not
            normalised again.
        device: "cpu", or anything else for the GPU `device_id`. Outputs that lie elsewhere are
            copied there.
        display: saves each batch's pictures, with their boxes.
    """

    def _adopter(self) -> Callable[[Any], Any]:
        if str(self.device) != "cpu" and (gpu := self.loader._devices.open(self.device_id)):
            return gpu.adopt
        host = Framework("torch")
        return lambda values: host.adopt(on_host(values))

    def _item(self, outputs: list[Any], rows: int) -> Any:
        pipeline = self.loader
        if pipeline._current.objects is None:
            return super()._item(outputs, rows)
        self.labels = pipeline.get_bounding_box_labels()
        self.bboxes = pipeline.get_bounding_box_cords()
        self.img_size = np.empty(2 * self.batch_size, np.int32)
        pipeline.get_img_sizes(self.img_size)
        boxes = [flat.reshape(-1, 4) for flat in self.bboxes]
        labels = [own[:, None].astype(np.int64) for own in self.labels]
        self.bbox_list = [own.tolist() for own in boxes]
        self.labels_list = [own.tolist() for own in labels]
        self.bb_2d_numpy, self.label_2d_numpy = self.bbox_list[-1], self.labels_list[-1]
        self.bb_padded = _torch.from_numpy(join(boxes, 0)[0][:rows])
        self.labels_padded = _torch.from_numpy(join(labels, 0)[0][:rows])
        return outputs, self.bb_padded, self.labels_padded


class ROCALClassificationIterator(Classification, ROCALGenericIterator):
    """ROCALGenericIterator without a conversion: outputs are as the pipeline made them."""


class ROCALNumpyIterator(Arrays, ROCALGenericIterator):
    """Gives the list of outputs, for `fn.readers.numpy`."""


class ROCALAudioIterator(ROCALGenericIterator):
    """Gives `(outputs, labels, roi)`, with each output cut to the largest sample of its batch.

    `roi` is int32 of shape (batch size, 2): the unpadded shape of each sample of the last output.

    Args:
        tensor_dtype: has no effect, as in rocAL.
        size: if positive, ends the epoch once this many samples have been given.
        auto_reset: starts the next epoch when one ends.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_dtype: DataType = DataType.FLOAT,
        size: int = -1,
        auto_reset: bool = False,
        device: Any = "cpu",
        device_id: int = 0,
    ) -> None:
        super().__init__(pipeline, device=device, device_id=device_id)
        self.tensor_dtype = tensor_dtype
        self.shard_size = _checks.integer("size", size, -1)
        self.auto_reset = self._auto_reset = flag("auto_reset", auto_reset)

    def __len__(self) -> int:
        """Returns the number of samples in an epoch, with the padding, as in rocAL."""
        return super().__len__() * self.batch_size

    def _advance(self) -> bool:
        has_enough = 0 < self.shard_size <= self.loader._supply.taken * self.batch_size
        return not has_enough and super()._advance()

    def _outputs(self, arrays: list[Any]) -> list[Any]:
        cut = [
            cut_to_largest(array, output) if output.shapes.max(axis=0).all() else array
            for array, output in zip(arrays, self.loader._current.outputs, strict=True)
        ]
        return [tensor.contiguous() for tensor in super()._outputs(cut)]

    def _item(self, outputs: list[Any], rows: int) -> Any:
        _, labels = Iterator._item(self, outputs, rows)
        shapes = self.loader._current.outputs[-1].shapes[:rows, -2:]
        roi = np.ones((rows, 2), np.int32)
        roi[:, : shapes.shape[1]] = shapes
        return outputs, labels, _torch.from_numpy(roi)
