"""What the iterators over image records share."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline import Batch, DataError, Image, Schema, Value
from feedline._interface.engine import BufferPool, Order, Permutation, Step, Workers, derive
from feedline._interface.support import Ints, PathLike, _checks, files, usable_cores
from feedline.compat.mxnet import _paths
from feedline.compat.mxnet._arguments import options
from feedline.compat.mxnet._failures import log
from feedline.compat.mxnet._iterator import LoaderIter, PartOptions, Rows
from feedline.compat.mxnet._mean_image import load_mean, save_mean
from feedline.compat.mxnet._part import Part
from feedline.compat.mxnet._pictures import MODES, OpenCVDecode
from feedline.compat.mxnet._recipes import Keyed
from feedline.compat.mxnet._records import Labels, Records, shuffled_chunks
from feedline.compat.mxnet.ndarray import NDArray as Array
from feedline.transforms import Transform

LabelFields: TypeAlias = Callable[[Ints], dict[str, Any]]


@options
class RecordIter(LoaderIter, PartOptions):
    """The base of the iterators over image records."""

    path_imgrec: PathLike
    data_shape: Sequence[int]
    path_imglist: PathLike = ""
    label_width: int = 1
    aug_seq: str = "aug_default"
    round_batch: bool = True
    shuffle: bool = False
    seed: int = 0
    shuffle_chunk_size: int = 0
    shuffle_chunk_seed: int = 0
    preprocess_threads: int = 4
    verbose: bool = True
    device_id: int = 0
    on_error: Literal["raise", "skip"] = "raise"

    @property
    def errors(self) -> list[DataError]:
        """The records that `on_error="skip"` has left out so far, each once."""
        return self._loader.errors

    @abstractmethod
    def _augmenter(self) -> Transform:
        """Returns the transform that makes uint8 images of the final size."""

    @abstractmethod
    def _label_fields(self, records: Records, part: range) -> LabelFields: ...

    @abstractmethod
    def _last_steps(self) -> list[Transform]:
        """Returns the steps that mirror and normalise, and sets `_mean` to any mean image."""

    def _indexes(self) -> list[str]:
        return []

    def _augmentation_seed(self) -> int:
        return self.seed

    def _open(self) -> None:
        self._check_arguments()
        self._carries_over = self.round_batch
        paths, _ = _paths.split_options("path_imgrec", str(self.path_imgrec), ())
        indexes = self._indexes()
        records = Records(_paths.list_files("path_imgrec", paths), indexes)
        if indexes:
            share = -(-len(records) // self.num_parts)
            bounds = self.part_index * share, (self.part_index + 1) * share
        else:
            bounds = records.bytes_part(self.num_parts, self.part_index)
        part = self._part(*bounds, len(records))

        read = functools.partial(_read, records, labels := self._label_fields(records, part))
        others = [*labels(np.array(part[:1])), "id"]
        schema = Schema({"image": Image(), **dict.fromkeys(others, Value())})
        self._records = Part(records, part, schema, read, self._order(records, part, bool(indexes)))
        self._steps: list[Step] = [
            OpenCVDecode(MODES[self.data_shape[0]]),
            Keyed(derive(0, self._augmentation_seed()), part),
            self._augmenter(),
        ]
        self._settings: dict[str, Any] = {
            "threads": min(self.preprocess_threads, usable_cores()),
            "on_error": self.on_error,
        }
        self._mean: NDArray[np.float32] | None = None
        self._copies = BufferPool(keep=2)
        self._use(self._records, [*self._steps, *self._last_steps()], **self._settings)
        if self.verbose:
            threads = self._settings["threads"]
            log.info("%s: %d records, decoded by %d threads", paths, len(part), threads)

    def _check_arguments(self) -> None:
        self._check_part()
        _checks.integer("preprocess_threads", self.preprocess_threads, 1)
        _checks.integer("shuffle_chunk_size", self.shuffle_chunk_size, 0)
        shape = self.data_shape
        if len(shape) != 3 or shape[0] not in MODES or min(shape) < 1:
            raise ValueError(f"data_shape must be (1, 3 or 4, height, width), not {shape}")

    def _times(self, augmenter: str) -> int:
        names = [name.strip() for name in self.aug_seq.split(",") if name.strip()]
        if set(names) - {augmenter}:
            raise ValueError(f"aug_seq must list {augmenter!r} or nothing, not {self.aug_seq!r}")
        return len(names)

    def _order(self, records: Records, part: range, indexed: bool) -> Callable[[int], Order] | None:
        if not self.shuffle:
            return None
        if indexed or not self.shuffle_chunk_size:
            return functools.partial(Permutation, len(part), self.seed)
        chunks = records.chunks(part, self.num_parts, self.shuffle_chunk_size)
        return functools.partial(shuffled_chunks, chunks, self.shuffle_chunk_seed, self.seed)

    def _labels(self, records: Records, part: range) -> tuple[Labels, int]:
        """Returns the part's labels, and the length of the longest in any part."""
        width = self.label_width
        if self.path_imglist:
            list_file = _checks.path("path_imglist", self.path_imglist)
            return records.listed_labels(list_file, part, width)
        counts = records.stored.counts[part.start : part.stop]
        wrong = counts < width if records.has_face_layout else counts != width
        if width > 0 and wrong.any():
            row = int(wrong.argmax())
            raise records._error(
                part[row], f"it has {counts[row]} labels, but label_width is {width}"
            )
        return records.stored, int(records.stored.counts.max())

    def _mean_image(self, path: PathLike) -> NDArray[np.float32] | None:
        if not path:
            return None
        location = files.locate("mean_img", path)
        if files.exists(location) or files.is_remote(location):
            return load_mean(location, tuple(self.data_shape))
        if self.verbose:
            log.info("%s does not exist, and is made from one pass over the data", location)
        mean = self._average()
        save_mean(Path(location), mean)
        return mean

    def _average(self) -> NDArray[np.float32]:
        size = len(self._records)
        total, count = np.zeros(self.data_shape, np.int64), 0
        with self._loader_of(
            self._records, self._steps, self.batch_size, **self._settings
        ) as loader:
            for batch in itertools.islice(loader, -(-size // self.batch_size)):
                real = int((batch.position[: self.batch_size - batch.pad] < size).sum())
                total += batch.image[:real].sum(axis=0, dtype=np.int64)
                count += real
        return (total / max(count, 1)).astype(np.float32)

    def _finished(self, loaded: Batch) -> NDArray[Any]:
        """Subtracts the mean image, which a Plan cannot hold, and returns the images."""
        images: NDArray[Any] = loaded.image
        if self._mean is not None:
            gains = loaded.gain[:, :, None, None]
            mirrored = (
                loaded.mirrored if "mirrored" in loaded.fields else np.full(len(gains), False)
            )
            for flipped, mean in enumerate((self._mean, self._mean[..., ::-1].copy())):
                shared = mean * gains[0] if (gains == gains[0]).all() else None
                for row in (mirrored == flipped).nonzero()[0].tolist():
                    images[row] -= mean * gains[row] if shared is None else shared
        return images

    def _split(self, loaded: Batch) -> Sequence[Rows]:
        good = loaded.position[: -loaded.pad] if loaded.pad else None
        label = loaded.label[:, 0] if loaded.label.shape[1] == 1 else loaded.label
        return [Rows(Array(self._finished(loaded), self._copies), Array(label), loaded.id, good)]


def _read(records: Records, labels: LabelFields, rows: Ints, workers: Workers) -> dict[str, Any]:
    return {"image": records.read(rows, workers)["image"], **labels(rows), "id": records._ids[rows]}
