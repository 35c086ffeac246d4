"""Rows of Parquet files."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline import _checks
from feedline._errors import BadSamples, DataError
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index, cached_index, from_json, to_json
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._sources.blocks import Blocks
from feedline._sources.indexing import scan_all
from feedline._sources.order import Order
from feedline._sources.patterns import find_shards
from feedline._sources.sharded import parquet_columns as columns
from feedline._sources.sharded.fields import Labels, parse_fields, unpacking
from feedline._sources.sharded.parquet_file import Damaged, opened, read_group, size_in_memory
from feedline._sources.sharded.parquet_partitions import Partitions, partitioned_names
from feedline._types import Ints, PathLike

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
        self._files = find_shards(paths, is_parquet_name, ".parquet", partitioned_names)
        self._partitions = Partitions([location for location, _ in self._files])
        with opened(*self._files[0]) as first:
            self._choose_fields(fields, first.schema_arrow)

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
        self._ends, self._sizes = counts.cumsum(), sizes

        self._labels = None
        if "label" in self._fields:
            labels = [label for index in indexes for label in from_json(index["labels"])]
            self._labels = Labels(
                labels, columns.class_names(self._schema, self._fields["label"][0])
            )
        elif fields is None and list(self._fields) == ["image"]:
            self._labels, self._unpacked = Labels([0] * len(self)), ("image", "label")
        self.classes = self._labels.classes if self._labels else []

    def _choose_fields(self, fields: Mapping[str, str] | None, in_file: Any) -> None:
        location = self._files[0][0]
        schema = self._schema = self._partitions.widened(in_file, location)
        self._fields = columns.usual_fields(in_file, schema.names) if fields is None else {}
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
        self._plain_fields = [name for name in self._fields if name not in ("image", "label")]
        self._plain_columns = sorted({c for name in self._plain_fields for c in self._fields[name]})
        self._read_columns = sorted({*self._plain_columns, *self._fields.get("image", ())})

    def _types(self, schema: Any) -> dict[str, str | None]:
        wanted = [column for stored in self._fields.values() for column in stored]
        return {n: str(schema.field(n).type) if n in schema.names else None for n in wanted}

    def _scan(self, location: str, status: files.Status) -> Index:
        with opened(location, status) as file:
            expected = self._types(self._schema)
            schema = self._partitions.widened(file.schema_arrow, location)
            for name, found in self._types(schema).items():
                if found != expected[name]:
                    raise DataError(
                        f"its column {name!r} is {found or 'missing'}, "
                        f"but is {expected[name]} in {self._files[0][0]}",
                        location,
                    )
            groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
            sizes = [size_in_memory(group, self._read_columns) for group in groups]
            if max(sizes, default=0) > LARGEST_ROW_GROUP:
                raise DataError(
                    f"a row group has {max(sizes):,} bytes, and the limit is "
                    f"{LARGEST_ROW_GROUP:,}; write it again with a smaller row_group_size",
                    location,
                )
            labels: list[Any] = []
            if stored := self._fields.get("label"):
                table = self._partitions.completed(
                    file.read(stored, use_threads=False), location, stored
                )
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

    def _identity(self) -> Iterator[Any]:
        yield from super()._identity()
        yield from self._blocks.identity()

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        causes = self._labels.causes(indices) if self._labels else {}
        with workers.shared.timing("reading"):
            images, arrays = self._rows(indices, workers, causes)
        for name in self._plain_fields:
            if not self._is_matrix(name):
                (column,) = self._fields[name]
                rows = columns.missing_rows(arrays[column])
                causes |= dict.fromkeys(rows, f"its column {column!r} is null")
        if causes:
            raise BadSamples(causes)
        fields = {"label": self._labels[indices]} if self._labels else {}
        for name in self._plain_fields:
            parts = [columns.to_field(arrays[column]) for column in self._fields[name]]
            matrix = self._is_matrix(name)
            fields[name] = np.stack(parts, axis=1).astype(np.float32) if matrix else parts[0]
        return Samples(Ranges.of_bytes(images) if self._has_images else None, fields)

    def _is_matrix(self, field: str) -> bool:
        stored = self._fields[field]
        return len(stored) > 1 or (field == "data" and columns.are_numbers(self._schema, stored))

    def _rows(
        self, indices: Ints, workers: Workers, causes: dict[int, str]
    ) -> tuple[list[bytes], dict[str, Any]]:
        """The image files, and an Arrow array for each other column. Adds to `causes`."""

        def load(groups: list[int]) -> list[Any]:
            tasks = [workers.samples.submit(self._read_group, group) for group in groups]
            return [task.result() for task in tasks]

        images = [b""] * len(indices)
        pieces: dict[str, list[Any]] = {column: [] for column in self._plain_columns}
        places = []
        unread: dict[int, str] = {}
        wanted = self._ends.searchsorted(indices, side="right")
        for number, rows, group in self._blocks.read(wanted, load) if self._read_columns else ():
            if isinstance(group, Damaged):
                unread |= dict.fromkeys(rows.tolist(), group.cause)
                continue
            within = indices[rows] - self._blocks.starts[number]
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

    def _read_group(self, group: int) -> columns.Group | Damaged:
        number = self._file_of_group[group]
        within = int(group - self._first_group[number])
        location, status = self._files[number]
        table = read_group(location, status, within, self._read_columns)
        if isinstance(table, Damaged):
            return table
        table = self._partitions.completed(table, location, self._read_columns)
        image = self._fields["image"][0] if self._has_images else None
        return columns.Group.of(table, image, self._plain_columns, self._sizes[group])

    def _place(self, indices: Any) -> tuple[Any, Any]:
        numbers = self._file_of_group[self._ends.searchsorted(indices, side="right")]
        return numbers, indices - self._blocks.starts[self._first_group[numbers]]

    def _error(self, index: int, cause: str) -> DataError:
        number, row = self._place(index)
        return DataError(cause, self._files[number][0], int(row), index=index)

    def __repr__(self) -> str:
        return f"<Parquet: {len(self):,} rows in {len(self._files):,} files>"


def is_parquet_name(name: str) -> bool:
    return name.endswith((".parquet", ".parq", ".pq"))
