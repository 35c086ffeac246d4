"""One column of a table, which keeps no Python object for a row."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._fields.schema import Path, picked
from feedline._sources.class_names import MISSING
from feedline._sources.layouts.arrow import arrow
from feedline._types import Ints

_NUMBER = r"^[-+]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$|^[-+]?inf$"
_DECIMAL_COMMA = r"^[-+]?\d+(,\d+)?$"
_GROUPED = r"^[-+]?([1-9]\d{0,2},\d{3}|\d+)$"
_MARKED = r"^[-+]?\d{1,3}([.,' \x{a0}\x{202f}]\d{3})*[.,]\d+$"
_LOOKED_AT = 64
_AT_ONCE = 4096


class Column:
    """An Arrow column, or an array of the Python objects that Arrow cannot hold.

    Args:
        is_text: whether it comes from a format that has no types.
        decimal_comma: whether 1,5 may be a number.
    """

    def __init__(self, cells: Any, is_text: bool = False, decimal_comma: bool = False) -> None:
        self.is_text, self._decimal_comma = is_text, decimal_comma
        self._objects = cells if isinstance(cells, np.ndarray) else None
        if self._objects is None:
            if arrow().types.is_dictionary(cells.type):
                cells = cells.cast(cells.type.value_type)
            self._chunks = cells.chunks
            self._starts = np.cumsum([0, *map(len, self._chunks)])
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def take(self, rows: Ints) -> list[Any]:
        """The cells of some rows, as Python's values. Text stays text."""
        if self._objects is not None:
            return list(self._objects[rows])
        if len(self._chunks) == 1:
            return list(self._chunks[0].take(rows).to_pylist())
        # Arrow's take would first join the chunks.
        chunks = self._starts.searchsorted(rows, side="right") - 1
        places = zip(chunks.tolist(), (rows - self._starts[chunks]).tolist(), strict=True)
        return [self._chunks[chunk][at].as_py() for chunk, at in places]

    @property
    def is_flat(self) -> bool:
        """Whether its cells are known to hold no lists or mappings."""
        return self._objects is None and not arrow().types.is_nested(self._cells.type)

    def flattened(self) -> "Column":
        """The column of all its lists' entries, if it holds Arrow's lists; or else itself."""
        is_list = self._objects is None and hasattr(self._cells.type, "value_type")
        return Column(arrow().compute.list_flatten(self._cells)) if is_list else self

    @functools.cached_property
    def numbers(self) -> NDArray[Any] | None:
        """The cells as numbers, with NaN for missing ones, or None if any is something else.

        A cell such as 007 is no number.
        """
        if self._objects is not None:
            return None
        pa, kind = arrow(), self._cells.type
        if pa.types.is_decimal(kind) or (pa.types.is_boolean(kind) and self._cells.null_count):
            return np.asarray(self._cells.cast(pa.float64()).to_numpy())
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return np.asarray(self._cells.to_numpy())
        if not self.is_text or (start := self._parsed(self._cells[:_LOOKED_AT])) is None:
            return None
        # The usual cases need no pattern. Fractions are no ids, so their zeros do not matter.
        with contextlib.suppress(pa.ArrowInvalid):
            if start.dtype.kind == "f" and (start > np.floor(start)).any():
                return np.asarray(self._cells.cast(pa.float64()).to_numpy())
            if start.dtype.kind == "i":
                whole = self._cells.cast(pa.int64())
                if whole.cast(pa.string()).equals(self._cells):
                    return np.asarray(whole.to_numpy())
        return self._parsed(self._cells)

    def _parsed(self, cells: Any) -> NDArray[Any] | None:
        pa, pc = arrow(), arrow().compute

        def all_are(pattern: str) -> bool:
            return pc.all(pc.match_substring_regex(cells, pattern)).as_py() is not False

        cells = pc.if_else(pc.is_in(cells, pa.array(list(MISSING))), None, cells)
        if self._decimal_comma and all_are(_DECIMAL_COMMA) and not all_are(_GROUPED):
            cells = pc.replace_substring(cells, ",", ".")
        if all_are(_NUMBER):
            is_whole = not cells.null_count and all_are(r"^[-+]?\d+$")
            cells = pc.utf8_ltrim(cells, "+").cast(pa.int64() if is_whole else pa.float64())
            return np.asarray(cells.to_numpy())
        if not cells.null_count and all_are("^(?i:true|false)$"):
            return np.asarray(cells.cast(pa.bool_()).to_numpy())
        return None

    def first_stray(self) -> int | None:
        """The row of the first word in a column of text that has mostly numbers."""
        if self._objects is not None:
            words = [isinstance(cell, str) for cell in self._objects]
            numbers = sum(isinstance(cell, int | float) for cell in self._objects)
            return words.index(True) if 0 < sum(words) <= numbers else None
        if not self.is_text or self.numbers is not None:
            return None
        pc = arrow().compute
        is_missing = pc.is_in(self._cells, arrow().array(list(MISSING))).to_numpy()
        is_numeral = pc.match_substring_regex(self._cells, r"^[-+]?[\d.]+$").to_numpy()
        is_marked = pc.match_substring_regex(self._cells, _MARKED).to_numpy()
        strays = ~(is_missing | is_numeral)
        if is_marked.any() and (is_marked | ~strays).all():  # such as 1.030,5 among 1,5
            return int(np.argmax(np.array(pc.utf8_length(self._cells)) * is_marked))
        return int(strays.argmax()) if 0 < strays.sum() <= is_numeral.sum() else None

    def values(self) -> NDArray[Any]:
        """All cells, as an array of numbers or else of objects."""
        if self.numbers is not None:
            return self.numbers.copy()
        cells = self._cells if self._objects is not None else self._cells.to_pylist()
        return np.fromiter(cells, object, len(self))

    def distinct(self) -> tuple[list[Any], NDArray[Any]]:
        """The distinct cells in the order of their first rows, and each row's place among them."""
        if self.is_flat:
            coded = self._coded()
            return coded.dictionary.to_pylist(), coded.indices.to_numpy()
        places: dict[Any, int] = {}
        cells = map(_hashable, self._each())
        codes = np.fromiter((places.setdefault(cell, len(places)) for cell in cells), np.int64)
        return list(places), codes

    def codes(self) -> NDArray[Any]:
        """Each row's place among the distinct cells, as `distinct` gives it."""
        if self.is_flat:
            return np.asarray(self._coded().indices.to_numpy())
        return self.distinct()[1]

    def _coded(self) -> Any:
        return self._cells.dictionary_encode(null_encoding="encode").combine_chunks()

    def inner(self, path: Path) -> "Column":
        """The column of what lies at a path in each cell, with None where there is nothing."""
        if not path:
            return self
        is_struct = self._objects is None and arrow().types.is_struct(self._cells.type)
        if is_struct and path[0] in [each.name for each in self._cells.type]:
            return Column(arrow().compute.struct_field(self._cells, [path[0]])).inner(path[1:])
        return Column(np.fromiter(map(functools.partial(_at, path), self._each()), object))

    def _each(self) -> Iterator[Any]:
        for part in np.array_split(np.arange(len(self)), len(self) // _AT_ONCE + 1):
            yield from self.take(part)


def _at(path: Path, cell: Any) -> Any:
    try:
        return picked(cell, path)
    except LookupError:
        return None


def _hashable(cell: Any) -> Any:
    cell = cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell
    if isinstance(cell, list | tuple | set):
        return tuple(map(_hashable, cell))
    if isinstance(cell, dict):
        return tuple(map(_hashable, cell.items()))
    return None if cell != cell else cell
