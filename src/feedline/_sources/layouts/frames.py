"""Takes the columns of a table from a file or from another library's object."""

import functools
import gzip
import json
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline import _checks
from feedline._errors import DataError, Location
from feedline._runtime import files
from feedline._signatures import Signature
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.layouts import delimited
from feedline._sources.layouts.arrow import arrow
from feedline._sources.layouts.columns import Column
from feedline._sources.spelling import literal
from feedline._sources.text import as_utf8, parse_json
from feedline._types import Ints


@dataclass
class Frame:
    """The named columns of a table.

    Attributes:
        file: the file that they come from, if any.
        features: what Hugging Face says of the columns, as its JSON has it.
    """

    columns: list[tuple[str, Column]]
    file: str | None = None
    # Each row's line, or the first row's if there are no gaps.
    lines: Ints | int | None = None
    features: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0][1]) if self.columns else 0

    def __contains__(self, name: object) -> bool:
        return name in self.names

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [name for name, _ in self.columns]

    def __getitem__(self, name: str | int) -> Column:
        """The column at a position or with a name, in any case if need be. Raises DataError."""
        if isinstance(name, int) and -len(self.columns) <= name < len(self.columns):
            return self.columns[name][1]
        found = [column for own, column in self.columns if own == name]
        found = found or [
            column for own, column in self.columns if own.lower() == str(name).lower()
        ]
        if len(found) != 1:
            fault = f"has {len(found)} columns" if found else "has no column"
            raise DataError(f"it {fault} {name!r}; it has {literal(self.names[:50])}", self.file)
        return found[0]

    def place(self, row: int) -> Location:
        """Where a row is in the file: its line if that is known, and otherwise its number."""
        if self.lines is None:
            return Location(self.file, row)
        line = self.lines + row if isinstance(self.lines, int) else self.lines[row]
        return Location(self.file, line=int(line))

    def class_names(self, path: Sequence[str | int]) -> list[str] | None:
        """The names of the Hugging Face ClassLabel at a path, or None if there is none."""
        feature: Any = self.features
        for key in (*path, "names"):
            while isinstance(feature, list) or "feature" in feature:
                feature = feature[0] if isinstance(feature, list) else feature["feature"]
            feature = feature.get(key) or {}
        return feature if isinstance(feature, list) else None


def frame_of(data: Any, delimiter: str | None = None, header: Sequence[str] | None = None) -> Frame:
    """Reads whatever `fl.Table` takes as its data. Raises DataError if it has no rows."""
    if isinstance(data, str | os.PathLike):
        frame = _from_file(files.locate("data", data), delimiter, header)
    else:
        _refuse_options(delimiter, header)
        frame = _from_object(data)
    if not len(frame):
        raise DataError("the table has no rows", frame.file)
    return frame


def bytes_of(file: str) -> bytes:
    """A whole file's content, uncompressed if it is in gzip."""
    with files.reading(file) as opened:
        data = opened.read()
    try:
        return gzip.decompress(data) if Signature.GZIP.matches(data) else data
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"its compression is damaged: {error}", file) from None


def _from_file(file: str, delimiter: str | None, header: Sequence[str] | None) -> Frame:
    pa = arrow()
    if (
        files.is_archived(file)
        and files.status(file).is_folder
        and len(inside := files.names_in(file)) == 1
    ):
        file = files.join(file, inside[0])  # such as train.csv.zip
    if Signature.PARQUET.matches(files.read_start(file, 16)):
        _refuse_options(delimiter, header)
        parquet = _checks.import_extra("pyarrow.parquet", "parquet")
        source = pa.BufferReader(bytes_of(file)) if files.is_remote(file) else file
        try:
            return _from_arrow(parquet.ParquetFile(source).read(), file)
        except (pa.ArrowException, OSError) as error:
            raise DataError(f"it is not a whole Parquet file: {error}", file) from None
    refuse_known_bad_file(data := bytes_of(file), file)
    if re.match(rb'\s*(\[\s*)?\{\s*"', data := as_utf8(data, file)):
        _refuse_options(delimiter, header)
        return _from_json(data, file)
    table, lines, mark = delimited.parse(data, file, delimiter, header)
    columns = [Column(cells, True, mark != ",") for cells in table.columns]
    return Frame(list(zip(table.column_names, columns, strict=True)), file, lines)


def _from_json(data: bytes, file: str) -> Frame:
    pa = arrow()
    if re.match(rb"\s*\[", data):
        return _from_records(parse_json(data, file), file)
    try:
        frame = _from_arrow(delimited.in_blocks(functools.partial(_json_lines, data)), file)
    except pa.ArrowException:  # a faulty line, or a column of several types
        lines = enumerate(data.splitlines())
        frame = _from_records(
            [parse_json(line, file, at) for at, line in lines if line.strip()], file
        )
    frame.lines = 1
    if data.count(b"\n") + (not data.endswith(b"\n")) != len(frame):
        numbers = [number for number, line in enumerate(data.splitlines(), 1) if line.strip()]
        frame.lines = np.array(numbers) if len(numbers) == len(frame) else None
    return frame


def _json_lines(data: bytes, block_size: int) -> Any:
    pa = arrow()
    reading = pa.json.ReadOptions(block_size=block_size)
    table = pa.json.read_json(pa.BufferReader(data), reading)
    if "timestamp" not in str(table.schema.types):
        return table
    # Text that looks like a date is still text.
    types = [each.with_type(_dates_as_text(each.type)) for each in table.schema]
    return pa.json.read_json(pa.BufferReader(data), reading, pa.json.ParseOptions(pa.schema(types)))


def _dates_as_text(kind: Any) -> Any:
    """The Arrow type with strings in place of its timestamps."""
    pa = arrow()
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_dates_as_text(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(_dates_as_text(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _from_records(records: Sequence[Any], file: str | None = None) -> Frame:
    if not all(isinstance(record, Mapping) for record in records):
        raise DataError("each row must be an object with named values", file)
    names = dict.fromkeys(name for record in records for name in record)
    return Frame([(str(n), _column([each.get(n) for each in records])) for n in names], file)


def _from_object(data: Any) -> Frame:
    pa, library = arrow(), type(data).__module__.partition(".")[0]
    if library == "datasets":
        if isinstance(data, Mapping):
            raise TypeError(f"the data set has the splits {list(data)}; pass one of them")
        if not hasattr(data, "__len__"):
            raise TypeError("a streamed data set has no random access; give it to fl.Typed")
        frame = _from_arrow(data.with_format("arrow")[:])
        frame.features = data.features.to_dict()
        return frame
    if library == "pandas" and hasattr(data, "columns"):
        if any(name is not None and name not in data for name in data.index.names):
            data = data.reset_index()
        return Frame([(str(name), _column(cells)) for name, cells in data.items()])
    if isinstance(data, Mapping):
        if len(set(map(len, data.values()))) > 1:
            raise ValueError("the columns differ in length")
        return Frame([(str(name), _column(cells)) for name, cells in data.items()])
    if isinstance(data, list):
        return _from_records(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"data must be a file, a table or a data set, not {type(data).__name__}")
    return _from_arrow(data if isinstance(data, pa.Table) else pa.table(data))


def _from_arrow(table: Any, file: str | None = None) -> Frame:
    notes = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    columns = list(zip(table.column_names, map(Column, table.columns), strict=True))
    return Frame(columns, file, features=notes.get("info", {}).get("features") or {})


def _column(cells: Any) -> Column:
    """A column of Python's or pandas' values, held by Arrow if it can hold them."""
    pa = arrow()
    # Arrow would turn a column of arrays into lists, and bytes of a file into numbers.
    if not isinstance(next(iter(cells), None), np.ndarray):
        try:
            held = pa.array(cells, from_pandas=True)
            return Column(held if isinstance(held, pa.ChunkedArray) else pa.chunked_array([held]))
        except (pa.ArrowException, OverflowError):
            pass
    plain = (None if isinstance(cell, float) and cell != cell else cell for cell in cells)
    return Column(np.fromiter(plain, object, len(cells)))


def _refuse_options(delimiter: str | None, header: Sequence[str] | None) -> None:
    if delimiter is not None or header is not None:
        raise ValueError("delimiter and header are only for files of delimited text")
