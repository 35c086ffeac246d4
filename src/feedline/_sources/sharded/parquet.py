"""Rows of Parquet files."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline import _checks
from feedline._data.ragged import spans
from feedline._errors import BadSamples, DataError, Location, warn
from feedline._fields.kind import Kind
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index, from_json
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.blocks import BlockMap, BlockReader
from feedline._sources.fingerprints import Outlined
from feedline._sources.first_block_order import FirstBlocks
from feedline._sources.indexing import Shard
from feedline._sources.order import Order, rows_by_value
from feedline._sources.patterns import find_shards
from feedline._sources.sharded import numbering
from feedline._sources.sharded import parquet_columns as columns
from feedline._sources.sharded.fields import Declarations, unpacking
from feedline._sources.sharded.labels import Labels, classes_among, refuse_classes
from feedline._sources.sharded.labels_as_read import LabelsAsRead
from feedline._sources.sharded.numbering import Classes, ErrorAt, StoredNames
from feedline._sources.sharded.parquet_fields import class_names
from feedline._sources.sharded.parquet_file import Damaged, read_group
from feedline._sources.sharded.parquet_index import ParquetFiles
from feedline._sources.sharded.parquet_label_sample import label_sample
from feedline._sources.sharded.parquet_labels import distinct_labels, joined_labels
from feedline._sources.sharded.parquet_partitions import partitioned_names
from feedline._sources.sharded.parquet_slices import mixing_slices
from feedline._sources.sharded.training_split import require_training_numbers
from feedline._types import Ints, PathLike

_TYPES = ("float32", "float64")


class Parquet(Source):
    """Parquet files, with images as bytes or as Hugging Face data sets store them. Needs pyarrow.

    Args:
        paths: a file, a folder, a pattern such as "data/train-*.parquet", or a list of these.
        fields: the column of each field, as in {"image": "img", "label": "fine_label"}. Several
            numeric columns, as in {"data": "x,y,z"}, make one matrix, and a kind such as
            `fl.Mask("annotation")` says what a field is. By default the image with its label and
            text, or without an image all columns.
        classes: the class names in label order, such as the training set's `classes`; or "text"
            or "numeric" for the names that the files have, sorted in that way.
        dtype: that of matrices, "float32" or "float64". By default float32, and whole numbers that
            it would round are refused.
        cache_dir: where the files' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    _has_blocks = True

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        fields: Mapping[str, str | Kind] | None = None,
        classes: Classes = None,
        dtype: Any = None,
        cache_dir: CacheDir = None,
    ) -> None:
        _checks.import_extra("pyarrow.parquet", "parquet")
        self._declared = Declarations(fields, classes)
        self._given_classes = numbering.checked(self._declared.classes)
        self._dtype = _checks.number_type("dtype", "float32" if dtype is None else dtype, _TYPES)
        self._files = find_shards(paths, is_parquet_name, ".parquet", partitioned_names)
        self._open = functools.partial(
            ParquetFiles,
            fields=self._declared.plain,
            may_round=dtype is not None,
            cache=cache_folder(cache_dir),
        )
        stored = self._open(self._files)
        self._set_fields(stored)
        if dtype is not None and not self._matrices:
            raise ValueError(f"dtype is for a matrix of columns, but the fields are {self._fields}")

        indexes = stored.footers()
        groups = np.array([len(index["counts"]) for index in indexes])
        counts, sizes = (np.concatenate([of[n] for of in indexes]) for n in ("counts", "sizes"))
        if not counts.sum():
            raise DataError("it holds no rows", self._files[0][0])
        self._file_of_group = np.repeat(np.arange(len(groups)), groups)
        self._first_group = groups.cumsum() - groups
        self._groups = BlockMap(counts, sizes, np.arange(len(counts)))
        first_sizes = np.concatenate([index["first_sizes"] for index in indexes])
        self._first_blocks = FirstBlocks(counts, first_sizes, self._groups.runs)

        self._labels: Labels | None = None
        self._late_labels: LabelsAsRead | None = None
        if "label" in self._fields:
            self._set_labels(stored, self._stored_names(indexes))
        else:
            refuse_classes(self._given_classes, self._files[0][0])
            if fields is None and list(self._fields) == ["image"]:
                self._labels = Labels.of_codes([0], np.zeros(len(self), np.int8), None, self._error)
        self.classes = self._labels.classes if self._labels else []
        names = [*self._fields, *["label"] * (bool(self._labels) and "label" not in self._fields)]
        self.schema = self._declared.schema(names, unpacking(names))
        self._slices = mixing_slices(self._groups, self._known_labels())
        self._readers = [
            BlockReader(of.sizes, of.usual_size) for of in (self._groups, self._slices)
        ]

    def _set_fields(self, stored: ParquetFiles) -> None:
        self._fields, self._partitions = stored.fields, stored.partitions
        self._matrices, self._read_columns = stored.matrices, stored.read_columns
        self._has_images = "image" in self._fields
        self._plain_fields = [name for name in self._fields if name not in ("image", "label")]
        self._plain_columns = sorted({c for name in self._plain_fields for c in self._fields[name]})
        # Concat and Mix match the columns of these fields by name.
        self._column_names = {
            name: of for name, of in self._fields.items() if name in self._matrices or of[1:]
        }

    def _set_labels(self, stored: ParquetFiles, names: StoredNames) -> None:
        """Reads the labels of all rows, or those of a sample if the others can come later."""
        self._class_names = names
        if sample := label_sample(stored, self._groups, self._file_of_group, self._given_classes):
            groups, indexes = sample
            rows = spans(self._groups.starts[groups], self._groups.counts[groups])
            self._labels = self._joined_labels(
                indexes, groups, lambda row, cause: self._error(int(rows[row]), cause)
            )
            form, remedy = self._labels.form, "write all labels in one type"
            self._late_labels = LabelsAsRead(form, self._given_classes, names, remedy)
            self._plain_columns = sorted({*self._plain_columns, *self._fields["label"]})
            self._read_columns = sorted({*self._read_columns, *self._fields["label"]})
        else:
            self._labels = self._joined_labels(stored.labels(), slice(None), self._error)
        if self._labels.classes and self._given_classes is None:
            classes, locations = self._labels.classes, [location for location, _ in self._files]
            require_training_numbers(classes, locations, is_parquet_name, self._classes_in)

    def _joined_labels(self, indexes: list[Index], groups: Ints | slice, error: ErrorAt) -> Labels:
        """Returns the labels of some row groups, numbered as the source numbers them."""
        labels, names = joined_labels(indexes, self._given_classes, error), self._class_names
        if not labels.are_words:
            owners = names.owners[self._file_of_group[groups]].repeat(self._groups.counts[groups])
            labels.name(names._replace(owners=owners), self._given_classes, error)
        return labels

    def _classes_in(self, shards: list[Shard]) -> list[str]:
        """Returns the classes of other files, read as these are."""
        others = self._open(shards)
        if "label" not in others.fields:
            return []
        names = class_names(others.schema, others.fields["label"][0])
        return names or classes_among(distinct_labels(others.labels()))

    def _stored_names(self, indexes: list[Index]) -> StoredNames:
        """Returns those of each file's ClassLabel, with an owner for each file."""
        places: dict[bytes, int] = {}
        lists: list[tuple[str, list[str]]] = []
        owners = []
        for (location, _), index in zip(self._files, indexes, strict=True):
            owners.append(places.setdefault(index["classes"].tobytes(), len(places)))
            if len(lists) < len(places):
                lists.append((location, from_json(index["classes"])))
        return StoredNames(lists, np.array(owners, np.min_scalar_type(len(lists))))

    def __len__(self) -> int:
        return len(self._groups)

    @functools.cached_property
    def keys(self) -> list[int]:
        """Each row's number in its file."""
        numbers: list[int] = self._place(np.arange(len(self)))[1].tolist()
        return numbers

    @functools.cached_property
    def labels(self) -> Any:
        """Each row's label, or None without a field "label". One that is missing shows as -1.

        Of a large remote table, this reads the whole column.
        """
        if self._late_labels:
            indexes = self._open(self._files).labels()
            return self._joined_labels(indexes, slice(None), self._error).all()
        return self._labels.all() if self._labels else None

    def _known_labels(self) -> Any:
        return None if self._late_labels else self.labels

    def _block_map(self) -> BlockMap:
        return self._slices

    def _first_shuffled(self, seed: int, epoch: int) -> Order:
        return self._first_blocks.shuffled(seed, epoch)

    def _identity(self) -> Iterator[Any]:
        outline = self._groups.counts, self._groups.sizes
        # The order of release 0.1 needs only the footers, so it is no cost to compare with.
        yield Outlined(outline, self._details, bool(self._late_labels), had_block_order=False)

    def _details(self) -> Iterator[Any]:
        yield from super()._identity()
        yield from self._first_blocks.identity()

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        known = None if self._late_labels else self._labels
        causes = known.causes(indices) if known else {}
        with workers.shared.timing("reading"):
            images, arrays = self._rows(indices, workers, causes)
        for name in self._plain_fields:
            if name not in self._matrices:
                (column,) = self._fields[name]
                rows = columns.missing_rows(arrays[column])
                causes |= dict.fromkeys(rows, f"its column {column!r} is null")
        fields = {"label": known[indices]} if known else {}
        if self._late_labels:
            fields["label"], unusable = self._late_labels.convert(
                columns.label_values(arrays[self._fields["label"][0]]),
                self._place(indices)[0],
                lambda row, cause: self._error(int(indices[row]), cause),
            )
            causes = unusable | causes
        if causes:
            raise BadSamples(causes)
        for name in self._plain_fields:
            parts = [columns.to_field(arrays[column]) for column in self._fields[name]]
            is_matrix = name in self._matrices
            fields[name] = np.stack(parts, axis=1).astype(self._dtype) if is_matrix else parts[0]
        if self._has_images:
            fields["image"] = Ranges.of_bytes(images)
        return self._declared.renamed(fields)

    def _rows(
        self, indices: Ints, workers: Workers, causes: dict[int, str]
    ) -> tuple[list[bytes], dict[str, Any]]:
        """The image files, and an Arrow array for each other column. Adds to `causes`."""
        # Rows that come in order use up a group before the next is wanted.
        is_sliced = self._slices is not self._groups and bool((np.diff(indices) < 0).any())
        blocks, reader = self._slices if is_sliced else self._groups, self._readers[is_sliced]
        if is_sliced and workers.shared.is_first(message := self._slow_shuffle()):
            warn(message)

        def load(numbers: list[int]) -> list[Any]:
            wanted = np.array(numbers)
            groups = self._groups.ends.searchsorted(blocks.starts[wanted], side="right")
            tasks = [
                workers.samples.submit(self._read_group, group, blocks, wanted[rows].tolist())
                for group, rows in rows_by_value(groups)
            ]
            return [block for task in tasks for block in task.result()]

        images = [b""] * len(indices)
        pieces: dict[str, list[Any]] = {column: [] for column in self._plain_columns}
        places = []
        unread: dict[int, str] = {}
        wanted = blocks.ends.searchsorted(indices, side="right")
        for number, rows, group in reader.read(wanted, load) if self._read_columns else ():
            if isinstance(group, Damaged):
                unread |= dict.fromkeys(rows.tolist(), group.cause)
                continue
            within = indices[rows] - blocks.starts[number]
            if self._has_images:
                # One at a time, since take() would copy each image twice more.
                for row, at in zip(rows.tolist(), within.tolist(), strict=True):
                    images[row] = group.images[at].as_py()
                    if images[row] is None:
                        causes[row] = "its image has no bytes; a stored path is not followed"
            for column, array in group.plain.items():
                pieces[column].append(array.take(within))
            places.append(rows)
        if unread:
            raise BadSamples(causes | unread)
        order = np.argsort(np.concatenate(places)) if pieces else None
        return images, {column: columns.joined(of).take(order) for column, of in pieces.items()}

    def _slow_shuffle(self) -> str:
        times = round(len(self._slices.counts) / len(self._groups.counts))
        return (
            f"{self._files[0][0]}: the rows are sorted by label, so mixing them reads each row "
            f"group about {times} times an epoch; write them shuffled, or in smaller row groups"
        )

    def _read_group(self, group: int, blocks: BlockMap, wanted: list[int]) -> list[Any]:
        """The `wanted` blocks of one row group, each as a Group or as Damaged."""
        number = self._file_of_group[group]
        within = int(group - self._first_group[number])
        location, status = self._files[number]
        table = read_group(location, status, within, self._read_columns)
        if isinstance(table, Damaged):
            return [table] * len(wanted)
        table = self._partitions.completed(table, location, self._read_columns)
        image = self._fields["image"][0] if self._has_images else None
        parts = [table]
        if blocks is not self._groups:
            # A slice would keep the whole group's memory.
            starts = (blocks.starts[wanted] - self._groups.starts[group]).tolist()
            counts = zip(starts, blocks.counts[wanted].tolist(), strict=True)
            parts = [table.take(np.arange(start, start + count)) for start, count in counts]
        return [
            columns.Group.of(part, image, self._plain_columns, size)
            for part, size in zip(parts, blocks.sizes[wanted].tolist(), strict=True)
        ]

    def _place(self, indices: Any) -> tuple[Any, Any]:
        numbers = self._file_of_group[self._groups.ends.searchsorted(indices, side="right")]
        return numbers, indices - self._groups.starts[self._first_group[numbers]]

    def locate(self, index: int) -> Location:
        number, row = self._place(index)
        return Location(self._files[number][0], int(row))

    def __repr__(self) -> str:
        return f"<Parquet: {len(self):,} rows in {len(self._files):,} files>"


def is_parquet_name(name: str) -> bool:
    return name.endswith((".parquet", ".parq", ".pq"))
