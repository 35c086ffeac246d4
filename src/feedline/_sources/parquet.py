"""Rows of Parquet files."""

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline import _checks
from feedline._errors import BadSamples, DataError
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index, cached_index
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources import parquet_columns as columns
from feedline._sources.base import Samples, Source
from feedline._sources.blocks import Blocks
from feedline._sources.fields import Labels, from_json, parse_fields, to_json, unpacking
from feedline._sources.order import Order
from feedline._sources.patterns import find_shards
from feedline._sources.shards import scan_all
from feedline._types import Ints, PathLike

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
LARGEST_ROW_GROUP = 4 << 30


class Parquet(Source):
    """Parquet files, with images as bytes or as Hugging Face data sets store them. Needs pyarrow.

    Args:
        paths: a file, a folder, a pattern such as "data/train-*.parquet", or a list of these.
        fields: the column of each field, as in {"image": "img", "label": "fine_label"}. Several
            numeric columns, as in {"data": "x,y,z"}, make one float32 matrix. By default the image
            with its label and text, or without an image all columns.
        cache_dir: where the files' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        fields: Mapping[str, str] | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        _checks.import_extra("pyarrow.parquet", "parquet")
        self._files = find_shards(paths, lambda name: name.endswith(PARQUET_SUFFIXES), ".parquet")
        with _opened(*self._files[0]) as first:
            self._schema = first.schema_arrow
        self._choose_fields(fields)

        folder = cache_folder(cache_dir)

        def index(location: str, status: files.Status) -> Index:
            key = ("parquet-1", location, self._fields, self._types(self._schema))
            return cached_index(folder, key, status.stamp, lambda: self._scan(location, status))

        indexes = scan_all(index, self._files)
        groups = np.array([len(index["counts"]) for index in indexes])
        counts, sizes = (np.concatenate([of[n] for of in indexes]) for n in ("counts", "sizes"))
        if not counts.sum():
            raise DataError("it holds no rows", self._files[0][0])
        self._file_of_group = np.repeat(np.arange(len(groups)), groups)
        self._first_group = groups.cumsum() - groups
        self._blocks = Blocks(counts, sizes, np.arange(len(counts)))
        self._ends = counts.cumsum()

        self._labels = None
        if "label" in self._fields:
            labels = [label for index in indexes for label in from_json(index["labels"])]
            self._labels = Labels(
                labels, columns.class_names(self._schema, self._fields["label"][0])
            )
        elif fields is None and list(self._fields) == ["image"]:
            self._labels, self._unpacked = Labels([0] * len(self)), ("image", "label")
        self.classes = self._labels.classes if self._labels else []

    def _choose_fields(self, fields: Mapping[str, str] | None) -> None:
        schema, location = self._schema, self._files[0][0]
        self._fields = columns.usual_fields(schema) if fields is None else {}
        for name, alternatives in ({} if fields is None else parse_fields(fields)).items():
            choices = [
                [text] if text in schema.names else [part.strip() for part in text.split(",")]
                for text in alternatives
            ]
            if not (found := [choice for choice in choices if set(choice) <= set(schema.names)]):
                raise DataError(
                    f"it has no column {' or '.join(alternatives)} for the field {name!r}; "
                    f"found: {', '.join(schema.names[:50])}",
                    location,
                )
            self._fields[name] = found[0]
        for name, stored in self._fields.items():
            if len(stored) > 1 and not columns.are_numbers(schema, stored):
                raise DataError(f"the columns of the field {name!r} are not all numbers", location)
            if name == "image" and not columns.holds_images(of := schema.field(stored[0]).type):
                raise DataError(f"the column {stored[0]!r} holds {of}, not image files", location)
        self._has_images = "image" in self._fields
        self._unpacked = unpacking(self._fields)
        self._read_columns = sorted(
            {column for name, of in self._fields.items() if name != "label" for column in of}
        )

    def _types(self, schema: Any) -> dict[str, str | None]:
        wanted = [column for stored in self._fields.values() for column in stored]
        return {n: str(schema.field(n).type) if n in schema.names else None for n in wanted}

    def _scan(self, location: str, status: files.Status) -> Index:
        with _opened(location, status) as file:
            expected = self._types(self._schema)
            for name, found in self._types(file.schema_arrow).items():
                if found != expected[name]:
                    raise DataError(
                        f"its column {name!r} is {found or 'missing'}, "
                        f"but is {expected[name]} in {self._files[0][0]}",
                        location,
                    )
            groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
            sizes = [self._size_in_memory(group) for group in groups]
            if max(sizes, default=0) > LARGEST_ROW_GROUP:
                raise DataError(
                    f"a row group has {max(sizes):,} bytes, and the limit is "
                    f"{LARGEST_ROW_GROUP:,}; write it again with a smaller row_group_size",
                    location,
                )
            labels: list[Any] = []
            if stored := self._fields.get("label"):
                table = file.read(stored, use_threads=False)
                parts = [table[name].to_pylist() for name in stored]
                labels = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        try:
            stored_labels = to_json(labels)
        except TypeError:
            raise DataError(
                f"its labels are {type(labels[0]).__name__}, not numbers or names; "
                'in `fields`, give that column another name than "label"',
                location,
            ) from None
        counts = np.array([group.num_rows for group in groups], np.int64)
        return {"counts": counts, "sizes": np.array(sizes, np.int64), "labels": stored_labels}

    def _size_in_memory(self, group: Any) -> int:
        # A dictionary-encoded number takes a few bits in the file and eight bytes in memory.
        return sum(
            max(chunk.total_uncompressed_size, 8 * chunk.num_values)
            for chunk in map(group.column, range(group.num_columns))
            if {chunk.path_in_schema, chunk.path_in_schema.partition(".")[0]}
            & set(self._read_columns)
        )

    def __len__(self) -> int:
        return int(self._ends[-1])

    @functools.cached_property
    def keys(self) -> list[int]:
        """Each row's number in its file."""
        numbers: list[int] = self._place(np.arange(len(self)))[1].tolist()
        return numbers

    @functools.cached_property
    def labels(self) -> Any:
        """None without a field "label". A label that is missing shows as -1."""
        return self._labels.all() if self._labels else None

    def _shuffled(self, seed: int, epoch: int) -> Order:
        return self._blocks.shuffled(seed, epoch)

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        causes = self._labels.causes(indices) if self._labels else {}
        with workers.shared.timing("reading"):
            table = self._rows(indices, workers, causes) if self._read_columns else {}
        arrays = {name: table[name].combine_chunks() for name in self._read_columns}
        images, fields = None, {}
        for name, stored in self._fields.items():
            if name == "image":
                images = _image_files(arrays[stored[0]], causes)
            elif name != "label" and not self._is_matrix(name):
                rows = columns.missing_rows(arrays[stored[0]])
                causes |= dict.fromkeys(rows, f"its column {stored[0]!r} is null")
        if causes:
            raise BadSamples(causes)
        for name, stored in self._fields.items():
            if self._is_matrix(name):
                parts = [columns.to_field(arrays[column]) for column in stored]
                fields[name] = np.stack([part.astype(np.float32) for part in parts], axis=1)
            elif name not in ("image", "label"):
                fields[name] = columns.to_field(arrays[stored[0]])
        return Samples(images, fields | ({"label": self._labels[indices]} if self._labels else {}))

    def _is_matrix(self, field: str) -> bool:
        stored = self._fields[field]
        several = len(stored) > 1 or (field == "data" and columns.are_numbers(self._schema, stored))
        return several and field != "label"

    def _rows(self, indices: Ints, workers: Workers, causes: dict[int, str]) -> Any:
        def load(groups: list[int]) -> list[Any]:
            tasks = [workers.samples.submit(self._read_group, group) for group in groups]
            return [task.result() for task in tasks]

        tables, places = [], []
        unread: dict[int, str] = {}
        wanted = self._ends.searchsorted(indices, side="right")
        for group, rows, table in self._blocks.read(wanted, load):
            if isinstance(table, _Damaged):
                unread |= dict.fromkeys(rows.tolist(), table.cause)
            else:
                tables.append(table.take(indices[rows] - self._blocks.starts[group]))
                places.append(rows)
        if unread:
            raise BadSamples(causes | unread)
        joined = sys.modules["pyarrow"].concat_tables(tables, promote_options="default")
        return joined.take(np.argsort(np.concatenate(places)))

    def _read_group(self, group: int) -> Any:
        number = self._file_of_group[group]
        within = int(group - self._first_group[number])
        try:
            with _opened(*self._files[number]) as file:
                table = file.read_row_group(within, self._read_columns, use_threads=False)
        except _Damaged as error:
            return _Damaged(f"in row group {within}: {error.cause}")
        if len(table) != self._blocks.counts[group]:
            return _Damaged("the file has changed since the source was made")
        return table

    def _place(self, indices: Any) -> tuple[Any, Any]:
        numbers = self._file_of_group[self._ends.searchsorted(indices, side="right")]
        return numbers, indices - self._blocks.starts[self._first_group[numbers]]

    def _error(self, index: int, cause: str) -> DataError:
        number, row = self._place(index)
        return DataError(cause, self._files[number][0], int(row), index=index)

    def __repr__(self) -> str:
        return f"<Parquet: {len(self):,} rows in {len(self._files):,} files>"


class _Damaged(DataError):
    """What pyarrow refuses, as opposed to a file that is out of reach."""


@contextlib.contextmanager
def _opened(location: str, status: files.Status) -> Iterator[Any]:
    parquet = _checks.import_extra("pyarrow.parquet", "parquet")
    with files.open_file(location, status.size) as file:
        # pyarrow asks for exactly what it needs, so reading ahead would only waste requests.
        source = getattr(file, "raw", file) if files.is_remote(location) else location
        try:
            with parquet.ParquetFile(
                source, pre_buffer=False, page_checksum_verification=True
            ) as f:
                yield f
        except DataError:
            raise
        except (OSError, sys.modules["pyarrow"].ArrowException, UnicodeError) as error:
            raise _Damaged(f"it is cut, damaged or not Parquet: {error}", location) from error


def _image_files(array: Any, causes: dict[int, str]) -> Ranges:
    if array.type.num_fields:
        array = array.flatten()[array.type.get_field_index("bytes")]
    images = array.to_pylist()
    if array.null_count:
        rows = [row for row, image in enumerate(images) if image is None]
        causes |= dict.fromkeys(rows, "its image has no bytes; a stored path is not followed")
    return Ranges.of_bytes(images)
