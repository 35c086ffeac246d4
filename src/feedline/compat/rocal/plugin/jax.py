"""Iterators that give JAX arrays, from one pipeline or from one for each device."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import _checks
from feedline.compat.rocal._constants import LastBatch
from feedline.compat.rocal.pipeline import Pipeline
from feedline.compat.rocal.plugin._iterator import Iterator

__all__ = ["ROCALJaxIterator", "ROCALPeekableIterator"]

_jax = _checks.import_extra("jax", "jax")


class _Part(Iterator):
    """Gives one pipeline's share of a step, as a list of NumPy arrays."""

    def _item(self, outputs: list[Any], rows: int) -> list[NDArray[Any]]:
        if self.loader._reader != "labelReader":
            return outputs
        return [*outputs, super()._item(outputs, rows)[1].astype(np.int32)]


class ROCALJaxIterator:
    """Gives a list of the outputs. For `readers.file` and `readers.cifar10`, the labels follow.

    One pipeline's arrays lie on its device. Those of several pipelines are stacked along a new
    first axis, as `jax.pmap` takes them.

    Args:
        pipelines: one pipeline, or a list with one for each local device.
        sharding: a `jax.sharding.Sharding`. The pipelines' batches are then joined into one global
            batch that is laid out accordingly.
    """

    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], sharding: Any = None) -> None:
        self.pipelines = list(pipelines) if isinstance(pipelines, Sequence) else [pipelines]
        self._parts = list(map(_Part, self.pipelines))
        if len({(part.batch_size, part.iterator_length) for part in self._parts}) != 1:
            raise ValueError("pipelines must be one or more with the same batch size and length")
        if any(part.last_batch_policy == LastBatch.LAST_BATCH_PARTIAL for part in self._parts):
            raise ValueError(
                "JAX needs batches of one size; use LAST_BATCH_FILL or LAST_BATCH_DROP"
            )
        if sharding is not None and not isinstance(sharding, _jax.sharding.Sharding):
            raise TypeError(f"sharding must be a jax.sharding.Sharding, not {sharding!r}")
        self.sharding = sharding
        self.num_devices, self.batch_size = len(self._parts), self._parts[0].batch_size
        self.iterator_length = self._parts[0].iterator_length // self.batch_size
        self._devices = list(map(_device_of, self.pipelines))
        if sharding is None and len(set(self._devices)) not in (1, self.num_devices):
            raise ValueError("the pipelines must have a device each, or all have the same")

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        """Returns the number of batches in an epoch."""
        return len(self._parts[0])

    def __next__(self) -> list[Any]:
        # All pipelines move on even if one fails, so that they stay in step.
        shares, errors = [], []
        for part in self._parts:
            try:
                shares.append(next(part))
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return [self._placed(arrays) for arrays in zip(*shares, strict=True)]

    def next(self) -> list[Any]:
        """Returns the next batch, as next(iterator) does."""
        return self.__next__()

    def reset(self) -> None:
        """Starts the next epoch. It does nothing if no batch of this one has been taken."""
        for part in self._parts:
            part.reset()

    def _placed(self, arrays: Sequence[NDArray[Any]]) -> Any:
        if self.sharding is not None:
            return _jax.make_array_from_process_local_data(self.sharding, np.concatenate(arrays))
        if len(set(self._devices)) == 1:
            batch = arrays[0] if len(arrays) == 1 else np.stack(arrays)
            return _jax.device_put(batch, self._devices[0])
        mesh = _jax.sharding.Mesh(self._devices, ("pipeline",))
        by_pipeline = _jax.sharding.NamedSharding(mesh, _jax.sharding.PartitionSpec("pipeline"))
        return _jax.device_put(np.stack(arrays), by_pipeline)


class ROCALPeekableIterator(ROCALJaxIterator):
    """A ROCALJaxIterator that can show its next batch, as CLU's PeekableDatasetIterator does.

    Iterating over it again starts the next epoch, unless a batch has been peeked at.
    """

    def __init__(self, pipelines: Pipeline | Sequence[Pipeline], sharding: Any = None) -> None:
        super().__init__(pipelines, sharding)
        self._lock = threading.RLock()
        self._peeked: list[Any] | None = None
        self._specs: list[Any] | None = None
        self._thread = ThreadPoolExecutor(1, "feedline-peek")

    def __iter__(self) -> Self:
        with self._lock:
            if self._peeked is None:
                self.reset()
        return self

    def __next__(self) -> list[Any]:
        with self._lock:
            batch, self._peeked = self.peek(), None
        return batch

    def peek(self) -> list[Any]:
        """Returns the next batch without taking it."""
        with self._lock:
            if self._peeked is None:
                self._peeked = super().__next__()
                self._specs = [_jax.ShapeDtypeStruct(a.shape, a.dtype) for a in self._peeked]
            return self._peeked

    def peek_async(self) -> Future[list[Any]]:
        """Returns a future for the result of `peek`."""
        return self._thread.submit(self.peek)

    @property
    def element_spec(self) -> list[Any]:
        """The shape and the type of each array of a batch."""
        if self._specs is None:
            self.peek()
        assert self._specs is not None
        return self._specs

    def reset(self) -> None:
        """Starts the next epoch, and forgets a batch that has been peeked at."""
        with self._lock:
            self._peeked = None
            super().reset()


def _device_of(pipeline: Pipeline) -> Any:
    """Returns the JAX device of a pipeline's `device_id`. CPU pipelines may share the first."""
    devices = _jax.local_devices(backend="cpu" if pipeline._rocal_cpu else None)
    if pipeline._device_id >= len(devices) and devices[0].platform == "cpu":
        return devices[0]
    return devices[_checks.integer("device_id", pipeline._device_id, 0, len(devices) - 1)]
