"""The fields of a source, each with its kind."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline._data.batch import Batch
from feedline._fields.kind import Kind, each_row

Path = tuple[str | int, ...]

TAKEN_NAMES = ("indices", "original_size", *dir(Batch))


class Schema(Mapping[str, Kind]):
    """A read-only mapping from a source's fields to their kinds.

    Attributes:
        unpacked: the fields that a batch unpacks as. By default all, in order.
        pictures: the fields that are images, masks or rasters.
    """

    def __init__(
        self,
        fields: Mapping[str, Kind],
        unpacked: Sequence[str] | None = None,
        *,
        _nested: Mapping[str, tuple[str, Path]] | None = None,
    ) -> None:
        for name, kind in fields.items():
            if not isinstance(name, str) or not isinstance(kind, Kind):
                raise TypeError(f"the field {name!r} needs a kind such as fl.Image(), not {kind!r}")
        self._kinds = dict(fields)
        # The fields that are delivered inside another field's samples, at some path.
        self._nested = dict(_nested or {})
        self.unpacked = tuple(self._kinds if unpacked is None else unpacked)
        if not self._kinds or not set(self.unpacked) <= self._kinds.keys():
            raise ValueError(f"a schema needs fields, and can unpack only those: {list(fields)}")
        self.pictures = tuple(name for name, kind in fields.items() if kind._is_picture)
        self._media = tuple(name for name, kind in fields.items() if kind._is_media)

    def __getitem__(self, name: str) -> Kind:
        return self._kinds[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._kinds)

    def __len__(self) -> int:
        return len(self._kinds)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={type(kind).__name__}" for name, kind in self.items())
        return f"Schema({fields})"


def picked(value: Any, path: Path) -> Any:
    """What lies at a path of keys and positions. Raises LookupError.

    A position also counts a dictionary's values, and a key takes from each member of a list.
    """
    for key in path:
        if isinstance(value, Mapping):
            is_position = isinstance(key, int) and key not in value
            value = list(value.values())[key] if is_position else value[key]  # type: ignore[index]
        elif isinstance(key, str) and type(value) is list:
            value = [picked(item, (key,)) for item in value]
        elif isinstance(key, str):
            if not hasattr(value, key):
                raise KeyError(key)
            value = getattr(value, key)
        elif isinstance(value, list | tuple):
            value = value[key]
        elif key != 0:  # a sample that is one value has it at position 0
            raise IndexError(key)
    return value


def column_at(name: str, column: Any, path: Path) -> Any:
    """What lies at a path in each value of a column. Raises BadSamples."""

    def pick(value: Any) -> Any:
        try:
            return picked(value, path)
        except LookupError:
            raise ValueError(f"there is nothing at {', '.join(map(repr, path))}") from None

    return each_row(name, pick, column) if path else column


def require_free_name(name: str) -> None:
    if name in TAKEN_NAMES:
        raise ValueError(f"a field cannot be called {name!r}, which a Batch uses itself")


def path_of(name: str, kind: Kind) -> Path:
    """A field's origin, as the keys that lead to it."""
    origin = name if kind.origin is None else kind.origin
    return origin if isinstance(origin, tuple) else (origin,)


def replaced(value: Any, path: Path, leaf: Any) -> Any:
    """A copy of nested dictionaries and lists, with another leaf at `path`."""
    if not path:
        return leaf
    copy: Any = dict(value) if isinstance(value, Mapping) else list(value)
    copy[path[0]] = replaced(value[path[0]], path[1:], leaf)
    return getattr(value, "_make", tuple)(copy) if isinstance(value, tuple) else copy
