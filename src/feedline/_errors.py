"""The exceptions and warnings of feedline, beside TypeError and ValueError for wrong arguments."""

import inspect
import os
import warnings
from typing import Literal, NamedTuple

from feedline._secrets import without_secrets
from feedline._types import PathLike


class DataError(ValueError):
    """A file, record or line that cannot be loaded.

    Args:
        cause: what is wrong.
        path: the file, if the data came from one.
        record: the record's key, within a container.
        line: the line number, counted from 1, within a text file.
        index: the sample's index in its source, if it has one.

    Attributes:
        cause: what is wrong.
        path: the file or None. A URL is without its password and signature.
        record: the record's key or None.
        line: the line number or None.
        index: the sample's index or None.
    """

    def __init__(
        self,
        cause: str,
        path: PathLike | None = None,
        record: int | str | None = None,
        line: int | None = None,
        index: int | None = None,
    ) -> None:
        self.cause = without_secrets(cause)
        super().__init__(self.cause)
        self.path = None if path is None else without_secrets(os.fspath(path))
        self.record = record
        self.line = line
        self.index = index

    @property
    def place(self) -> str:
        """The file, record and line in words."""
        parts = [] if self.path is None else [printable(self.path)]
        if self.record is not None:
            parts.append(f"record {self.record}")
        if self.line is not None:
            parts.append(f"line {self.line}")
        return ", ".join(parts)

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[type["DataError"], tuple[object, ...]]:
        return type(self), (self.cause, self.path, self.record, self.line, self.index)


class UnreadableFileError(DataError, OSError):
    """A file that is refused, gone or changed, as opposed to a store that is out of reach."""


class MissingFileError(UnreadableFileError, FileNotFoundError):
    """A source's file or folder does not exist."""


def unreadable(path: PathLike, error: OSError) -> DataError:
    """The error for a source's file or folder that the system refuses to open."""
    if isinstance(error, FileNotFoundError):
        return MissingFileError("no such file or folder; check the path", path)
    return UnreadableFileError(f"cannot be read: {error.strerror or error}", path)


def amended(error: DataError, remark: str) -> DataError:
    """Returns a copy of the error with a remark after its cause."""
    return DataError(f"{error.cause}; {remark}", error.path, error.record, error.line, error.index)


class Location(NamedTuple):
    """Where a sample is stored: a file, and a record's key or a line within it."""

    path: PathLike | None = None
    record: int | str | None = None
    line: int | None = None

    def error(self, cause: str, index: int | None = None) -> DataError:
        """The error for the sample here, whose position in its source is `index`."""
        if isinstance(cause, PlacedCause):
            return cause.place.error(str(cause), index)
        path = self.path or getattr(cause, "file", None)
        return DataError(str(cause), path, self.record, self.line, index)

    def __str__(self) -> str:
        return self.error("").place


class FileCause(str):
    """Why a sample is bad, with the file at fault, for sources that cannot name it themselves."""

    file: str | None

    def __new__(cls, text: str, file: str | None = None) -> "FileCause":
        cause = super().__new__(cls, text)
        cause.file = file or None
        return cause


class PlacedCause(str):
    """Why a sample is bad, if the fault lies in another file, such as that of its labels."""

    place: Location

    @classmethod
    def of(cls, error: DataError) -> "PlacedCause":
        """Returns the cause of an error, together with its place."""
        cause = cls(error.cause)
        cause.place = Location(error.path, error.record, error.line)
        return cause


class BadSamples(Exception):
    """Raised for the rows of a batch that cannot be loaded.

    A source or a transform raises it. The loader adds where the rows came from, or skips them.

    Args:
        causes: for each bad row's number in the batch, what is wrong with it.
    """

    def __init__(self, causes: dict[int, str]) -> None:
        super().__init__(causes)
        self.causes = causes


class TensorBatchError(RuntimeError):
    """A refused operation on a TensorBatch, which is left as it was.

    Args:
        status: "INVALID_ARGUMENT", "OVERFLOW" or "UNDERFLOW". It is kept as an attribute.
        message: what was refused, and why.
    """

    def __init__(
        self, status: Literal["INVALID_ARGUMENT", "OVERFLOW", "UNDERFLOW"], message: str
    ) -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return ": ".join(self.args)


class TensorBatchIndexError(TensorBatchError, IndexError):
    """A position outside a TensorBatch."""


def warn(message: str) -> None:
    """Issues a warning that points at the user's line, however deep inside feedline the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "feedline":
        frame, level = frame.f_back, level + 1
    warnings.warn(without_secrets(message), stacklevel=level)


def printable(path: str) -> str:
    """Returns a location without secrets, and without invalid UTF-8 that would make print fail."""
    return os.fsencode(without_secrets(path)).decode(errors="backslashreplace")
