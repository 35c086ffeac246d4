"""Images packed in MXNet's RecordIO files."""

import copy
import functools
import os
import posixpath
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._data.ragged import grouped, spans
from feedline._errors import BadSamples, DataError, Location
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import read_only
from feedline._sources.downloads import SampleRanges
from feedline._sources.image_files import LABELLED_IMAGES
from feedline._sources.indexing import all_cores, stamped_names
from feedline._sources.labels import typed_labels
from feedline._sources.pages import Extents
from feedline._sources.patterns import expand_all, find_shards, locate_all
from feedline._sources.ranged import RangedSource, in_memory
from feedline._sources.records.recordio_detection import (
    NOT_A_DETECTION_LABEL,
    DetectionLabels,
    is_detection_label,
)
from feedline._sources.records.recordio_format import (
    IMAGE_HEADER,
    PART_HEADER,
    Malformed,
    read_record,
)
from feedline._sources.records.recordio_index import RecordTable, scan
from feedline._sources.records.recordio_lazy import ListedRecords, parsed
from feedline._sources.sharded import numbering
from feedline._sources.sharded.labels import LabelForm
from feedline._sources.sharded.labels_as_read import LabelsAsRead
from feedline._sources.sharded.numbering import Classes
from feedline._types import Bools, Ints, PathLike


class RecordIO(RangedSource):
    """The image records of one or more .rec files, or of a folder of them, in file order.

    Scalar labels are int64 if all are whole numbers, else float32. Label vectors are float32, as a
    TensorBatch if their lengths differ. In the face-recognition layout, the records without an
    image are left out and the label is the identity, as int64.

    Args:
        index: the .idx file, or one for each .rec. Exactly the records that it lists are read.
            By default it is the .idx beside the .rec, if there is one; False reads without.
            With it, remote files open after a look at a few of their records.
        detection: whether the labels are MXNet's for detection, which unpack as `image, boxes,
            labels`. By default they are if every record's label has that form.
        classes: the class names in label order. Labels that a classes.txt names are renumbered.
        cache_dir: where the records' offsets and labels are kept; False for nowhere.

    Attributes:
        classes: the name of each label, from a classes.txt beside the files, or an empty list.
    """

    def __init__(
        self,
        path: PathLike | Iterable[PathLike],
        *,
        index: PathLike | Iterable[PathLike] | bool | None = None,
        detection: bool | None = None,
        classes: Classes = None,
        cache_dir: CacheDir = None,
    ) -> None:
        self._shards = find_shards(locate_all("path", path), is_rec_name, ".rec")
        paths = [location for location, _ in self._shards]
        self._indexes, self._cache = _indexes(paths, index), cache_folder(cache_dir)
        self._detection = None if detection is None else _checks.boolean("detection", detection)
        self._given_classes = numbering.checked(classes)
        # Subclasses work on the headers of all records.
        is_listed = type(self) is RecordIO and all(self._indexes) and all(map(files.is_url, paths))
        if not (is_listed and not detection and self._open_lazily()):
            self._open_whole()

    def _open_whole(self) -> None:
        with all_cores() as workers:
            pairs = zip(self._shards, self._indexes, strict=True)
            tables = [scan(*shard, index, workers, self._cache) for shard, index in pairs]
        self._set_records(dict(enumerate(tables)))
        if self._names.remote is not None:
            sizes, homes = self._shard_map.sizes, self._file_of(np.arange(len(self)))
            plain = np.zeros(len(sizes), bool)
            self._set_extents(Extents(plain, sizes, homes, self._offsets, self._offsets))

    def _open_lazily(self) -> bool:
        """Looks at a few records. Returns False if all headers must be read after all."""
        listed = ListedRecords(self._shards, list(filter(None, self._indexes)), self._cache)
        with all_cores() as workers:
            probes = listed.probe(workers)
        if not probes or not any(_image_records(table).any() for table in probes.values()):
            return False
        self._set_records(probes)
        faces = [table for table in probes.values() if _has_face_layout(table)]
        if self._objects or self._label_starts is not None or self._labels.ndim > 1:
            return False
        if self._has_faces:
            # The records without an image have only a few labels, as the first one has.
            flags = max(table.flags[table.image_lengths == 0].max() for table in faces)
            listed.leave_out_short(PART_HEADER.size + IMAGE_HEADER.itemsize + 4 * int(flags))
        numbers = np.arange(len(self._shards))
        largest = np.full(len(numbers), self._labels.max())
        stored = numbering.names_beside(self._names.tolist(), numbers, largest)
        if self._given_classes is None:
            self.classes = numbering.common_names(stored)
        form = LabelForm(self._labels.dtype, (), False, self.classes)
        self._late_labels = LabelsAsRead(form, self._given_classes, stored, "pass index=False")
        self._keys = np.concatenate(list(map(_comparable, listed.keys)))
        self._offsets, self._lengths = (
            np.concatenate(listed.offsets),
            np.concatenate(listed.lengths),
        )
        counts = np.array(list(map(len, listed.offsets)))
        self._set_files(self._names, counts, self._shard_map.sizes)
        self._is_lazy = True
        return True

    def _indexed(self) -> Self:
        whole = copy.copy(self)
        whole._is_lazy = False
        whole._open_whole()
        if len(whole) != len(self):
            cause = f"it has {len(whole):,} images, and its index suggests {len(self):,}"
            raise DataError(f"{cause}; pass index=False", self._names[0])
        return whole

    def _set_records(self, by_file: dict[int, RecordTable]) -> None:
        """Makes samples of the records of some files."""
        tables = list(by_file.values())

        def joined(field: str) -> Any:
            return np.concatenate([getattr(table, field) for table in tables])

        self._has_faces = any(map(_has_face_layout, tables))
        kept = np.concatenate([_image_records(table) for table in tables])
        if not kept.any():
            raise DataError("it holds no images", self._shards[0][0])
        homes = np.repeat(list(by_file), [len(table.offsets) for table in tables])[kept]
        sizes = np.array([status.size for _, status in self._shards])
        self._set_files(
            stamped_names(self._shards), np.bincount(homes, minlength=len(sizes)), sizes
        )
        self._keys = np.concatenate([_comparable(table.keys) for table in tables])[kept]
        self._ids: NDArray[np.uint64] = joined("ids")[kept]
        self._offsets, self._split = joined("offsets")[kept], joined("split")[kept]
        self._flags, self._lengths = joined("flags")[kept], joined("image_lengths")[kept]
        values, counts = joined("labels"), np.maximum(joined("flags"), 1)
        starts, counts = (counts.cumsum() - counts)[kept], counts[kept]
        self._set_labels(values, starts, counts, self._has_faces)
        self._objects: DetectionLabels | None = None
        self.schema = LABELLED_IMAGES
        if self._detection is not False:
            fits = is_detection_label(values, starts, counts)
            if self._detection and not fits.all():
                raise self._error(int(fits.argmin()), NOT_A_DETECTION_LABEL)
            if self._detection or (fits.all() and (counts > values[starts]).any()):
                self._objects = DetectionLabels(values, starts, counts)
                self.schema = self._objects.schema
        self._set_classes(self._given_classes)

    def _set_labels(self, values: Any, starts: Ints, counts: Ints, faces: bool) -> None:
        self._label_starts: Ints | None = None
        if faces or counts.max() == 1:
            labels = typed_labels(values[starts])
        elif counts.min() == counts.max():
            labels = values[starts[:, None] + np.arange(counts[0])]
        else:
            labels, self._label_starts = values, starts
        self._labels = read_only(labels)

    def _set_classes(self, classes: numbering.Numbering) -> None:
        samples = np.arange(len(self))
        is_scalar = self._label_starts is None and self._labels.ndim == 1
        labels = self._labels if is_scalar else None
        stored = numbering.names_beside(self._names.tolist(), self._file_of(samples), labels)
        if classes is None:
            self.classes = numbering.common_names(stored)
            return
        classes = numbering.resolved(classes, stored.names, self._error)
        self.classes = classes.names
        if is_scalar:
            labels = numbering.renumbered(self._labels, samples, stored, classes, self._error)
            numbering.require_named(labels, classes, self._error)
            self._labels = read_only(labels)

    def __len__(self) -> int:
        return len(self._offsets)

    @functools.cached_property
    def keys(self) -> list[Any]:
        """Each record's key in the index, or without one its id."""
        keys: list[Any] = self._keys.tolist()
        return keys

    @functools.cached_property
    def labels(self) -> Any:
        """Each record's label. For remote files, finding them reads every record's header."""
        if self._is_lazy:
            return self._whole.labels
        if self._objects is not None:
            return self._objects.fields(np.arange(len(self)))["labels"]
        return self._labels if self._label_starts is None else self._labels_of(np.arange(len(self)))

    def _ranges_of(self, indices: Ints) -> SampleRanges:
        """Returns each image, or if the source is lazy, each whole record."""
        offsets = self._offsets[indices]
        if not self._is_lazy:
            offsets += PART_HEADER.size + IMAGE_HEADER.itemsize + 4 * self._flags[indices]
        return SampleRanges(self._file_of(indices), offsets[:, None], self._lengths[indices, None])

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        (ranges,) = self._fetch(indices, workers)
        if self._is_lazy:
            return self._from_records(indices, in_memory(ranges, workers))
        if rows := self._split[indices].nonzero()[0].tolist():
            joined = {row: self._join(row, int(indices[row])) for row in rows}
            ranges = replace(ranges, in_memory={**ranges.in_memory, **joined})
        if self._objects is not None:
            return {"image": ranges, **self._objects.fields(indices)}
        return {"image": ranges, "label": self._labels_of(indices)}

    def _from_records(self, indices: Ints, records: list[bytes]) -> dict[str, Any]:
        def error(row: int, cause: str) -> DataError:
            return self._error(int(indices[row]), cause)

        images, values = [], []
        for row, record in enumerate(records):
            try:
                labels, image = parsed(record)
            except Malformed:
                index = self._indexes[self._file_of(indices[row])]
                cause = f"no image record lies where {index} says; pass index=False to read without"
                raise error(row, cause) from None
            images.append(image)
            values.append(labels[0] if self._has_faces or len(labels) == 1 else labels)
        column, _ = self._late_labels.convert(values, self._file_of(indices), error)
        return {"image": Ranges.of_bytes(images), "label": column}

    def _labels_of(self, indices: Ints) -> Any:
        if self._label_starts is None:
            return self._labels[indices]
        counts = np.maximum(self._flags[indices], 1)
        return grouped(self._labels[spans(self._label_starts[indices], counts)], counts)

    def _join(self, row: int, index: int) -> bytes:
        number = self._file_of(index)
        try:
            with files.open_file(self._names[number], stamp=self._names.stamp(number)) as file:
                record = read_record(file, int(self._offsets[index]), file.seek(0, os.SEEK_END))
        except (OSError, Malformed) as error:
            cause = error.cause if isinstance(error, DataError) else f"cannot be read: {error}"
            raise BadSamples({row: cause}) from error
        return record[IMAGE_HEADER.itemsize + 4 * self._flags[index] :]

    def _file_of(self, indices: Any) -> Any:
        if len(self._names) == 1:
            return indices * 0  # searchsorted would give up the GIL
        return self._shard_map.block_of(indices)

    def locate(self, index: int) -> Location:
        key = self._keys[index : index + 1].tolist()[0]
        return Location(self._names[self._file_of(index)], key)

    def __repr__(self) -> str:
        return f"<RecordIO: {len(self):,} images in {len(self._names)} files>"


def is_rec_name(name: str) -> bool:
    return name.endswith(".rec")


def _has_face_layout(table: RecordTable) -> bool:
    # A label array on key 0 is not enough: ordinary multi-label files have that too.
    header = (table.keys.astype(str) == "0") if table.keys.dtype.kind == "U" else table.keys == 0
    return bool(np.any(header & (table.image_lengths == 0) & (table.flags > 0)))


def _image_records(table: RecordTable) -> Bools:
    """Outside the face layout an empty record stays, so that reading it reports it."""
    bookkeeping: Bools = (table.image_lengths == 0) & (table.flags > 0) & _has_face_layout(table)
    return ~bookkeeping


def _comparable(keys: Any) -> Any:
    """NumPy joins signed and unsigned 64-bit integers as floats."""
    if keys.dtype != np.uint64:
        return keys
    return keys.astype(np.int64 if keys.max() < 2**63 else object)


def _indexes(paths: list[str], index: Any) -> list[str | None]:
    if index is False:
        return [None] * len(paths)
    if index is None or index is True:
        beside = [f"{posixpath.splitext(files.without_query(path))[0]}.idx" for path in paths]
        return [path if index or files.offers(path) else None for path in beside]
    given: list[str | None] = [*expand_all("index", index)]
    if len(given) != len(paths):
        raise ValueError(f"index names {len(given)} files, but there are {len(paths)} .rec files")
    return given
