"""The error for running out of memory."""

from collections.abc import Callable

from feedline import _native


class OutOfMemoryError(MemoryError):
    """Raised when memory runs out, with the file and the limit that was reached.

    It is no fault of a sample, so it is never skipped.

    Attributes:
        need: what the memory was for.
        place: the file, if one is to blame.
        row: that file's row in the batch.
    """

    def __init__(self, need: str, place: str = "", row: int | None = None) -> None:
        super().__init__(need, place, row)
        self.need, self.place, self.row = need, place, row
        self._limit = _native.memory_limit() or "the system has refused more"

    def __str__(self) -> str:
        message = (
            f"no memory {self.need}: {self._limit}; lower batch_size=, prefetch= or threads=, "
            "or allow more memory"
        )
        return f"{self.place}: {message}" if self.place else message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


def located(error: MemoryError, place: Callable[[int], str]) -> MemoryError:
    """The error with the file that is to blame. `place` names the file of a batch's row."""
    if not isinstance(error, OutOfMemoryError):
        return OutOfMemoryError("for the batch that starts with this sample", place(0))
    if error.row is not None:
        return OutOfMemoryError(error.need, place(error.row))
    return error
