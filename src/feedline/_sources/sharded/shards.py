"""Containers in which each field of each sample is a range of bytes."""

import copy
import functools
import zlib
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from feedline._errors import BadSamples, DataError, Location, warn
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.files import Status
from feedline._runtime.index_cache import Index, cached_index, from_json
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.stamps import AssumedStamp
from feedline._runtime.workers import Workers
from feedline._sources.downloads import Wanted
from feedline._sources.indexing import scan_all, stamped_names
from feedline._sources.pages import Extents
from feedline._sources.ranged import RangedSource
from feedline._sources.sharded import numbering, portable_index
from feedline._sources.sharded.default_fields import every_field, without_strays
from feedline._sources.sharded.fields import Declarations, parse_fields, unpacking
from feedline._sources.sharded.labels import Labels, classes_among, refuse_classes
from feedline._sources.sharded.numbering import Classes, Numbering, StoredNames
from feedline._sources.sharded.portable_index import PortableIndex
from feedline._sources.sharded.training_split import require_training_numbers
from feedline._types import Bools, Ints

# The columns of a sample's entry for a field. The kind is 0 if the sample lacks the field; other
# kinds, and the count, mean what the format says.
KIND, OFFSET, LENGTH, COUNT = range(4)
LONGEST_FIELD = 2**31 - 1
# Marks an index that came from a portable one, and so may be of another version of the file.
_UNPROVEN = "unproven"


class Shards(RangedSource):
    """A subclass scans one file and decodes one value. This reads, shuffles and names errors.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    # The format and the version of its index.
    _index_name: ClassVar[str]
    # Where to look when the user names no fields.
    _usual_fields: ClassVar[Mapping[str, str]]

    def __init__(
        self,
        shards: list[tuple[str, Status]],
        portable: PortableIndex | None,
        fields: Any,
        classes: Classes,
        cache_dir: CacheDir,
    ) -> None:
        self._files, self._cache = shards, cache_folder(cache_dir)
        self._portable = portable
        self._options_used: list[tuple[Any, ...]] = []
        self._names = stamped_names(shards)
        self._declared = Declarations(fields, classes)
        fields, classes = self._declared.plain, self._declared.classes
        self._fields = parse_fields(self._usual_fields if fields is None else fields)
        numbers = numbering.checked(classes)
        indexes = self._index(shards)
        if not any(len(index["starts"]) for index in indexes):
            raise DataError("it holds no samples", shards[0][0])
        indexes = self._surveyed(indexes, chosen=fields is not None)
        if fields is None and not self._is_present("image", indexes):
            self._fields = self._every_field(indexes)
            indexes = self._index(shards)
        for name, stored in self._fields.items():
            if fields is not None and not self._is_present(name, indexes):
                raise DataError(
                    f"no sample has {' or '.join(stored)} for the field {name!r}; "
                    f"found: {', '.join(all_names(indexes)[:50])}",
                    shards[0][0],
                )
        rows = self._join(indexes, chosen=fields is not None)
        self._set_labels(indexes, rows, numbers, chosen=fields is not None)
        self._set_fields(indexes, chosen=fields is not None)
        self._set_checks(indexes, rows)
        self._portable = None

    @abstractmethod
    def _is_shard(self, name: str) -> bool:
        """Whether a file's name is one of this format."""

    @abstractmethod
    def _scan(self, location: str, status: Status) -> Index:
        """The arrays of one file's index.

        entries: (samples, fields, 4). starts: each sample's first byte. size: the unpacked size.
        compressed. As JSON: keys and labels for each sample, damage as (sample, cause) pairs, and
        the names that the file stores its fields under. checksums: for `_checked_ranges`.
        """

    @abstractmethod
    def _checked_ranges(self, index: Index) -> Ints:
        """For each sample, the (offset, length) of a few bytes that tell it from any other."""

    @abstractmethod
    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        """Raises ValueError for bytes that make no sense."""

    @abstractmethod
    def _column(self, field: str, values: list[Any]) -> Any:
        """Joins decoded values."""

    @abstractmethod
    def _surveyed(self, indexes: list[Index], chosen: bool) -> list[Index]:
        """Refuses files that would be misread, or indexes them again in another way."""

    @abstractmethod
    def _require_no_label(self, indexes: list[Index]) -> None:
        """Refuses images that come with something which could be their label."""

    def _holds_files(self, field: str) -> bool:
        """Whether each of the field's values is the bytes of one file, as they are stored."""
        return field == "image"

    def _stored_names(self, labels: Any) -> StoredNames:
        return StoredNames([(self._names[0], [])], np.zeros(len(self), np.int64))

    def _holding_chosen(self, indexes: list[Index], table: Ints) -> Bools:
        """Which entries are samples when the user has named the fields."""
        return np.ones(len(table), bool)

    def _index_options(self) -> tuple[object, ...]:
        return (self._fields,)

    def _set_index_options(self, options: tuple[Any, ...]) -> None:
        (self._fields,) = options

    def _narrowed(self, index: Index, fields: dict[str, list[str]]) -> Index | None:
        """The index for this source's fields, if one made for `fields` has all it needs."""
        return None

    def _optional_names(self, indexes: list[Index]) -> set[str]:
        """What becomes a field that a sample may lack, and that does not unpack."""
        return set()

    def _index(self, shards: list[tuple[str, Status]]) -> list[Index]:
        if shards is not self._files:
            return scan_all(self._own_index, shards)
        self._options_used.append(self._index_options())
        known = self._from_portable()
        if not all(known) and any(isinstance(status.stamp, AssumedStamp) for _, status in shards):
            # A kept index is only as good as the version that it is kept under.
            locations = self._names.tolist()
            shards[:] = zip(locations, files.statuses(locations), strict=True)
            self._names, known = stamped_names(shards), self._from_portable()
        others = [shard for shard, index in zip(shards, known, strict=True) if index is None]
        if self._portable and others and files.is_url(others[0][0]):
            warn(
                f"{self._portable.location} does not fit {len(others):,} of the shards, such as "
                f"{others[0][0]}, so those are downloaded; {portable_index.REMEDY}"
            )
        scanned = iter(scan_all(self._own_index, others))
        return [index or next(scanned) for index in known]

    def _own_index(self, location: str, status: Status) -> Index:
        key = (self._index_name, location, *self._index_options())
        return cached_index(self._cache, key, status.stamp, lambda: self._scan(location, status))

    def _from_portable(self) -> list[Index | None]:
        if not (portable := self._portable):
            return [None] * len(self._files)
        fields, *others = portable_index.as_stored(self._index_options())
        tables = [(n, of[0]) for n, of in enumerate(portable.tables) if of[1:] == others]

        def find(location: str, status: Status) -> Index | None:
            for table, stored in tables if portable.describes(location, status) else ():
                index = portable.index(table, location) | {_UNPROVEN: np.array(True)}
                if [*stored.items()] == [*fields.items()]:
                    return index
                if narrowed := self._narrowed(index, stored):
                    return narrowed
            return None

        return [find(*shard) for shard in self._files]

    def _write_index(self, path: Path | None) -> tuple[Path, int, int]:
        """Writes a portable index, by default beside the shards. Returns it, with its counts."""
        locations = self._names.tolist()
        if path is None:
            folder = portable_index.common_folder(locations)
            if folder is None or files.is_remote(folder):
                raise ValueError(
                    "remote shards need --output FILE; upload that beside them as "
                    f"{portable_index.NAME}, or pass it as index="
                )
            path = Path(folder, portable_index.NAME)
        elif path.exists() and path.suffix != ".index":
            raise FileExistsError(f"{path} exists, and only a file named *.index is replaced")
        shards, scanner = (
            list(zip(locations, files.statuses(locations), strict=True)),
            copy.copy(self),
        )

        def index(location: str, status: Status) -> Index:
            kept = scanner._own_index(location, status)
            return kept if "checksums" in kept else scanner._scan(location, status)

        tables = []
        for options in self._options_used:
            scanner._set_index_options(options)
            tables.append((options, scan_all(index, shards)))
        portable_index.write(path, self._index_name, shards, tables)
        return path, len(shards), len(self)

    def _set_checks(self, indexes: list[Index], rows: Ints) -> None:
        """What each read compares with the files, where nothing else vouches for an index."""
        self._checks: Ints | None = None
        if any(_UNPROVEN in index for index in indexes):
            tables = []
            for index in indexes:
                ranges = self._checked_ranges(index) * (_UNPROVEN in index)
                checksums = index["checksums"] if _UNPROVEN in index else ranges[..., 0]
                tables.append(np.dstack([ranges, checksums]))
            checks = np.concatenate(tables)
            self._checks = checks[:, checks[..., 1].any(axis=0)][rows]

    def _is_present(self, field: str, indexes: list[Index]) -> bool:
        column = list(self._fields).index(field)
        return any(index["entries"][:, column, KIND].any() for index in indexes)

    def _every_field(self, indexes: list[Index]) -> dict[str, list[str]]:
        usual = {name: of for name, of in self._fields.items() if self._is_present(name, indexes)}
        if not usual and not all_names(indexes):
            damage = _joined(indexes, "damage")
            raise DataError(damage[0][1] if damage else "its samples are empty", self._names[0])
        return every_field(usual, all_names(indexes), self._names[0])

    def _join(self, indexes: list[Index], chosen: bool) -> Ints:
        """Returns the entries that are samples."""
        counts = np.array([len(index["starts"]) for index in indexes])
        shards = np.repeat(np.arange(len(indexes)), counts)
        table = np.concatenate([index["entries"] for index in indexes])
        entries = {name: table[:, column] for column, name in enumerate(self._fields)}
        damage = {
            int(first + sample): cause
            for first, index in zip(counts.cumsum() - counts, indexes, strict=True)
            for sample, cause in from_json(index["damage"])
        }
        keys = _joined(indexes, "keys")
        if chosen:
            kept = self._holding_chosen(indexes, table)
        else:
            has = {name: entry[:, KIND] > 0 for name, entry in entries.items()}
            kept = without_strays(has, [*damage], lambda at: (self._names[shards[at]], keys[at]))
        rows = kept.nonzero()[0]
        self._damage = {int(rows.searchsorted(row)): cause for row, cause in damage.items()}
        self._shards = shards[rows]
        self._keys = [keys[row] for row in rows.tolist()]
        self._entries = {
            name: entry[rows] for name, entry in entries.items() if entry[rows, KIND].any()
        }

        compressed = np.array([index["compressed"] for index in indexes])
        if compressed.any() or self._names.remote is not None:
            sizes = np.array([index["size"] for index in indexes])
            starts = np.concatenate([index["starts"] for index in indexes])[rows]
            largest = max(self._entries.values(), key=lambda entry: entry[:, LENGTH].sum())
            anchors = np.maximum(largest[:, OFFSET], starts)
            extents = Extents(compressed, sizes, self._shards, starts, anchors)
            self._read_by_blocks(self._names, extents)
        return rows

    def _set_labels(
        self, indexes: list[Index], rows: Ints, classes: Numbering, chosen: bool
    ) -> None:
        self._labels = None
        if "label" in self._entries:
            stored = _joined(indexes, "labels")
            values = [stored[row] for row in rows.tolist()]
            if self._damage and not any(value is not None for value in values):
                raise self._error(*next(iter(self._damage.items())))
            labels = self._labels = Labels(values, classes, self._error)
            if not labels.are_words:
                labels.name(self._stored_names(labels.all()), classes, self._error)
            elif classes is None:
                require_training_numbers(
                    labels.classes,
                    self._names.tolist(),
                    self._is_shard,
                    lambda others: classes_among(_joined(self._index(others), "labels")),
                )
        else:
            if list(self._entries) == ["image"] and not chosen:
                self._require_no_label(indexes)
                self._labels = Labels([0] * len(rows), None, self._error)
            refuse_classes(classes, self._names[0])
        self.classes = self._labels.classes if self._labels else []

    def _set_fields(self, indexes: list[Index], chosen: bool) -> None:
        has_images = "image" in self._entries
        optional = set() if chosen or has_images else self._optional_names(indexes)
        names = [name for name in self._entries if self._fields[name][0] not in optional]
        names += ["label"] if self._labels and "label" not in names else []
        unpacked = unpacking(names[:2] if has_images and not chosen else names)
        self._required = set(names if chosen else unpacked)
        every = dict.fromkeys(["image"] * has_images + ["label"] * bool(self._labels))
        self.schema = self._declared.schema([*every | dict.fromkeys(self._entries)], unpacked)
        self._file_fields = {
            name
            for name in self._entries
            if self._declared.holds_pictures(name) and self._holds_files(name)
        }
        self._same_count = {
            name: bool(np.ptp(entry[entry[:, KIND] > 0, COUNT]) == 0)
            for name, entry in self._entries.items()
        }

    def _image_names(self, indexes: list[Index]) -> str:
        """Where the images were found, as `fields` takes it."""
        found = set(all_names(indexes))
        return ";".join(name for name in self._fields["image"] if name in found)

    def __len__(self) -> int:
        return len(self._shards)

    @property
    def keys(self) -> list[Any]:
        return self._keys

    @functools.cached_property
    def labels(self) -> Any:
        """None without a field "label". A label that is missing shows as -1."""
        return self._labels.all() if self._labels else None

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        causes = self._mismatches(indices, workers) | self._known_causes(indices)
        fields = {"label": self._labels[indices]} if self._labels else {}
        values: dict[str, list[Any]] = {}
        for name, entry in self._entries.items():
            try:
                if name in self._file_fields:
                    fields[name] = self._ranges(self._where(indices, entry[indices]), workers)
                elif name != "label":
                    values[name] = self._values(name, indices, workers)
            except BadSamples as bad:
                causes = bad.causes | causes
        if causes:
            raise BadSamples(causes)
        for name, column in values.items():
            whole = self._entries[name][indices, KIND].all()
            fields[name] = self._column(name, column) if whole else column
        return self._declared.renamed(fields)

    def _wanted(self, indices: Ints) -> tuple[Wanted, Ints]:
        ranges = [
            entry[indices][:, None, [OFFSET, LENGTH]]
            for name, entry in self._entries.items()
            if name != "label"
        ]
        checks = (
            np.empty((len(indices), 0, 2), int) if self._checks is None else self._checks[indices]
        )
        table = np.concatenate([*ranges, checks[..., :2]], axis=1)
        samples = indices.repeat(table.shape[1])
        return Wanted(self._shards[samples], *table.reshape(-1, 2).T), samples

    def _mismatches(self, indices: Ints, workers: Workers) -> dict[int, str]:
        """The samples that are not what a portable index says."""
        if self._checks is None:
            return {}
        width = self._checks.shape[1]
        offsets, lengths, checksums = self._checks[indices].reshape(-1, 3).T
        where = Wanted(self._shards[indices].repeat(width), offsets.copy(), lengths.copy())
        try:
            blobs = (fetched := Fetched(self._ranges(where, workers), workers)).blobs
            causes = fetched.failures()
        except BadSamples as bad:
            causes = bad.causes
        else:
            cause = f"the file has changed since it was indexed; {portable_index.REMEDY}"
            for at, checksum in enumerate(checksums.tolist()):
                if at not in causes and zlib.crc32(blobs[at]) != checksum:
                    causes[at] = cause
        return {at // width: cause for at, cause in causes.items()}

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

    def _where(self, indices: Ints, entry: Ints) -> Wanted:
        return Wanted(self._shards[indices], entry[:, OFFSET].copy(), entry[:, LENGTH].copy())

    def _ranges(self, where: Wanted, workers: Workers) -> Ranges:
        if self._reader is None:
            return Ranges(self._names, *where)
        return Ranges.of_bytes(self._reader.read(*where, workers))

    def _values(self, field: str, indices: Ints, workers: Workers) -> list[Any]:
        entry = self._entries[field][indices]
        fetched = Fetched(self._ranges(self._where(indices, entry), workers), workers)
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

    def locate(self, index: int) -> Location:
        return Location(self._names[self._shards[index]], self._keys[index])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples in {len(self._names):,} files>"


def all_names(indexes: list[Index]) -> list[str]:
    """The names that the files store their fields under."""
    return list(dict.fromkeys(_joined(indexes, "names")))


def _joined(indexes: list[Index], name: str) -> list[Any]:
    return [value for index in indexes for value in from_json(index[name])]
