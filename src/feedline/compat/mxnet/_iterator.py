"""The base of the iterators over files, which cuts MXNet's epochs from an endless loader."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from feedline import Batch, DataError, Loader
from feedline._interface.engine import Step
from feedline._interface.support import Ints, _checks
from feedline.compat.mxnet._arguments import options
from feedline.compat.mxnet._failures import MXNetDataError
from feedline.compat.mxnet._part import Part
from feedline.compat.mxnet._protocol import DataBatch, DataDesc, DataIter
from feedline.compat.mxnet.base import MXNetError

MOST_AHEAD = 16


class Rows(NamedTuple):
    """The arrays of one batch."""

    data: Any
    label: Any
    index: Any
    # If samples were skipped: where in the endless order the others stand.
    good_positions: Ints | None = None


@options
class PartOptions:
    """The arguments that choose one worker's part of the data."""

    num_parts: int = 1
    part_index: int = 0

    def _check_part(self) -> None:
        _checks.integer("num_parts", self.num_parts, 1)
        _checks.integer("part_index", self.part_index, 0, self.num_parts - 1)

    def _part(self, start: int, stop: int, count: int, least: int = 1) -> range:
        part = range(min(start, count), min(stop, count))
        if len(part) < least:
            raise ValueError(
                f"part_index={self.part_index} of num_parts={self.num_parts} has {len(part)} of "
                f"the {count:,} samples, and needs {least}"
            )
        return part


@options
class LoaderIter(DataIter, ABC):
    """The arguments and behaviour that the iterators over files share.

    The loader reads ahead across the ends of epochs. What has been delivered alone decides where
    the next epoch starts.
    """

    batch_size: int
    data_name: str = "data"
    label_name: str = "softmax_label"
    prefetch_buffer: int = 4
    ctx: Literal["gpu", "cpu", "cpu_pinned"] = "gpu"

    # Arguments that MXNet takes and does nothing with.
    _IGNORED: ClassVar[frozenset[str]] = frozenset()

    def __post_init__(self) -> None:
        _checks.integer("batch_size", self.batch_size, 1)
        _checks.integer("prefetch_buffer", self.prefetch_buffer, 0)
        # Whether an epoch starts behind the rows that filled up the one before.
        self._carries_over = False
        self._current: DataBatch | None = None
        # Positions in the endless order: of the next batch, and of the end of this epoch's pass.
        self._position = self._end = 0
        self._open()
        self._seek(0)
        self._first: Rows | None = self._load()
        data, label = self._first[:2]
        self.provide_data = [DataDesc(self.data_name, data.shape, data.dtype)]
        self.provide_label = [DataDesc(self.label_name, label.shape, label.dtype)]

    @abstractmethod
    def _open(self) -> None:
        """Opens the data, and passes it to `_use`."""

    @abstractmethod
    def _split(self, loaded: Batch) -> Sequence[Rows]:
        """Returns the loader's batch as one or more of MXNet's."""

    def _use(
        self, part: Part, steps: Sequence[Step] = (), batches_at_once: int = 1, **settings: Any
    ) -> None:
        self._pass_size = len(part)
        self._batches_at_once = batches_at_once
        self._loader = self._loader_of(part, steps, self.batch_size * batches_at_once, **settings)

    def _loader_of(self, part: Part, steps: Sequence[Step], rows: int, **settings: Any) -> Loader:
        prefetch = min(max(self.prefetch_buffer - 1, 0), MOST_AHEAD)
        return Loader(
            part, steps, batch_size=rows, endless=True, world_size=1, prefetch=prefetch, **settings
        )

    def reset(self) -> None:
        """Starts the next epoch: behind the last batch if that was delivered, or a new pass."""
        size = self._pass_size
        carried = self._carries_over and self._position >= self._end
        untouched = self._position == self._end - size
        start = self._position if carried or untouched else self._end
        if start != self._position:
            self._seek(start)
        self._end = (start // size + 1) * size
        self._current = None

    def next(self) -> DataBatch:
        if self._position >= self._end:
            raise StopIteration
        try:
            rows, self._first = self._first or self._load(), None
        except Exception as error:
            # The loader goes on behind the rows that failed.
            self._position += self.batch_size * self._batches_at_once
            if isinstance(error, DataError):
                raise MXNetDataError.of(error) from None
            raise
        self._position += self.batch_size
        if rows.good_positions is None:
            pad = max(self._position - self._end, 0)
        else:
            pad = self.batch_size - int((rows.good_positions < self._end).sum())
        self._current = DataBatch([rows.data], [rows.label], pad, rows.index)
        return self._current

    def iter_next(self) -> bool:
        return next(self, None) is not None

    def getdata(self) -> Any:
        return self._batch().data[0]

    def getlabel(self) -> Any:
        return self._batch().label[0]

    def getindex(self) -> Any:
        return self._batch().index

    def getpad(self) -> int | None:
        return self._batch().pad

    def _batch(self) -> DataBatch:
        if self._current is not None:
            return self._current
        if self._first is None:
            raise MXNetError("there is no current batch; call iter_next() or next() first")
        data, label, index, _ = self._first
        return DataBatch([data], [label], max(self.batch_size - self._end, 0), index)

    def _seek(self, position: int) -> None:
        self._loader.seek(position)
        self._batches = iter(self._loader)
        self._ready: Iterator[Rows] = iter(())
        self._position, self._end = position, position + self._pass_size

    def _load(self) -> Rows:
        if (rows := next(self._ready, None)) is None:
            self._ready = iter(self._split(next(self._batches)))
            rows = next(self._ready)
        return rows
