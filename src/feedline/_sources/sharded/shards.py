"""Containers in which each field of each sample is a range of bytes."""

import functools
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from feedline._errors import BadSamples, DataError, warn
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.files import Status
from feedline._runtime.index_cache import Index, cached_index, from_json
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples
from feedline._sources.image_files import IMAGE_EXTENSIONS
from feedline._sources.indexing import scan_all
from feedline._sources.pages import PagedSource, Pages
from feedline._sources.sharded.fields import Labels, is_taken, parse_fields, unpacking
from feedline._types import Ints

# The columns of a sample's entry for a field. The kind is 0 if the sample lacks the field; other
# kinds, and the count, mean what the format says.
KIND, OFFSET, LENGTH, COUNT = range(4)
LONGEST_FIELD = 2**31 - 1
_MOST_UNNAMED_FIELDS = 256


class Shards(PagedSource):
    """A subclass scans one file and decodes one value. This reads, shuffles and names errors.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    # The format and the version of its index.
    _index_name: ClassVar[str]
    # Where to look when the user names no fields.
    _usual_fields: ClassVar[Mapping[str, str]]

    def __init__(self, shards: list[tuple[str, Status]], fields: Any, cache_dir: CacheDir) -> None:
        self._names = FileNames(location for location, _ in shards)
        self._fields = parse_fields(self._usual_fields if fields is None else fields)
        indexes = self._index(shards, cache_dir)
        if not any(len(index["starts"]) for index in indexes):
            raise DataError("it holds no samples", shards[0][0])
        if fields is None and not self._is_present("image", indexes):
            self._fields = self._every_field(indexes)
            indexes = self._index(shards, cache_dir)
        for name, stored in self._fields.items():
            if fields is not None and not self._is_present(name, indexes):
                raise DataError(
                    f"no sample has {' or '.join(stored)} for the field {name!r}; "
                    f"found: {', '.join(_stored_names(indexes)[:50])}",
                    shards[0][0],
                )
        self._join(indexes, chosen=fields is not None)

    @abstractmethod
    def _scan(self, location: str, size: int) -> Index:
        """The arrays of one file's index.

        entries: (samples, fields, 4). starts: each sample's first byte. size: the unpacked size.
        compressed. As JSON: keys and labels for each sample, damage as (sample, cause) pairs, and
        the names that the file stores its fields under.
        """

    @abstractmethod
    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        """Raises ValueError for bytes that make no sense."""

    @abstractmethod
    def _column(self, field: str, values: list[Any]) -> Any:
        """Joins decoded values."""

    def _index(self, shards: list[tuple[str, Status]], cache_dir: CacheDir) -> list[Index]:
        folder = cache_folder(cache_dir)

        def index(location: str, status: Status) -> Index:
            key = (self._index_name, location, self._fields)
            return cached_index(
                folder, key, status.stamp, lambda: self._scan(location, status.size)
            )

        return scan_all(index, shards)

    def _is_present(self, field: str, indexes: list[Index]) -> bool:
        column = list(self._fields).index(field)
        return any(index["entries"][:, column, KIND].any() for index in indexes)

    def _every_field(self, indexes: list[Index]) -> dict[str, list[str]]:
        usual = {name: of for name, of in self._fields.items() if self._is_present(name, indexes)}
        covered = {name for stored in usual.values() for name in stored}
        others = [name for name in _stored_names(indexes) if name not in covered]
        if not usual and not others:
            damage = [pair for index in indexes for pair in from_json(index["damage"])]
            raise DataError(damage[0][1] if damage else "its samples are empty", self._names[0])
        if len(others) > _MOST_UNNAMED_FIELDS:
            raise DataError(
                f"it has no usual image, and {len(others):,} other fields such as "
                f"{', '.join(others[:5])}; choose among them with `fields`",
                self._names[0],
            )
        images = [name for name in others if name.endswith(IMAGE_EXTENSIONS)]
        if len(images) == 1:  # such as "input.jpg"
            return {"image": images} | usual
        return usual | {f"{name}_" if is_taken(name) else name: [name] for name in others}

    def _join(self, indexes: list[Index], chosen: bool) -> None:
        def joined(name: str) -> list[Any]:
            return [value for index in indexes for value in from_json(index[name])]

        counts = np.array([len(index["starts"]) for index in indexes])
        shards = np.repeat(np.arange(len(indexes)), counts)
        table = np.concatenate([index["entries"] for index in indexes])
        entries = {name: table[:, column] for column, name in enumerate(self._fields)}
        damage = {
            int(first + sample): cause
            for first, index in zip(counts.cumsum() - counts, indexes, strict=True)
            for sample, cause in from_json(index["damage"])
        }
        keys = joined("keys")
        kept = np.ones(len(table), bool)
        if not chosen:
            kept = self._leave_out_strays(entries, list(damage), shards, keys)
        rows = kept.nonzero()[0]
        self._damage = {int(rows.searchsorted(row)): cause for row, cause in damage.items()}
        self._shards = shards[rows]
        self._keys = [keys[row] for row in rows.tolist()]
        self._entries = {
            name: entry[rows] for name, entry in entries.items() if entry[rows, KIND].any()
        }
        self._set_fields(joined("labels"), rows, chosen)

        compressed = np.array([index["compressed"] for index in indexes])
        self._pages = None
        if compressed.any() or self._names.remote is not None:
            sizes = np.array([index["size"] for index in indexes])
            starts = np.concatenate([index["starts"] for index in indexes])[rows]
            largest = max(self._entries.values(), key=lambda entry: entry[:, LENGTH].sum())
            anchors = np.maximum(largest[:, OFFSET], starts)
            self._pages = Pages(self._names, compressed, sizes, self._shards, starts, anchors)

    def _leave_out_strays(
        self, entries: dict[str, Ints], damaged: list[int], shards: Ints, keys: list[Any]
    ) -> Any:
        """Something like a README is no sample."""
        has = {name: entry[:, KIND] > 0 for name, entry in entries.items()}
        main = "image" if "image" in has else max(has, key=lambda name: has[name].sum())
        kept = has[main] | has.get("label", False)
        kept[damaged] = True
        for row in (~kept).nonzero()[0][:1].tolist():
            warn(
                f"{self._names[shards[row]]}: {np.sum(~kept)} entries such as {keys[row]!r} "
                f"have no {main} and no label, and are left out"
            )
        return kept

    def _set_fields(self, labels: list[Any], rows: Ints, chosen: bool) -> None:
        self._has_images = "image" in self._entries
        names = list(self._entries)
        self._labels = None
        if "label" in names:
            self._labels = Labels([labels[row] for row in rows.tolist()])
        elif names == ["image"] and not chosen:
            self._labels = Labels([0] * len(rows))
            names.append("label")
        self.classes = self._labels.classes if self._labels else []
        self._unpacked = unpacking(names[:2] if self._has_images and not chosen else names)
        self._required = set(names if chosen else self._unpacked)
        self._same_count = {
            name: bool(np.ptp(entry[entry[:, KIND] > 0, COUNT]) == 0)
            for name, entry in self._entries.items()
        }

    def __len__(self) -> int:
        return len(self._shards)

    @property
    def keys(self) -> list[Any]:
        return self._keys

    @functools.cached_property
    def labels(self) -> Any:
        """None without a field "label". A label that is missing shows as -1."""
        return self._labels.all() if self._labels else None

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        causes = self._known_causes(indices)
        images = None
        values: dict[str, list[Any]] = {}
        for name, entry in self._entries.items():
            try:
                if name == "image":
                    images = self._ranges(indices, entry[indices], workers)
                elif name != "label":
                    values[name] = self._values(name, indices, workers)
            except BadSamples as bad:
                causes = bad.causes | causes
        if causes:
            raise BadSamples(causes)
        fields = {"label": self._labels[indices]} if self._labels else {}
        for name, column in values.items():
            whole = self._entries[name][indices, KIND].all()
            fields[name] = self._column(name, column) if whole else column
        return Samples(images, fields)

    def _known_causes(self, indices: Ints) -> dict[int, str]:
        causes = self._labels.causes(indices) if self._labels else {}
        for name in self._entries:
            if name in self._required:
                rows = (self._entries[name][indices, KIND] == 0).nonzero()[0].tolist()
                stored = " or ".join(self._fields[name][:4])
                causes |= dict.fromkeys(rows, f"it has no {name} ({stored})")
        if self._damage:
            damaged = enumerate(map(self._damage.get, indices.tolist()))
            causes |= {row: cause for row, cause in damaged if cause}
        return causes

    def _ranges(self, indices: Ints, entry: Ints, workers: Workers) -> Ranges:
        where = self._shards[indices], entry[:, OFFSET].copy(), entry[:, LENGTH].copy()
        if self._pages is None:
            return Ranges(self._names, *where)
        return Ranges.of_bytes(self._pages.read(*where, workers))

    def _values(self, field: str, indices: Ints, workers: Workers) -> list[Any]:
        entry = self._entries[field][indices]
        fetched = Fetched(self._ranges(indices, entry, workers), workers)
        causes = fetched.failures()
        values: list[Any] = [None] * len(indices)
        for row, kind in enumerate(entry[:, KIND].tolist()):
            try:
                if kind and row not in causes:
                    values[row] = self._decode(field, kind, fetched.blobs[row])
            except ValueError as error:
                causes[row] = f"its field {field!r} cannot be decoded: {error}"
        if causes:
            raise BadSamples(causes)
        return values

    def _error(self, index: int, cause: str) -> DataError:
        return DataError(cause, self._names[self._shards[index]], self._keys[index], index=index)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples in {len(self._names):,} files>"


def _stored_names(indexes: list[Index]) -> list[str]:
    return list(dict.fromkeys(name for index in indexes for name in from_json(index["names"])))
