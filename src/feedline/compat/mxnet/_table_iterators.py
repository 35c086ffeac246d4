"""CSVIter, LibSVMIter and MNISTIter. docs/mxnet.md describes the arguments."""

import bisect
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from feedline import CSV, MNIST, BadSamples, Batch, DataError, LibSVM, Schema, Source, Value
from feedline._interface.engine import BufferPool, Permutation, Workers, _native
from feedline._interface.formats import IdxFile, RowTable, SparseRows
from feedline._interface.support import Ints, PathLike
from feedline.compat.mxnet import _paths
from feedline.compat.mxnet._arguments import iterator, options
from feedline.compat.mxnet._failures import log
from feedline.compat.mxnet._iterator import MOST_AHEAD, LoaderIter, PartOptions, Rows
from feedline.compat.mxnet._part import Part
from feedline.compat.mxnet.ndarray import CSRNDArray, NDArray

_NO_FILE = ("NULL", "")
# Small batches are loaded several at a time, which spreads the cost of each call.
_BYTES_AT_ONCE = 4 << 20
_MOST_BATCHES_AT_ONCE = 64
_SCHEMA = Schema(dict.fromkeys(["data", "label", "index"], Value()))


@options
class _TableIter(LoaderIter):
    def _use_rows(self, part: Part, row_bytes: float) -> None:
        rows = min(len(part), _BYTES_AT_ONCE / row_bytes)
        batches = min(max(int(rows // self.batch_size), 1), _MOST_BATCHES_AT_ONCE)
        self._use(part, batches_at_once=batches)

    def _split(self, loaded: Batch) -> Sequence[Rows]:
        data, label, index, size = loaded.data, loaded.label, loaded.index, self.batch_size
        parts = (slice(start, start + size) for start in range(0, len(index), size))
        return [Rows(data[part], label[part], index[part]) for part in parts]


@iterator
class CSVIter(_TableIter):
    """Delivers the rows of a CSV file of numbers, with labels from a second file."""

    data_csv: PathLike
    data_shape: Sequence[int] | int
    label_csv: PathLike = "NULL"
    label_shape: Sequence[int] | int = (1,)
    round_batch: bool = True
    dtype: Literal["float32", "int32", "int64"] | None = None

    def _open(self) -> None:
        self._carries_over = self.round_batch
        data = self._read("data_csv", "data_shape")
        labels = None
        if self.label_csv not in _NO_FILE:
            labels = self._read("label_csv", "label_shape")
            data._require_same_length(labels._table)
        read = functools.partial(_read_csv, data, labels)
        self._use_rows(Part(data, range(len(data)), _SCHEMA, read), _row_bytes(data._table))

    def _read(self, path: str, shape: str) -> CSV:
        paths, settings = _paths.split_options(path, getattr(self, path), ["delimiter"])
        source = CSV(
            _paths.list_files(path, paths),
            dtype=self.dtype or "float32",
            delimiter=settings.get("delimiter"),
            strict=True,
        )
        sides = _shape(shape, getattr(self, shape))
        if math.prod(sides) != len(source.columns):
            found = len(source.columns)
            raise source._error(0, f"it has {found} values, but {shape} is {sides}")
        source._shape = () if (shape, sides) == ("label_shape", (1,)) else sides
        return source


@iterator
class LibSVMIter(_TableIter, PartOptions):
    """Delivers sparse rows, with dense labels or with sparse ones from a second file."""

    data_libsvm: PathLike
    data_shape: Sequence[int] | int
    label_libsvm: PathLike = "NULL"
    label_shape: Sequence[int] | int = (1,)
    round_batch: bool = True
    dtype: Literal["float32"] | None = None

    def _open(self) -> None:
        self._check_part()
        self._carries_over = self.round_batch
        separate = self.label_libsvm not in _NO_FILE
        if separate == (math.prod(_shape("label_shape", self.label_shape)) == 1):
            raise ValueError(
                "label_shape must be (1,) without label_libsvm and wider with it, "
                f"not {self.label_shape}"
            )
        labels = self._read("label_libsvm", "label_shape") if separate else None
        source = self._read("data_libsvm", "data_shape", labels)
        if "label" not in source.schema:
            raise source._error(0, "it has no label before its pairs")
        table = source._table
        start, stop = (_first_row(table, self.num_parts, self.part_index + n) for n in (0, 1))
        part = self._part(start, stop, len(source))
        read = functools.partial(_read_libsvm, source, part.start)
        self._use_rows(Part(source, part, _SCHEMA, read), _row_bytes(table))

    def _read(self, path: str, shape: str, labels: LibSVM | None = None) -> LibSVM:
        paths, settings = _paths.split_options(path, getattr(self, path), ["indexing_mode"])
        if len(sides := _shape(shape, getattr(self, shape))) != 1:
            raise ValueError(f"{shape} must be (columns,), not {sides}")
        mode = int(settings.get("indexing_mode", 0))
        found = _paths.list_files(path, paths)
        # A negative mode has the base found from the files.
        base = LibSVM(found, weights=True, dtype="float32").base if mode < 0 else mode
        return LibSVM(
            found,
            width=sides[0],
            base=1 if base else 0,
            dtype="float32",
            repeats="error",
            multilabel=False,
            weights=True,
            label_file=labels,
        )


@iterator
class MNISTIter(_TableIter, PartOptions):
    """Delivers the images of idx files, divided by 256. A last incomplete batch is dropped."""

    batch_size: int = 128
    image: PathLike = "./train-images-idx3-ubyte"
    label: PathLike = "./train-labels-idx1-ubyte"
    flat: bool = False
    shuffle: bool = True
    seed: int = 0
    silent: bool = False
    dtype: Literal["float32"] | None = None

    _IGNORED = frozenset({"round_batch"})

    def _open(self) -> None:
        self._check_part()
        source = MNIST(self.image, self.label)
        images, labels = source._images, source.labels
        if len(images.shape) != 3 or images.dtype != np.uint8:
            found = f"{images.dtype} of shape {images.shape}"
            raise DataError(f"it holds {found}, and not images of bytes", images.file.origin)
        if labels is None or labels.ndim != 1:
            raise DataError("it does not hold one label for each image", self.label)
        count = len(source)
        start, stop = ((self.part_index + n) * count // self.num_parts for n in (0, 1))
        part = self._part(start, stop, count, least=self.batch_size)

        order = np.arange(len(part))
        if self.shuffle:
            order = Permutation(len(part), self.seed, 0)[order]
        pixels = math.prod(images.shape[1:])
        shape = (pixels,) if self.flat else (1, *images.shape[1:])
        buffers = BufferPool(keep=min(self.prefetch_buffer, MOST_AHEAD) + 2)
        whole_batches = part[: len(part) - len(part) % self.batch_size]
        read = functools.partial(_read_mnist, images, labels.astype(np.float32), shape, buffers)
        self._use_rows(Part(source, whole_batches, _SCHEMA, read, lambda _: order), 4 * pixels)
        if not self.silent:
            log.info("%s: %d images of shape %s", self.image, len(part), shape)


def _shape(name: str, sides: Any) -> tuple[int, ...]:
    if not sides or min(sides) < 1:
        raise ValueError(f"{name} must be one or more positive lengths, not {sides}")
    return tuple(sides)


def _row_bytes(table: RowTable) -> float:
    return sum(file.size for file in table.files) / len(table)


def _first_row(table: RowTable, parts: int, index: int) -> int:
    """Returns a byte part's first row. A line on a cut stays before it, unless it starts a file."""
    starts = [0, *itertools.accumulate(file.size for file in table.files)]
    cut = index * -(-starts[-1] // parts)

    def is_behind_cut(row: int) -> bool:
        file, offset = table.position(row)
        return starts[file] >= cut or starts[file] + offset > cut

    return bisect.bisect_left(range(len(table)), True, key=is_behind_cut)


def _samples(data: Any, label: Any, index: Ints) -> dict[str, Any]:
    data, label = (
        CSRNDArray(field) if isinstance(field, SparseRows) else NDArray(field)
        for field in (data, label)
    )
    return {"data": data, "label": label, "index": index.astype(np.uint64)}


def _read_csv(data: CSV, labels: CSV | None, rows: Ints, workers: Workers) -> dict[str, Any]:
    values = data.read(rows, workers)["data"]
    if labels is None:
        return _samples(values, np.zeros(len(rows), values.dtype), rows)
    try:
        return _samples(values, labels.read(rows, workers)["data"], rows)
    except BadSamples as bad:
        raise labels._first_error(rows, bad) from None


def _read_libsvm(source: Source, first: int, rows: Ints, workers: Workers) -> dict[str, Any]:
    fields = source.read(rows, workers)
    label = fields["label"]
    label = label if isinstance(label, SparseRows) else label.astype(np.float32)
    return _samples(fields["data"], label, rows - first)


def _read_mnist(
    images: IdxFile,
    labels: Any,
    shape: tuple[int, ...],
    buffers: BufferPool,
    rows: Ints,
    workers: Workers,
) -> dict[str, Any]:
    if images.array is None:
        table, picks = images.take(rows, workers), np.arange(len(rows))
    else:
        table, picks = images.array, rows
    values = buffers.take(4 * len(rows) * math.prod(shape)).view(np.float32)
    _native.store_rows(table.reshape(len(table), -1), picks, 1 / 256, values)
    return _samples(values.reshape(-1, *shape), labels[rows], rows)
