"""Reads what a source must know of its Parquet files: row groups, labels and class names."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline._errors import DataError
from feedline._runtime.files import Status
from feedline._runtime.index_cache import Index, cached_index, to_json
from feedline._sources.indexing import Shard, scan_all
from feedline._sources.sharded import parquet_columns as columns
from feedline._sources.sharded.label_search import EXAMPLES, fields_line
from feedline._sources.sharded.parquet_fields import Fields, class_names, named_fields, usual_fields
from feedline._sources.sharded.parquet_file import footer_of, opened, size_in_memory
from feedline._sources.sharded.parquet_labels import stored_labels
from feedline._sources.sharded.parquet_partitions import Partitions

LARGEST_ROW_GROUP = 4 << 30
# Up to here each type holds every whole number.
_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 2**24, 2**53


class ParquetFiles:
    """Files whose fields are those of the first.

    Args:
        may_round: whether a matrix may have whole numbers that float32 cannot hold.

    Attributes:
        matrices: the fields that join columns of numbers.
        read_columns: those that are read with each batch.
    """

    def __init__(
        self,
        files: list[Shard],
        fields: Mapping[str, str] | None,
        may_round: bool,
        cache: Path | None,
    ) -> None:
        self._cache = cache
        self.files, self._given, self._may_round = files, fields, may_round
        self.partitions = Partitions([location for location, _ in files])
        location, status = files[0]
        with opened(location, status, footer_of(location, status)) as first:
            self.schema = self.partitions.widened(first.schema_arrow, location)
            self.fields = self._fields_of(first, location)
        stored = {name: of for name, of in self.fields.items() if name != "label"}
        self.read_columns = sorted({column for of in stored.values() for column in of})
        self.matrices = {
            name: of
            for name, of in stored.items()
            if len(of) > 1 or (name == "data" and columns.are_numbers(self.schema, of))
        }

    def footers(self) -> list[Index]:
        """Returns each file's "classes", and its groups' "counts", "sizes" and "first_sizes"."""
        return self._each(("parquet-footer-1",), self._scan, self.files)

    def labels(self, groups: Mapping[int, Sequence[int]] | None = None) -> list[Index]:
        """Returns the labels of each file, as `stored_labels` gives them, with their "counts".

        Args:
            groups: limits that to some row groups of some files, by the files' numbers.
        """
        chosen = {self.files[number][0]: own for number, own in (groups or {}).items()}

        def read(file: Any, location: str) -> Index:
            return self._labels(file, location, chosen.get(location))

        shards = self.files if groups is None else [self.files[number] for number in groups]
        return self._each(("parquet-labels-1", groups), read, shards)

    def _each(
        self, kind: tuple[object, ...], read: Callable[[Any, str], Index], shards: list[Shard]
    ) -> list[Index]:
        options = (self.fields, self._types(self.schema), self._given is None, self._may_round)

        def index(location: str, status: Status) -> Index:
            def build() -> Index:
                with opened(location, status, footer_of(location, status)) as file:
                    return read(file, location)

            return cached_index(self._cache, (*kind, location, *options), status.stamp, build)

        return scan_all(index, shards)

    def _fields_of(self, file: Any, location: str) -> Fields:
        def examples(column: str) -> list[Any]:
            if not file.metadata.num_rows:
                return [None]
            if column not in file.schema_arrow.names:  # a partition, whose value repeats
                return [self.partitions.value(location, column)] * 2
            rows = next(file.iter_batches(EXAMPLES, columns=[column], use_threads=False))
            return list(rows[column].to_pylist())

        schema = self.partitions.widened(file.schema_arrow, location)
        if self._given is not None:
            return named_fields(self._given, schema, location)
        return usual_fields(file.schema_arrow, schema, examples, location)

    def _types(self, schema: Any) -> dict[str, str | None]:
        wanted = [column for stored in self.fields.values() for column in stored]
        return {n: str(schema.field(n).type) if n in schema.names else None for n in wanted}

    def _scan(self, file: Any, location: str) -> Index:
        self._require_same_columns(file, location)
        groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
        sizes = [size_in_memory(group, self.read_columns) for group in groups]
        if max(sizes, default=0) > LARGEST_ROW_GROUP:
            raise DataError(
                f"a row group has {max(sizes):,} bytes, and the limit is "
                f"{LARGEST_ROW_GROUP:,}; write it again with a smaller row_group_size",
                location,
            )
        if not self._may_round:
            self._require_exact(file, groups, location)
        # Release 0.1 took every number for 8 bytes, and that decided its order.
        first_sizes = [size_in_memory(group, self.read_columns, {}) for group in groups]
        label = ",".join(self.fields.get("label", []))
        return {
            "counts": np.array([group.num_rows for group in groups], np.int64),
            "sizes": np.array(sizes, np.int64),
            "first_sizes": np.array(first_sizes, np.int64),
            "classes": to_json(class_names(file.schema_arrow, label)),
        }

    def _require_same_columns(self, file: Any, location: str) -> None:
        expected, first = self._types(self.schema), self.files[0][0]
        schema = self.partitions.widened(file.schema_arrow, location)
        for name, found in self._types(schema).items():
            if found != expected[name]:
                raise DataError(
                    f"its column {name!r} is {found or 'missing'}, "
                    f"but is {expected[name]} in {first}",
                    location,
                )
        if self._given is None and location != first and file.metadata.num_rows:
            own = self._fields_of(file, location)
            # A caption beside an image and its label is an extra that only some files may have.
            if "image" in own and "label" in self.fields:
                own.pop("text", None)
            for column in (n for of in own.values() for n in of if n not in self.schema.names):
                line = fields_line(**{name: ",".join(of) for name, of in self.fields.items()})
                raise DataError(
                    f"it has the column {column!r}, which {first} lacks; pass {line} to read "
                    "only what both have",
                    location,
                )

    def _require_exact(self, file: Any, groups: list[Any], location: str) -> None:
        """Refuses whole numbers, such as ids or times, that float32 would round to each other."""
        wanted = {column for stored in self.matrices.values() for column in stored}
        large = {
            chunk.path_in_schema
            for group in groups
            for chunk in map(group.column, range(group.num_columns))
            if chunk.path_in_schema in wanted and _may_be_large(chunk)
        }
        for column in sorted(large | wanted.difference(file.schema_arrow.names)):
            table = file.read([column], use_threads=False)
            values = self.partitions.completed(table, location, [column])[column].drop_null()
            if (number := _rounded(values.to_numpy())) is not None:
                wider = 'pass dtype="float64"'
                if abs(number) > _EXACT_IN_FLOAT64:
                    wider = "give the column a field of its own in `fields`"
                raise DataError(
                    f"its column {column!r} has {number}, which float32 would round to "
                    f'{np.float32(number):.0f}; {wider}, or dtype="float32" to accept that',
                    location,
                )

    def _labels(self, file: Any, location: str, groups: Sequence[int] | None) -> Index:
        stored = self.fields["label"]
        if groups is None:
            table = file.read(stored, use_threads=False)
        else:
            table = file.read_row_groups(groups, stored, use_threads=False)
        table = self.partitions.completed(table, location, stored)
        try:
            counts = {"counts": np.array([table.num_rows])}
            return stored_labels([table[name] for name in stored]) | counts
        except TypeError:
            raise DataError(
                f"its labels are {table[stored[0]].type}, not numbers or names; "
                'in `fields`, give that column another name than "label"',
                location,
            ) from None


def _may_be_large(chunk: Any) -> bool:
    if chunk.physical_type not in ("INT32", "INT64", "DOUBLE"):
        return False
    known = chunk.statistics
    return not (known and known.has_min_max) or max(known.max, -known.min) > _EXACT_IN_FLOAT32


def _rounded(values: Any) -> int | None:
    """A value that float32 cannot hold, if all are whole numbers."""
    if values.dtype.kind == "f":  # as pandas stores integers with gaps
        values = values[np.isfinite(values)]
        if np.any((values != np.trunc(values)) | (np.abs(values) > _EXACT_IN_FLOAT64)):
            return None
    with np.errstate(invalid="ignore"):
        changed = values[values.astype(np.float32).astype(values.dtype) != values]
    return int(changed[0]) if len(changed) else None
