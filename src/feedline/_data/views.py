"""The tuples in which several views of one batch are delivered."""

import collections
import functools
from collections.abc import Iterable
from typing import Any


@functools.cache
def views_type(names: tuple[str, ...]) -> Any:
    """Returns a named tuple class whose instances pickle, although no module holds it."""
    fields = collections.namedtuple("Views", names)  # type: ignore[misc]
    return type("Views", (fields,), {"__slots__": (), "__reduce__": _reduce})


def _reduce(views: Any) -> tuple[Any, ...]:
    return as_views, (views._fields, tuple(views))


def as_views(names: tuple[str, ...], values: Iterable[Any]) -> tuple[Any, ...]:
    """Returns the views as a tuple, which has named fields if there are names."""
    return views_type(names)(*values) if names else tuple(values)
