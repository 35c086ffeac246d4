"""The kinds that geometry leaves alone: values, text and labels."""

import contextlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.options import DecodeOptions
from feedline._data.ragged import grouped
from feedline._fields.collation import as_array, collate
from feedline._fields.kind import Kind, each_row
from feedline._plan.plan import Plan


@dataclass(frozen=True)
class Value(Kind):
    """Anything that is passed through. Numbers and arrays arrive as one array, the rest as a list.

    Args:
        ragged: lets arrays differ in shape, and delivers them as a TensorBatch.
    """

    ragged: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["_takes_arrays"] = not _checks.boolean("ragged", self.ragged)

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        if self.ragged and isinstance(column, np.ndarray) and column.ndim > 1:
            counts = np.full(len(column), column.shape[1])
            return grouped(column.reshape(-1, *column.shape[2:]), counts)
        return collate(name, column, ragged or self.ragged) if type(column) is list else column


@dataclass(frozen=True)
class Stored(Kind):
    """A value that its source delivers as the format has it, such as the objects of JSON."""

    _takes_arrays = True


@dataclass(frozen=True)
class Undeclared(Value):
    """A value of which nobody has said whether it lies on the image."""

    # False leaves a list of numbers a list, for formats in which their type may vary.
    collates: bool = True
    # Whether its arrays are views of PyTorch's, whose pictures have their channels first.
    from_torch: bool = False

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        return super()._prepared(name, column, ragged) if self.collates else column


@dataclass(frozen=True)
class Text(Kind):
    """Text, which arrives as a list. Bytes are read as UTF-8."""

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        return each_row(name, _text, column.tolist() if isinstance(column, np.ndarray) else column)


@dataclass(frozen=True)
class Label(Kind):
    """A number, or the name of a class, which arrives as its number.

    Args:
        classes: the names in label order, or their number. Names in the data need it, and so does
            `multi`; but `fl.Table` and `fl.Files` find it themselves.
        multi: a sample has any number of classes, as a list or as text with commas, semicolons or
            spaces between them. They arrive as a float32 row of 0 and 1.
    """

    classes: Sequence[str] | int | None = None
    multi: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        classes, numbers = self.classes, {}
        if isinstance(classes, int | np.integer):
            count = _checks.integer("classes", classes, 1)
        elif classes is not None:
            if isinstance(classes, str | set) or not all(isinstance(n, str) for n in classes):
                raise TypeError(f"classes must be a list of names or a number, not {classes!r}")
            vars(self)["classes"] = classes = tuple(classes)
            numbers, count = {_composed(name): at for at, name in enumerate(classes)}, len(classes)
            if len(numbers) != count:
                raise ValueError("classes names a class twice")
        else:
            count = None
        is_plain = not _checks.boolean("multi", self.multi) and count is None
        vars(self).update(_numbers=numbers, _count=count, _takes_arrays=is_plain)

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        self._require_classes()
        super()._add_example(plan, name, decode)

    def _require_classes(self) -> None:
        if self.multi and self.classes is None:
            raise ValueError("a Label with multi=True needs classes=, as their names or number")

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        self._require_classes()
        if not isinstance(column, list) and self._takes_arrays:
            return column
        if self.multi:
            return np.array(each_row(name, self._row, column), np.float32)
        return collate(name, each_row(name, self._number, column), ragged)

    def _number(self, value: Any) -> Any:
        numbers, count = vars(self)["_numbers"], vars(self)["_count"]
        if isinstance(value := _text(value), str):
            if (name := _composed(value.strip())) in numbers:
                return numbers[name]
            if numbers or not re.fullmatch(r"[-+]?\d+", name):
                fault = "is not among the classes" if numbers else "needs fl.Label(classes=[...])"
                raise ValueError(f"the class {name!r} {fault}")
            value = int(name)
        if value is None or (array := as_array(value)).dtype.kind not in "biuf":
            raise ValueError(f"{value!r} is neither a number nor the name of a class")
        if count is None:
            return array.astype(np.int64) if array.dtype.kind in "biu" else value
        if array.ndim or array % 1 or not 0 <= array < count:
            raise ValueError(
                f"{array} is no label from 0 to {count - 1}; for several, pass multi=True"
            )
        return int(array)

    def _row(self, value: Any) -> Any:
        numbers, count = vars(self)["_numbers"], vars(self)["_count"]
        if isinstance(value := _text(value), str):
            value = [value] if _composed(value.strip()) in numbers else _parts(value, numbers)
        if value is None:
            raise ValueError("it is missing; a sample without classes has an empty list")
        members = (
            list(value) if isinstance(value, list | tuple | set) else np.ravel(as_array(value))
        )
        with contextlib.suppress(TypeError, ValueError):
            flags = np.asarray(members)
            is_row = flags.shape == (count,) and flags.dtype.kind in "biuf"
            # As class numbers, two zeros or two ones would name a class twice.
            is_certain = flags.dtype.kind in "bf" or len(set(flags.tolist())) < count
            if is_row and is_certain and np.isin(flags, (0, 1)).all():
                return flags
        row = np.zeros(count, np.float32)
        row[[self._number(member) for member in members]] = 1
        return row


def listed_in(text: str) -> list[str]:
    """What stands between commas, semicolons or bars. A list may be written as Python prints it."""
    if (text := text.strip()).startswith("[") and text.endswith("]"):
        text = text[1:-1]
        if quoted := re.findall(r"""'([^']*)'|"([^"]*)\"""", text):
            return ["".join(pair) for pair in quoted]
    return [part.strip() for part in re.split(r"[,;|]", text) if part.strip()]


def _parts(text: str, names: dict[str, int]) -> list[str]:
    parts = listed_in(text)
    return [
        word for part in parts for word in ([part] if _composed(part) in names else part.split())
    ]


def _text(value: Any) -> Any:
    return value.decode("utf-8-sig") if isinstance(value, bytes) else value


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
