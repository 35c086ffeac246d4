"""The Batch, which a loader delivers at each step."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from feedline._data.frameworks import move


# A dataclass, because that is how Lightning finds the tensors that it must cast.
@dataclass(init=False, repr=False, eq=False)
class Batch:
    """The samples of one step. It unpacks and indexes as `image, label`, or as the source's fields.

    Every field is also an attribute and a key. If a sample has its own field with the name of an
    attribute below, `batch[name]` gives that. It is not a tuple, because libraries that rebuild
    tuples would lose `pad`.

    Args:
        fields: the values by name.
        unpacked: the names of the fields that unpack, in order.
        pad: how many trailing rows are padding.

    Attributes:
        indices: each row's position in the source.
        original_size: each image's (height, width) before any transform.
        pad: how many trailing rows are padding. They are real samples, with their true indices.
    """

    __slots__ = ("_fields", "_unpacked", "pad")
    _fields: dict[str, Any]
    _unpacked: tuple[str, ...]
    pad: int

    def __init__(self, fields: Mapping[str, Any], unpacked: Iterable[str], pad: int = 0) -> None:
        self._fields = dict(fields)
        self._unpacked = tuple(unpacked)
        self.pad = pad

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of all fields, those that unpack included."""
        return tuple(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            raise AttributeError(self._no_such_field(name))
        return self._fields[name]

    def __getitem__(self, key: int | slice | str) -> Any:
        if not isinstance(key, str):
            return tuple(self)[key]
        if key not in self._fields:
            raise KeyError(self._no_such_field(key))
        return self._fields[key]

    def __contains__(self, name: object) -> bool:
        """Whether there is a field of this name."""
        return isinstance(name, str) and name in self._fields

    def __iter__(self) -> Iterator[Any]:
        return (self._fields[name] for name in self._unpacked)

    def __len__(self) -> int:
        """Returns the number of fields that unpack, not of rows."""
        return len(self._unpacked)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        fields = "".join(f"{name}={_summary(value)}, " for name, value in self._fields.items())
        return f"Batch({fields}pad={self.pad})"

    def to(self, device: Any, non_blocking: bool = False) -> "Batch":
        """Returns a batch with every array on a device, also within dicts, lists and tuples.

        Args:
            device: the device, as PyTorch names it.
            non_blocking: whether the copies may run asynchronously.
        """
        moved = {name: move(value, device, non_blocking) for name, value in self._fields.items()}
        return Batch(moved, self._unpacked, self.pad)

    def _no_such_field(self, name: str) -> str:
        return f"this batch has no field {name!r}; it has {', '.join(self._fields)}"


def _summary(value: Any) -> str:
    if hasattr(value, "shape"):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_summary, value))})"
    return f"list[{len(value)}]" if isinstance(value, list) else repr(value)
