"""MXNet's .lst files: an id, labels and a path on each line."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from feedline import DataError
from feedline._interface.formats import is_number, read_lines


class Entry(NamedTuple):
    """One line of a list, with its line number."""

    line: int
    id: int
    labels: list[float]
    # Empty if the line holds nothing but numbers, without tabs.
    path: str

    def __str__(self) -> str:
        return "\t".join([str(self.id), *(f"{label:f}" for label in self.labels), self.path])


def can_be_listed(path: str) -> bool:
    """Whether a path survives being written to a list and read back."""
    return path == path.strip() and not any(separator in path for separator in "\t\r\n")


def read_entries(file: Path) -> Iterator[Entry]:
    """Yields the lines of a list. Raises DataError for a malformed one."""
    for number, line in enumerate(read_lines(file), 1):
        if not (line := line.strip()):
            continue
        # A path may hold spaces, or be a number.
        head, _, path = line.rpartition("\t")
        fields = head.split()
        if len(fields) < 2:
            fields = line.split()
            count = next((i for i, field in enumerate(fields) if not is_number(field)), len(fields))
            fields, path = fields[:count], "".join(line.split(None, count)[count:])
        try:
            entry = Entry(number, int(fields[0]), list(map(float, fields[1:])), path.strip())
        except (ValueError, IndexError):
            entry = None
        if entry is None or not entry.labels or not 0 <= entry.id < 2**64:
            cause = f"expected an id, labels and a path, not {line[:60]!r}"
            raise DataError(cause, file, line=number)
        yield entry
