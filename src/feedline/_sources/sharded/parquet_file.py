"""Opens a Parquet file with pyarrow, and reads its row groups."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from feedline import _checks
from feedline._errors import DataError, UnreadableFileError
from feedline._runtime import files
from feedline._runtime.stamps import CHANGED
from feedline._signatures import SIGNATURE_BYTES
from feedline._sources.known_bad_files import refuse_known_bad_file

# Enough for the segments of most shuffles.
_FOOTERS_KEPT = 64
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}


class Damaged(DataError):
    """What pyarrow refuses, as opposed to a file that is out of reach."""


@contextlib.contextmanager
def opened(location: str, status: files.Status, footer: Any = None) -> Iterator[Any]:
    parquet = _checks.import_extra("pyarrow.parquet", "parquet")
    with files.open_file(location, stamp=status.stamp) as file:
        # pyarrow asks for exactly what it needs, so reading ahead would only waste requests.
        source = getattr(file, "raw", file) if files.is_remote(location) else location
        try:
            with parquet.ParquetFile(
                source, metadata=footer, pre_buffer=False, page_checksum_verification=True
            ) as parquet_file:
                yield parquet_file
        except DataError:
            raise
        except (OSError, sys.modules["pyarrow"].ArrowException, UnicodeError) as error:
            _require_unchanged(location, status)
            if error.args == (CHANGED,):
                raise UnreadableFileError(f"cannot be read: {CHANGED}", location) from None
            if footer is None:
                refuse_known_bad_file(files.read_start(location, SIGNATURE_BYTES), location)
            raise Damaged(f"it is cut, damaged or not Parquet: {error}", location) from error
        _require_unchanged(location, status)


def _require_unchanged(location: str, status: files.Status) -> None:
    """pyarrow opens a local file itself, and so may have read its successor."""
    if not files.is_remote(location):
        files.open_file(location, stamp=status.stamp).close()


def read_group(location: str, status: files.Status, group: int, columns: list[str]) -> Any:
    """A table, or Damaged."""
    try:
        with opened(location, status, footer_of(location, status)) as file:
            return file.read_row_group(group, columns, use_threads=False)
    except Damaged as error:
        return Damaged(f"in row group {group}: {error.cause}")
    except UnreadableFileError as error:
        return Damaged(error.cause)


def size_in_memory(group: Any, columns: list[str], widths: Mapping[str, int] = _WIDTHS) -> int:
    """`widths` has the bytes of a value of each type that does not take 8."""
    # A dictionary-encoded number takes a few bits in the file and its full width in memory.
    wanted = set(columns)
    return sum(
        max(chunk.total_uncompressed_size, widths.get(chunk.physical_type, 8) * chunk.num_values)
        for chunk in map(group.column, range(group.num_columns))
        if wanted & {chunk.path_in_schema, chunk.path_in_schema.partition(".")[0]}
    )


@functools.lru_cache(_FOOTERS_KEPT)
def footer_of(location: str, status: files.Status) -> Any:
    """Returns a file's metadata, which is read once while the file is in use."""
    with opened(location, status) as file:
        return file.metadata
