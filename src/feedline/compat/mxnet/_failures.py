"""Turns feedline's exceptions into the one that MXNet's users catch."""

import contextlib
import logging
from collections.abc import Iterator

from feedline import DataError
from feedline.compat.mxnet.base import MXNetError

log = logging.getLogger("feedline.compat.mxnet")


class MXNetDataError(DataError, MXNetError):
    """A DataError that is also an MXNetError."""

    @classmethod
    def of(cls, error: DataError) -> "MXNetDataError":
        return cls(error.cause, error.path, error.record, error.line, error.index)


@contextlib.contextmanager
def as_mxnet_errors(who: str) -> Iterator[None]:
    """Raises errors in data or arguments as MXNetError. `who` begins the message of the latter."""
    try:
        yield
    except DataError as error:
        raise MXNetDataError.of(error) from None
    except (TypeError, ValueError) as error:
        raise MXNetError(f"{who}: {error}") from error
