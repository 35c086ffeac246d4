"""A user's subclass of Source, checked and called from one thread at a time."""

from collections.abc import Iterator
from typing import Any

from feedline._fields.collation import detached
from feedline._fields.schema import Schema
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.custom.locks import exclusive_access
from feedline._sources.wrapper import Wrapper
from feedline._types import Ints


def is_user_defined(source: Source) -> bool:
    """Whether the source's `read` is defined outside feedline."""
    return not str(type(source).read.__module__).startswith("feedline.")


class Guarded(Wrapper):
    """Wraps a user's source, and lets one thread at a time read it unless it is `thread_safe`."""

    def __init__(self, source: Source) -> None:
        name = type(source).__name__
        if not isinstance(getattr(source, "schema", None), Schema):
            raise TypeError(f'{name} needs a schema, such as fl.Schema({{"image": fl.Image()}})')
        super().__init__(source)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        if self._inner.thread_safe:
            return self._inner.read(indices, workers)
        with exclusive_access(self._inner), workers.shared.timing("serial"):
            return {n: detached(of) for n, of in self._inner.read(indices, workers).items()}

    def _identity(self) -> Iterator[Any]:
        # Not the samples: the user's code may augment them at random.
        yield type(self._inner).__name__

    def _digest(self, index: int) -> str:
        return ""
