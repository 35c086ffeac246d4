"""The base classes of the iterators of all plugins."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import _checks
from feedline.compat.rocal._arguments import flag, parse_dtype, parse_layout, three_values
from feedline.compat.rocal._batches import Slots
from feedline.compat.rocal._constants import DataType, LastBatch, Layout, Status
from feedline.compat.rocal._data.external import Feed
from feedline.compat.rocal._memory import as_numpy
from feedline.compat.rocal.pipeline import Pipeline
from feedline.compat.rocal.plugin import _display
from feedline.compat.rocal.plugin._conversion import Conversion


class Iterator:
    """Iterates over one epoch of a pipeline. Every batch is in new tensors."""

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_layout: Layout | None = None,
        reverse_channels: bool = False,
        multiplier: Sequence[float] | None = None,
        offset: Sequence[float] | None = None,
        tensor_dtype: DataType | None = None,
        device: Any = "cpu",
        device_id: int = 0,
        display: bool = False,
    ) -> None:
        if isinstance(pipeline, list | tuple) and len(pipeline) == 1:
            (pipeline,) = pipeline
        if not isinstance(pipeline, Pipeline):
            raise TypeError(f"an iterator takes one Pipeline, not {pipeline!r}")
        has_frames = any(node.frames for node in pipeline._graph.outputs)
        self._conversion = Conversion(
            None
            if tensor_layout is None
            else parse_layout("tensor_layout", tensor_layout, has_frames),
            None if tensor_dtype is None else parse_dtype("tensor_dtype", tensor_dtype),
            None if multiplier is None else three_values("multiplier", multiplier),
            None if offset is None else three_values("offset", offset),
            flag("reverse_channels", reverse_channels),
        )
        kept = pipeline._multiplier, pipeline._offset
        self._conversions = [
            self._conversion.for_output(node, kept) if node.channels else None
            for node in pipeline._graph.outputs
        ]
        self.loader = pipeline.build()
        self.tensor_format = Layout.NCHW if tensor_layout is None else tensor_layout
        self.tensor_dtype = DataType.FLOAT if tensor_dtype is None else tensor_dtype
        self.multiplier = [1.0, 1.0, 1.0] if multiplier is None else multiplier
        self.offset = [0.0, 0.0, 0.0] if offset is None else offset
        self.reverse_channels = reverse_channels
        self.device, self.device_id = device, _checks.integer("device_id", device_id, 0)
        self.display = flag("display", display)
        self._auto_reset = False

        self.batch_size = pipeline._batch_size
        self.output_memory_type = pipeline._output_memory_type
        self.last_batch_policy = pipeline._last_batch_policy
        self.labels_size = self.batch_size * (pipeline._num_classes or 1)
        self.iterator_length = pipeline.get_remaining_images()
        self._feed = supply if isinstance(supply := pipeline._supply, Feed) else None
        self.num_batches = self._feed.steps if self._feed else None
        # Whether an external source's last batch has been fed, and how many it has given.
        self.eos, self.index = False, 0
        self.last_batch_size: int | None = None
        self.output_list: list[Any] | None = None
        self.labels_tensor: Any = None
        self._adopt = self._adopter()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        """Returns the number of batches in an epoch."""
        if (steps := self.loader._supply.steps) is None:
            raise TypeError("an external source without `n` has no length")
        return steps

    def __bool__(self) -> bool:
        return True

    def reset(self) -> None:
        """Starts the next epoch. It does nothing if no batch of this one has been taken."""
        self.loader.rocal_reset_loaders()
        self.eos, self.index = False, 0

    def next(self) -> Any:
        """Returns the next batch, as next(iterator) does."""
        return self.__next__()

    def __next__(self) -> Any:
        pipeline = self.loader
        if not self._advance():
            if self._auto_reset:
                self.reset()
            raise StopIteration
        if self._feed:
            self.eos, self.index = self._feed.eos, self._feed.taken
        result, rows = pipeline._current, self.batch_size
        if self.last_batch_policy == LastBatch.LAST_BATCH_PARTIAL and result.real < rows:
            self.last_batch_size = rows = result.real
        self.output_tensor_list = pipeline.get_output_tensors()
        arrays = [
            conversion.apply(output.values(), node.layout) if conversion else output.values()
            for output, node, conversion in zip(
                result.outputs, pipeline._graph.outputs, self._conversions, strict=True
            )
        ]
        self.output_list = self._outputs([array[:rows] for array in arrays])
        if self.display:
            self._save(as_numpy(arrays[0][:rows]))
        return self._item(self.output_list, rows)

    def _advance(self) -> bool:
        """Moves to the next batch, and returns whether there is one."""
        return self.loader.rocal_run() == Status.OK

    def _adopter(self) -> Callable[[Any], Any]:
        """Returns the function that hands arrays to the script's framework and device."""
        return as_numpy

    def _outputs(self, arrays: list[Any]) -> list[Any]:
        return list(map(self._adopt, arrays))

    def _item(self, outputs: list[Any], rows: int) -> Any:
        """Returns what one step gives: the outputs, with the labels of their first `rows`."""
        pipeline = self.loader
        if pipeline._current.inputs.components is not None:
            return outputs, [component[:rows] for component in pipeline.get_ascii_datas()]
        if pipeline._current.inputs.labels is None:
            return outputs, None
        self.labels: Any = pipeline.get_image_labels()
        if pipeline._one_hot_encoding:
            self.labels_tensor = self._adopt(pipeline._one_hot()[None, :rows])
        else:
            self.labels_tensor = self._adopt(self.labels[:rows].astype(np.int64))
        return outputs, self.labels_tensor

    def _save(self, images: NDArray[Any]) -> None:
        node, result = self.loader._graph.outputs[0], self.loader._current
        if not node.channels:
            raise TypeError(f"display=True needs images as the first output, not {node!r}")
        layout = node.layout if self._conversion.layout is None else self._conversion.layout
        boxes = None if result.objects is None else result.boxes(as_fractions=False)
        _display.save(images[:, 0] if node.frames else images, layout == Layout.NCHW, boxes)


class Classification(Iterator):
    """An iterator that leaves the pipeline's outputs as they are.

    The decoder decides the last batch, so `size`, `fill_last_batch`, `dynamic_shape` and
    `last_batch_padded` have no effect, as in rocAL.
    """

    def __init__(
        self,
        pipelines: Pipeline,
        size: Any = 0,
        auto_reset: bool = False,
        fill_last_batch: bool = True,
        dynamic_shape: bool = False,
        last_batch_padded: bool = False,
        display: bool = False,
        device: Any = "cpu",
        device_id: int = 0,
    ) -> None:
        super().__init__(pipelines, device=device, device_id=device_id, display=display)
        self._auto_reset = flag("auto_reset", auto_reset)
        pipeline = self.loader
        self.tensor_format, self.tensor_dtype = pipeline._tensor_layout, pipeline._tensor_dtype
        self.multiplier, self.offset = pipeline._multiplier, pipeline._offset


class Arrays(Iterator):
    """Gives only the list of outputs, in their own type: `tensor_dtype` is merely kept.

    With `return_max_roi`, each is cut to the largest sample of its batch.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        tensor_dtype: DataType = DataType.FLOAT,
        device: Any = "cpu",
        device_id: int = 0,
        return_max_roi: bool = False,
    ) -> None:
        super().__init__(pipeline, device=device, device_id=device_id)
        self.tensor_dtype = tensor_dtype
        self.return_max_roi = flag("return_max_roi", return_max_roi)

    def _item(self, outputs: list[Any], rows: int) -> Any:
        if not self.return_max_roi:
            return outputs
        return list(map(cut_to_largest, outputs, self.loader._current.outputs))


def cut_to_largest(batch: Any, output: Slots) -> Any:
    """Returns a view without the padding that all samples have."""
    return batch[:, *map(slice, output.shapes.max(axis=0).tolist())]
