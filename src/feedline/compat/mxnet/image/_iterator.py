"""ImageIter, which calls a list of augmenters on each image."""

import contextlib
import os
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray as NumPyArray

from feedline import BadSamples, DataError, Location
from feedline._interface.engine import DataType, Format, OnError, default_threads
from feedline._interface.support import PathLike, _checks, files
from feedline.compat.mxnet import recordio
from feedline.compat.mxnet._array_iterator import LAST_BATCH_HANDLES, LastBatch
from feedline.compat.mxnet._failures import MXNetDataError, as_mxnet_errors
from feedline.compat.mxnet._lists import read_entries
from feedline.compat.mxnet._protocol import DataBatch, DataDesc, DataIter
from feedline.compat.mxnet.image._augmenters import CreateAugmenter
from feedline.compat.mxnet.image._functions import read_file
from feedline.compat.mxnet.image._pending import PendingImage, Renderer, Work
from feedline.compat.mxnet.ndarray import NDArray, array

_LABEL_TYPES = ("float32", "float64", "int32", "int64")
_BATCHES = Format(DataType.FLOAT32, channels_last=False)


class Sample(NamedTuple):
    """An augmented image with its channels first, which is usually still pending."""

    image: NDArray
    label: NumPyArray[Any]
    location: Location


class _Rows(NamedTuple):
    """Finished images, and the label of each."""

    images: NumPyArray[np.float32]
    labels: list[NumPyArray[Any]]

    def followed_by(self, other: "_Rows") -> "_Rows":
        if not self.labels:
            return other
        return _Rows(np.concatenate([self.images, other.images]), self.labels + other.labels)


_NO_ROWS = _Rows(np.empty(0, np.float32), [])


class _Unskippable(MXNetDataError):
    """Damage behind which the next sample cannot be found."""


class ImageIter(DataIter):
    """Delivers float32 batches of images from a .rec file, a .lst file or a list.

    The augmenters are called on one image after another, on the calling thread. Those of
    `mx.image` only note what is to be done, and the batch is then decoded on all cores. A subclass
    may override `next_sample`, `read_image`, `imdecode`, `augmentation_transform` and
    `postprocess_data`.

    Args:
        path_imglist: the images below `path_root`, or with `path_imgrec` new labels for its ids.
        path_imgidx: the index of `path_imgrec`, which `shuffle` and `num_parts` need.
        shuffle: a new order for each epoch, from Python's `random`.
        num_parts, part_index: one of so many equal parts. The remainder is in none, as in MXNet.
        aug_list: by default `CreateAugmenter(data_shape, **kwargs)`.
        imglist: a list with an entry `[label, ..., path]` for each image.
        dtype: the type in which listed labels are read. Batches have float32, as in MXNet.
        last_batch_handle: "pad", "discard" or "roll_over", as for NDArrayIter.
        on_error: "skip" leaves out bad samples and lists them in `errors`. It is not in MXNet.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: list[Any] | None = None,
        imglist: list[Any] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: str = "float32",
        last_batch_handle: LastBatch = "pad",
        *,
        on_error: str = "raise",
        **kwargs: Any,
    ) -> None:
        self.check_data_shape(data_shape)
        self.data_shape, self.path_root, self.shuffle = tuple(data_shape), path_root, shuffle
        with as_mxnet_errors(type(self).__name__):
            super().__init__(_checks.integer("batch_size", batch_size, 1))
            self.label_width = _checks.integer("label_width", label_width, 1)
            self._dtype = _checks.choice("dtype", np.dtype(dtype).name, _LABEL_TYPES)
            _checks.choice("last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES)
            self._on_error = OnError(on_error, None)
            self._open(path_imgrec, path_imgidx, path_imglist, imglist)
            self._choose_part(num_parts, part_index)
        self.last_batch_handle = last_batch_handle
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape)]
        self.auglist: list[Any] = self._augmenters(CreateAugmenter, aug_list, kwargs)

        self._renderer = Renderer(default_threads(), recycled=3)
        self._location = Location()
        self._most_read = 0
        self._carried = _NO_ROWS
        # The good samples of a batch outlast the error of a bad one.
        self._gathered: list[Sample] = []
        self.cur, self._has_ended = 0, False
        self.reset()

    @property
    def errors(self) -> list[DataError]:
        """The samples that `on_error="skip"` has left out so far, each once."""
        return list(self._on_error.errors.values())

    def reset(self) -> None:
        """Starts the next epoch, with the rows that "roll_over" has left."""
        if self.shuffle and self.seq is not None:
            random.shuffle(self.seq)
        self._rewind()
        self._gathered, self._has_ended = [], False

    def hard_reset(self) -> None:
        """Starts the next epoch, and forgets the rows that "roll_over" has left."""
        self._carried = _NO_ROWS
        self.reset()

    def next(self) -> DataBatch:
        size, carried = self.batch_size, self._carried
        rows = carried.followed_by(self._take(size - len(carried.labels)))
        self._carried, pad = _NO_ROWS, size - len(rows.labels)
        if pad:
            if self.last_batch_handle == "roll_over":
                self._carried = rows
            if self.last_batch_handle != "pad" or not rows.labels:
                raise StopIteration
            rows, self._has_ended = self._padded(rows), True
        elif carried.labels:
            pad = size - len(carried.labels)  # as in MXNet, though these rows are no padding
        return DataBatch([NDArray(rows.images)], [NDArray(self._batch_of(rows.labels))], pad)

    def next_sample(self) -> tuple[Any, bytes]:
        """Returns the next label and image file. Raises StopIteration at the end of the data."""
        if self._has_ended:
            raise StopIteration
        if self.seq is None:
            if (record := self._read_on()) is None:
                self._end_pass()
            key = None
        elif self.cur < len(self.seq):
            key, record = self.seq[self.cur], None
        else:
            self._end_pass()
        self.cur += 1
        if self.imgrec is None:
            label, name = self.imglist[key]
            self._location = Location(self._path_of(name))
            return label, self.read_image(name)
        self._location = Location(self.imgrec.uri, self.cur - 1 if key is None else key)
        try:
            header, image = recordio.unpack(self.imgrec.read_idx(key) if record is None else record)
        except DataError as error:
            raise self._bad(error.cause) from None
        if self.imglist is None:
            return header.label, image
        if (id_ := header.id if key is None else key) not in self.imglist:
            raise self._bad(f"its id {id_} is not in the list")
        return self.imglist[id_][0], image

    def read_image(self, fname: PathLike) -> bytes:
        """Returns the bytes of a file below `path_root`."""
        return read_file(self._path_of(fname))

    def imdecode(self, s: Any) -> NDArray:
        """Returns a file's bytes as an RGB image, which is decoded when its values are needed."""
        file = s if isinstance(s, bytes) else np.asarray(s, np.uint8).tobytes()
        return self._renderer.open(file, self._location)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Raises ValueError unless the shape is (3, height, width)."""
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise ValueError(f"data_shape must be (3, height, width), not {data_shape}")

    def check_valid_image(self, data: Any) -> None:
        """Lets a subclass leave out an image, by raising RuntimeError."""

    def augmentation_transform(self, data: NDArray) -> Any:
        """Applies `auglist` to an image."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """Returns an image with its channels first."""
        return datum.transpose((2, 0, 1))

    def _open(self, records: Any, index: Any, list_file: Any, entries: list[Any] | None) -> None:
        self.imgrec: Any = None
        self.imglist: Any = None
        if list_file:
            self.imglist = {}
            for entry in read_entries(path := _checks.path("path_imglist", list_file)):
                if not (entry.path or records):
                    raise DataError("it has no path after its labels", path, line=entry.line)
                # Lists that were joined repeat their ids, and each line is an image all the same.
                repeats = entry.id in self.imglist and not records
                key = f"{entry.id}:{entry.line}" if repeats else entry.id
                self.imglist[key] = array(entry.labels, dtype=self._dtype), entry.path
        elif entries is not None:
            self.imglist = {
                str(number): (array(np.ravel(entry[:-1]), dtype=self._dtype), entry[-1])
                for number, entry in enumerate(entries, 1)
            }
        if records:
            indexed = recordio.MXIndexedRecordIO(index, records, "r") if index else None
            self.imgrec = indexed or recordio.MXRecordIO(records, "r")
            self.imgidx = list(indexed.keys) if indexed else None
        elif self.imglist is None:
            raise ValueError("it needs path_imgrec, path_imglist or imglist")
        self.seq: list[Any] | None = self.imgidx if records else list(self.imglist)
        if self.seq == [] and (listing := index if records else list_file):
            raise DataError("it lists no image", listing)

    def _choose_part(self, parts: int, index: int) -> None:
        _checks.integer("part_index", index, 0, _checks.integer("num_parts", parts, 1) - 1)
        if self.seq is None and (self.shuffle or parts > 1):
            raise ValueError("shuffle and num_parts need path_imgidx, or else ImageRecordIter")
        if self.seq is not None:
            if not (share := len(self.seq) // parts):
                raise ValueError(f"there are {len(self.seq)} images, for num_parts={parts}")
            self.seq = self.seq[index * share : (index + 1) * share]
        self.num_image = None if self.seq is None else len(self.seq)

    def _augmenters(self, create: Callable[..., Any], given: Any, options: dict[str, Any]) -> Any:
        if given is None:
            return create(self.data_shape, **options)
        if options:
            message = f"aug_list is given, so {', '.join(options)} has no effect, as in MXNet"
            warnings.warn(message, stacklevel=3)
        return given

    def _path_of(self, name: PathLike) -> str:
        path = os.fsdecode(name)
        if not files.is_url(path):
            path = os.path.join(os.fsdecode(self.path_root or ""), path)  # noqa: PTH118
        return files.locate("path", path)

    def _read_on(self) -> bytes | None:
        """Returns the next record of a file without an index, in which damage hides the rest."""
        try:
            record: bytes | None = self.imgrec.read()
        except DataError as error:
            raise _Unskippable.of(error) from None
        return record

    def _rewind(self) -> None:
        self.cur = 0
        if self.imgrec is not None and self.seq is None:
            self.imgrec.reset()

    def _end_pass(self) -> NoReturn:
        """Goes back to the start unless the last batch is discarded, as subclasses expect."""
        self._most_read = self.cur
        if self.last_batch_handle != "discard":
            self._rewind()
        raise StopIteration

    def _padded(self, rows: _Rows) -> _Rows:
        """Fills a batch from the start of the data, as often as that takes."""
        while missing := self.batch_size - len(rows.labels):
            more = self._take(missing)
            # A subclass's `next_sample` may not start again.
            more = more if more.labels else _Rows(rows.images[:missing], rows.labels[:missing])
            rows = rows.followed_by(more)
        return rows

    def _take(self, count: int) -> _Rows:
        """Returns the next `count` good samples, or those that are left."""
        samples, has_more = self._gathered, True
        while True:
            while has_more and len(samples) < count:
                try:
                    with self._skipping():
                        samples += self._augmented(*self.next_sample())
                except StopIteration:
                    has_more = False
            try:
                rows = _Rows(self._render(samples), [sample.label for sample in samples])
            except BadSamples as bad:  # damage within the pixels shows only as they are decoded
                for gone, (row, cause) in enumerate(sorted(bad.causes.items())):
                    error = samples.pop(row - gone).location.error(cause)
                    with self._skipping():
                        raise MXNetDataError.of(error) from None
            else:
                self._gathered = []
                return rows

    @contextlib.contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if not self._on_error.skips or isinstance(error, _Unskippable):
                raise
            if error.path is None:
                error = self._bad(error.cause)
            with as_mxnet_errors(type(self).__name__):
                self._on_error.record([error], None, self.num_image or self._most_read + self.cur)

    def _bad(self, cause: str) -> MXNetDataError:
        return MXNetDataError.of(self._location.error(cause))

    def _augmented(self, label: Any, file: bytes) -> list[Sample]:
        """Returns the sample, or nothing if `check_valid_image` refuses it."""
        image = self.imdecode(file)
        if not self._is_wanted(image):
            return []
        stored = np.ravel(label)
        if len(stored) != self.label_width:
            raise self._bad(f"it has {len(stored)} labels, but label_width is {self.label_width}")
        if stored.dtype.kind == "i" and (stored.astype(np.float32) != stored).any():
            raise self._bad(f"a batch's float32 would round its label {stored.max()}")
        return [self._finished(self.augmentation_transform(image), stored)]

    def _is_wanted(self, image: Any) -> bool:
        try:
            self.check_valid_image(image)
        except RuntimeError as error:
            if isinstance(error, DataError):
                raise
            return False
        return True

    def _finished(self, image: NDArray, label: NumPyArray[Any]) -> Sample:
        image = self.postprocess_data(image)
        if tuple(image.shape) != tuple(self.data_shape):
            raise self._bad(
                f"its shape is {image.shape} after the augmenters, but data_shape is "
                f"{self.data_shape}; add one that crops or resizes"
            )
        return Sample(image, label, self._location)

    def _render(self, samples: list[Sample]) -> NumPyArray[np.float32]:
        """Returns the images as one array. Raises BadSamples."""
        groups: dict[bool, dict[int, Work]] = {}
        parts: list[tuple[list[int], Any]] = []
        for row, (image, *_) in enumerate(samples):
            if isinstance(image, PendingImage) and image.work is not None and image.work.planar:
                groups.setdefault(image.work.turned, {})[row] = image.work
            else:
                parts.append(([row], image))
        for works in groups.values():
            rows = list(works)
            try:
                made: NumPyArray[np.float32] = self._renderer.render([*works.values()], _BATCHES)
            except BadSamples as bad:
                raise BadSamples({rows[at]: cause for at, cause in bad.causes.items()}) from None
            if len(rows) == len(samples):
                return made
            parts.append((rows, made))
        images = np.empty((len(samples), *self.data_shape), np.float32)
        for rows, values in parts:
            images[rows] = values
        return images

    def _batch_of(self, labels: list[NumPyArray[Any]]) -> NumPyArray[np.float32]:
        return np.array(labels, np.float32).reshape(self.provide_label[0][1])
