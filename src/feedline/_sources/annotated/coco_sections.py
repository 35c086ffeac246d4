"""The lists of a COCO file, read a column at a time."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Fault(Exception):
    """What is wrong in a COCO file. The reader turns it into a DataError that names the file."""


class Section:
    """One of a COCO file's lists, such as "images". Its methods raise Fault for a wrong entry."""

    def __init__(self, document: Any, name: str, required: bool = False) -> None:
        entries = (
            document.get(name, None if required else []) if isinstance(document, dict) else None
        )
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise Fault(f'it is not in COCO\'s format: "{name}" must be a list of objects')
        self.entries: list[dict[str, Any]] = entries
        self._name = name

    def values(self, key: str, *kinds: type) -> list[Any]:
        """Each entry's value for a key, which must be of one of these types."""
        values = [entry.get(key) for entry in self.entries]
        for position, value in enumerate(values):
            if not isinstance(value, kinds):
                raise self.fault(position, key, f"of type {kinds[0].__name__}")
        return values

    def numbers(self, key: str, shape: tuple[int, ...], default: Any = None) -> NDArray[np.float64]:
        """Each entry's numbers for a key, as an array of shape (entries, *shape)."""
        values = [entry.get(key) for entry in self.entries]
        values = [default if value is None or value == [] else value for value in values]
        if (array := _as_numbers(values, (len(values), *shape))) is not None:
            return array
        position = next(at for at, value in enumerate(values) if _as_numbers(value, shape) is None)
        raise self.fault(position, key, f"{shape[0]} numbers" if shape else "a number")

    def integers(self, key: str, default: int | None = None) -> NDArray[np.int64]:
        """Each entry's whole number for a key."""
        numbers = self.numbers(key, (), default)
        for position in np.flatnonzero((numbers % 1 != 0) | (abs(numbers) > 2**53))[:1].tolist():
            raise self.fault(position, key, "a whole number")
        return numbers.astype(np.int64)

    def ids(self) -> NDArray[Any]:
        """The entries' ids, as integers or else as text. An entry without one has its position."""
        ids = [as_id(entry.get("id", position)) for position, entry in enumerate(self.entries)]
        if all(isinstance(id_, int) and abs(id_) < 2**63 for id_ in ids):
            return np.array(ids, np.int64)
        return np.array([str(id_) for id_ in ids])

    def fault(self, position: int, key: str, rule: str) -> Fault:
        """The error for an entry whose value for `key` breaks a rule."""
        entry = self.entries[position]
        found = f"is {json.dumps(entry[key])[:80]}" if key in entry else "is missing"
        return Fault(f'{self.place(position)}: "{key}" must be {rule}, but {found}')

    def place(self, position: int) -> str:
        """Names an entry for a message."""
        entry = self.entries[position]
        which = f"with the id {entry['id']!r}" if "id" in entry else f"number {position}"
        return f'in "{self._name}", the entry {which}'


def as_id(value: Any) -> Any:
    """The id with a whole float made an integer, since data frames write 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_numbers(values: Any, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    if shape[:1] == (0,):
        return np.empty(shape)
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return array if array.shape == shape and (abs(array) < 1e30).all() else None
