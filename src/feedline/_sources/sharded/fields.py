"""What containers share: the `fields` argument, and columns of decoded values."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._data.tensor_batch import TensorBatch
from feedline._fields.image import Image
from feedline._fields.inference import infer_schema
from feedline._fields.kind import Kind
from feedline._fields.schema import TAKEN_NAMES, Path, Schema, column_at, path_of, require_free_name
from feedline._fields.values import Label, Stored, Undeclared

_USUAL_KINDS: dict[str, Kind] = {"text": Stored(), "json": Stored()}


def parse_fields(fields: Any) -> dict[str, list[str]]:
    """Each field's alternatives, the preferred first."""
    if not isinstance(fields, Mapping) or not all(
        isinstance(text, str) for pair in fields.items() for text in pair
    ):
        raise TypeError(
            f'fields must be like {{"image": "jpg;png", "mask": fl.Mask("png")}}, not {fields!r}'
        )
    if not fields:
        raise ValueError("fields is empty")
    for name in fields:
        require_free_name(name)
    return {name: [part.strip() for part in stored.split(";")] for name, stored in fields.items()}


class Declarations:
    """The kinds in `fields`. A container reads plain fields, which this renames and describes.

    Attributes:
        plain: `fields` without kinds. Only an Image is called "image" there, and only the first
            Label of one class is called "label".
        classes: the `classes` argument, or else those of that Label.
    """

    def __init__(self, fields: Any, classes: Any) -> None:
        self.plain, self.classes, self._order = fields, classes, fields
        self._kinds: dict[str, Kind] = {}
        # For each declared field: its plain name, and the keys that lead on from that value.
        self._homes: dict[str, tuple[str, Path]] = {}
        if isinstance(fields, Mapping) and any(isinstance(of, Kind) for of in fields.values()):
            self.plain = {}
            for name, given in fields.items():
                self._add(name, given)

    def _add(self, name: str, kind: Any) -> None:
        if not isinstance(kind, Kind):
            self.plain[name] = kind
            return
        require_free_name(name)
        (stored, *inner), home = path_of(name, kind), name
        is_free = not isinstance(self._order.get("label"), str) and "label" not in self.plain
        if isinstance(kind, Label) and not kind.multi and not inner and is_free:
            home = "label"
            if isinstance(kind.classes, tuple):
                if self.classes is not None:
                    raise ValueError(f"pass classes or give them to the field {name!r}, not both")
                self.classes = kind.classes
        elif name == "label" or (name == "image" and (inner or not isinstance(kind, Image))):
            home = f"{name}_"
        self.plain[home], self._kinds[name], self._homes[name] = stored, kind, (home, tuple(inner))

    def holds_pictures(self, plain_name: str) -> bool:
        kinds = (
            self._kinds[name] for name, home in self._homes.items() if home == (plain_name, ())
        )
        return plain_name == "image" or any(kind._is_media for kind in kinds)

    def schema(self, names: Sequence[str], unpacked: Sequence[str]) -> Schema:
        """`names` are the plain fields. With any kind, all fields unpack in the order written."""
        if self._kinds:
            names = unpacked = list(self._order)
        usual = {"image": Image(), "label": Label()}
        declared = {name: kind for name, kind in usual.items() if name in names} | self._kinds
        others = dict.fromkeys(names, Undeclared(collates=False)) | _USUAL_KINDS
        return infer_schema(dict.fromkeys(names), declared, unpacked, others)

    def renamed(self, columns: dict[str, Any]) -> dict[str, Any]:
        if not self._homes:
            return columns
        homes = {name: self._homes.get(name, (name, ())) for name in self._order}
        return {name: column_at(name, columns[at], keys) for name, (at, keys) in homes.items()}


def field_name(stored: str) -> str:
    """The default field for a stored name, which a Batch may use itself."""
    return f"{stored}_" if stored in TAKEN_NAMES else stored


def unpacking(names: Collection[str]) -> tuple[str, ...]:
    for pair in (("image", "label"), ("data", "label")):
        if all(name in names for name in pair):
            return pair
    return tuple(names)


def array_column(arrays: Sequence[NDArray[Any]], uniform: bool) -> Any:
    """`uniform` is a property of the whole source, so that all batches have the same type."""
    if uniform and len({array.shape for array in arrays}) == 1:
        return np.stack(arrays)
    if len({array.ndim for array in arrays}) > 1 or arrays[0].ndim == 0:
        return list(arrays)
    shapes = np.array([array.shape for array in arrays], np.int64)
    return TensorBatch._from_packed(np.concatenate([array.ravel() for array in arrays]), shapes)
