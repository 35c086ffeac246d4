"""The base of tar and TFRecord sources, in which each field of a sample is a range of bytes."""

import copy
import functools
import zlib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from feedline._errors import BadSamples, DataError, Location, warn
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.index_cache import Index
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.downloads import SampleRanges
from feedline._sources.image_files import ClassNumbers
from feedline._sources.indexing import Shard, stamped_names
from feedline._sources.pages import Extents
from feedline._sources.ranged import RangedSource, in_memory
from feedline._sources.sharded import numbering
from feedline._sources.sharded.catalogs import Catalog
from feedline._sources.sharded.default_fields import every_field, without_strays
from feedline._sources.sharded.fields import Declarations, parse_fields, unpacking
from feedline._sources.sharded.finding import Found
from feedline._sources.sharded.index_writer import index_path, write_index
from feedline._sources.sharded.labels import Labels, classes_among, refuse_classes
from feedline._sources.sharded.labels_as_read import LabelsAsRead, may_be_read_late
from feedline._sources.sharded.lazy_samples import LazySamples
from feedline._sources.sharded.numbering import Classes, StoredNames
from feedline._sources.sharded.portable_index import REMEDY
from feedline._sources.sharded.sample_table import Keys, SampleTable, damage_in
from feedline._sources.sharded.scanner import (
    COUNT,
    KIND,
    LENGTH,
    OFFSET,
    Scanner,
    all_names,
    is_in_sequence,
    joined,
)
from feedline._sources.sharded.shard_files import Indexed, Scans, ShardFiles, probed
from feedline._sources.sharded.training_split import require_training_numbers
from feedline._types import Bools, Ints


class Shards(RangedSource):
    """Chooses the fields of shards, and reads them. A subclass decodes the values of its format.

    A lazy source chooses its fields and their types by a few of its shards, the probes, and
    refuses samples that prove the choice wrong.

    Args:
        scanner_for: makes the format's scanner for some fields.

    Attributes:
        classes: the name of each label, or an empty list if the labels have no names.
    """

    # Where to look when the user names no fields.
    _usual_fields: ClassVar[Mapping[str, str]]

    def __init__(
        self,
        found: Found,
        scanner_for: Callable[[dict[str, list[str]]], Scanner],
        fields: Any,
        classes: Classes,
        cache_dir: CacheDir,
    ) -> None:
        self._files = ShardFiles(found.shards, found.portable, cache_folder(cache_dir), self._kept)
        self._declared = Declarations(fields, classes)
        self._is_chosen = fields is not None
        plain = self._declared.plain if self._is_chosen else self._usual_fields
        self._first_scanner = scanner_for(parse_fields(plain))
        self._given_classes = numbering.checked(self._declared.classes)
        self._lazy: LazySamples | None = None
        # Subclasses outside this package work on the entries of all samples.
        is_own = type(self).__base__ is Shards
        if not (found.catalog and is_own and self._open_lazily(found.catalog)):
            self._open_whole()

    @abstractmethod
    def _is_shard(self, name: str) -> bool:
        """Returns whether a file's name is one of this format."""

    @abstractmethod
    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        """Returns one value. Raises ValueError for bytes that make no sense."""

    @abstractmethod
    def _column(self, field: str, values: list[Any]) -> Any:
        """Joins decoded values."""

    @abstractmethod
    def _scanner_for(self, indexed: Indexed) -> Scanner:
        """Returns the scanner that suits these files, or refuses them if they would be misread."""

    @abstractmethod
    def _require_no_label(self, indexed: Indexed) -> None:
        """Refuses images that come with something which could be their label."""

    def _holds_files(self, field: str) -> bool:
        """Returns whether each of the field's values is the bytes of one file, as stored."""
        return field == "image"

    def _stored_names(self, shards: Ints, labels: Any) -> StoredNames:
        """Returns the names that the files give these labels, of which each is from a shard."""
        return StoredNames([(self._names[0], [])], np.zeros(len(shards), np.int64))

    def _holding_chosen(self, indexes: list[Index], table: Ints) -> Bools:
        """Returns which rows are samples when the user has named the fields."""
        return np.ones(len(table), bool)

    def _optional_names(self, indexes: list[Index]) -> set[str]:
        """Returns what becomes a field that a sample may lack, and that does not unpack."""
        return set()

    def _has_same_type(self, field: str, entries: Ints) -> bool:
        """Returns whether these entries give the type of column that the probes give."""
        return True

    @property
    def _fields(self) -> dict[str, list[str]]:
        return self._scanner.fields

    @property
    def _entries(self) -> dict[str, Ints]:
        """Each field's entries. A lazy source has those of its probes."""
        return self._table.entries

    def _open_whole(self, with_ends: bool = False) -> Scans:
        """Indexes all shards, and returns what that gave."""
        scans, numbers = Scans(self._files, with_ends), range(len(self._files.shards))
        indexed = self._as_the_first_suggests(scans) or self._survey(scans.of(numbers))
        indexes = [index for _, index in indexed]
        self._files.warn_of_scans(indexes)
        self._set_table(indexes, numbers)
        table = self._table
        self._set_shards(np.bincount(table.shards, minlength=len(numbers)))
        compressed = np.array([index["compressed"] for index in indexes])
        if compressed.any() or self._names.remote is not None:
            sizes = np.array([index["size"] for index in indexes])
            starts = np.concatenate([index["starts"] for index in indexes])[table.rows]
            largest = max(table.entries.values(), key=lambda entry: entry[:, LENGTH].sum())
            anchors = np.maximum(largest[:, OFFSET], starts)
            self._set_extents(Extents(compressed, sizes, table.shards, starts, anchors))
        self._set_labels(indexed, table.labels(indexes))
        self._set_fields(indexes, self._is_chosen)
        return scans

    def _as_the_first_suggests(self, scans: Scans) -> Indexed | None:
        """Lets the first shard choose the scanner, so that the others are downloaded only once."""
        shards = self._files.shards
        if not (self._files.portable or files.is_url(shards[0][0])):
            return None
        index_with = scans.of([0])
        index_with(self._first_scanner)
        try:
            ((_, first),) = self._survey(index_with)
        except DataError:  # all shards together may be in order
            return None
        if self._scanner == self._first_scanner:
            return None
        indexed, known = scans.of(range(len(shards)))(self._scanner), self._scanner.contents(first)
        return indexed if all(self._scanner.contents(of) <= known for _, of in indexed) else None

    def _open_lazily(self, catalog: Catalog) -> bool:
        """Looks at the catalog's probes. Returns False if all shards must be indexed after all."""
        shards, probes = self._files.shards, catalog.probes
        index_with, counts = probed(self._files, catalog)
        index_with(self._first_scanner)
        try:
            indexed = self._survey(index_with)
            indexes = [index for _, index in indexed]
            self._set_table(indexes, probes)
        except DataError:  # all shards together may be in order, and else will say what is wrong
            return False
        if obstacle := self._obstacle_to_laziness(catalog, indexes):
            if not self._files.portable:
                warn(
                    f"{catalog.origins[0]} counts the samples, but all shards are read first, "
                    f"since {obstacle}"
                )
            return False
        for shard, index, count in zip(probes, indexes, counts, strict=True):
            if (found := len(index["starts"])) != count:
                cause = f"it has {found:,} samples where that has {count:,}"
                raise catalog.misfit(shard, shards[shard][0], cause)
        self._set_shards(catalog.counts)
        self._set_labels(indexed, self._table.labels(indexes), catalog.words)
        self._set_fields(indexes, self._is_chosen)
        self._probes = indexed
        self._known = {item for index in indexes for item in self._scanner.contents(index)}
        self._late_labels = None
        if self._labels and "label" in self._entries:
            self._late_labels = self._labels_as_read(self._labels)
        self._lazy = LazySamples(self._files, catalog, self._scanner, self._are_samples)
        self._is_lazy = True
        return True

    def _obstacle_to_laziness(self, catalog: Catalog, indexes: list[Index]) -> str | None:
        """Returns why the probes cannot stand for all shards, and what to do about it."""
        by_index = "`feedline index` spares that"
        if not all(map(is_in_sequence, indexes)):
            return f"they are compressed, or a sample's members lie apart; {by_index}"
        if len(self._table) < sum(len(index["starts"]) for index in indexes):
            return f"they hold entries that are no samples; {by_index}"
        if "label" not in self._entries:
            is_bare = list(self._entries) == ["image"] and not self._is_chosen
            if is_bare and not self._files.portable:
                return (
                    f"the first images have no label, and others may; pass fields=, or {by_index}"
                )
        elif not may_be_read_late(self._table.labels(indexes), self._given_classes, catalog.words):
            return f"their labels cannot be numbered otherwise; pass classes=, or {by_index}"
        return None

    def _labels_as_read(self, sample: Labels) -> LabelsAsRead:
        shards = np.arange(len(self._names))
        known = sample.all()
        # Names beside a shard count only if they reach the largest label.
        largest = np.full(len(shards), known.max()) if sample.form.shape == () else None
        stored = self._stored_names(shards, None if sample.are_words else largest)
        if self._given_classes is None and not sample.are_words:
            self.classes = numbering.common_names(stored)
        return LabelsAsRead(sample.form, self._given_classes, stored, "pass index=False")

    def _indexed(self) -> Self:
        assert self._lazy
        whole = copy.copy(self)
        whole._lazy, whole._is_lazy = None, False
        whole._open_whole()
        for shard, count in enumerate(whole._shard_map.counts.tolist()):
            self._lazy.require_count(shard, count)
        return whole

    def _write_index(self, path: Path | None) -> tuple[Path, int, int]:
        """Writes a portable index, by default beside the shards. Returns it, with its counts."""
        locations = self._names.tolist()
        path, fresh = index_path(path, locations), copy.copy(self)
        shards = list(zip(locations, files.statuses(locations), strict=True))
        fresh._files, fresh._lazy, fresh._is_lazy = self._files.others(shards, None), None, False
        scans = fresh._open_whole(with_ends=True)
        write_index(path, shards, fresh._shard_map.counts, scans.ending_with(fresh._scanner))
        return path, len(shards), len(fresh)

    def _survey(self, index_with: Callable[[Scanner], Indexed]) -> Indexed:
        """Chooses the scanner, and returns the indexes that it gives."""
        self._scanner = self._first_scanner
        indexed, first = index_with(self._scanner), self._files.shards[0][0]
        if not any(len(index["starts"]) for _, index in indexed):
            raise DataError("it holds no samples", first)
        self._scanner = self._scanner_for(indexed)
        indexes = [index for _, index in index_with(self._scanner)]
        present = {name: of for name, of in self._fields.items() if self._is_present(name, indexes)}
        if not self._is_chosen and "image" not in present:
            if not present and not all_names(indexes):
                damage = damage_in(indexes).values()
                raise DataError(next(iter(damage), "its samples are empty"), first)
            fields = every_field(present, all_names(indexes), first)
            self._scanner = replace(self._scanner, fields=fields)
        elif self._is_chosen and (
            missing := [name for name in self._fields if name not in present]
        ):
            raise DataError(
                f"no sample has {' or '.join(self._fields[missing[0]])} for the field "
                f"{missing[0]!r}; found: {', '.join(all_names(indexes)[:50])}",
                first,
            )
        return index_with(self._scanner)

    def _is_present(self, field: str, indexes: list[Index]) -> bool:
        column = list(self._fields).index(field)
        return any(index["entries"][:, column, KIND].any() for index in indexes)

    def _set_shards(self, counts: Ints) -> None:
        shards = self._files.shards
        self._set_files(stamped_names(shards), counts, np.array([of.size for _, of in shards]))

    def _set_table(self, indexes: list[Index], shards: Sequence[int]) -> None:
        def place(row: int) -> tuple[str, object]:
            ends = np.cumsum([len(index["starts"]) for index in indexes])
            shard = shards[int(ends.searchsorted(row, side="right"))]
            return self._files.shards[shard][0], Keys(indexes).at(np.array([row]))[0]

        entries = np.concatenate([index["entries"] for index in indexes])
        if self._is_chosen:
            kept = self._holding_chosen(indexes, entries)
        else:
            has = {name: entries[:, at, KIND] > 0 for at, name in enumerate(self._fields)}
            kept = without_strays(has, [*damage_in(indexes)], place)
        self._table = SampleTable(self._scanner, indexes, shards, kept)

    def _are_samples(self, indexes: list[Index]) -> Bools:
        """Returns which rows are samples, once the probes have shown what a sample has."""
        entries = np.concatenate([index["entries"] for index in indexes])
        if self._is_chosen:
            return self._holding_chosen(indexes, entries)
        telling = [name in self._required for name in self._fields]
        kept = np.asarray(entries[:, telling, KIND].any(axis=1))
        kept[[*damage_in(indexes)]] = True
        return kept

    def _set_labels(
        self, indexed: Indexed, values: list[Any], words: list[str] | None = None
    ) -> None:
        """Sets the labels of the table's samples. `words` has those of all shards, if known."""
        self._labels, classes, damage = None, self._given_classes, self._table.damage
        if "label" in self._entries:
            if damage and not any(value is not None for value in values):
                raise self._error(*next(iter(damage.items())))
            if words:
                classes = ClassNumbers(Labels(words, classes, self._error_of_all).classes)
            labels = self._labels = Labels(values, classes, self._error)
            if not labels.are_words:
                stored = self._stored_names(self._table.shards, labels.all())
                labels.name(stored, classes, self._error)
            elif self._given_classes is None:
                locations = self._names.tolist()
                require_training_numbers(
                    labels.classes, locations, self._is_shard, self._classes_in
                )
        else:
            if list(self._entries) == ["image"] and not self._is_chosen:
                self._require_no_label(indexed)
                zeros = np.zeros(len(self._table), np.int8)
                self._labels = Labels.of_codes([0], zeros, None, self._error)
            refuse_classes(classes, self._names[0])
        self.classes = self._labels.classes if self._labels else []

    def _error_of_all(self, _: int, cause: str) -> DataError:
        return DataError(cause, self._names[0])

    def _classes_in(self, shards: list[Shard]) -> list[str]:
        """Returns the classes of other shards, read as these are."""
        others = self._files.others(shards, self._files.portable)
        return classes_among(joined(others.indexes(self._scanner, range(len(shards))), "labels"))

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
        counts = {name: of[of[:, KIND] > 0, COUNT] for name, of in self._entries.items()}
        # For the fields whose values all have one count, that count.
        self._same_count = {name: int(of[0]) for name, of in counts.items() if not np.ptp(of)}

    def _image_names(self, indexed: Indexed) -> str:
        """Returns where the images were found, as `fields` takes it."""
        found = set(all_names([index for _, index in indexed]))
        return ";".join(name for name in self._fields["image"] if name in found)

    def __len__(self) -> int:
        return len(self._shard_map)

    @functools.cached_property
    def keys(self) -> list[Any]:
        """Each sample's key. A lazy source indexes all its shards to find them."""
        return self._whole.keys if self._lazy else self._table.keys()

    @functools.cached_property
    def labels(self) -> Any:
        """Each sample's label, or None without a field "label". One that is missing shows as -1.

        A lazy source indexes all its shards to find them.
        """
        if not self._labels:
            return None
        return self._whole.labels if self._lazy else self._labels.all()

    def _ranges_of(self, indices: Ints) -> SampleRanges:
        return (self._lazy or self._table).ranges_of(indices)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        if self._lazy:
            return self._read_lazily(self._lazy, indices, workers)
        causes = self._labels.causes(indices) if self._labels else {}
        causes |= self._known_causes(self._table, indices)
        try:
            stored = self._fetch(indices, workers)
        except BadSamples as bad:
            raise BadSamples(bad.causes | causes) from None
        checksums = self._table.checksums[indices].T
        for ranges, own in zip(stored[len(stored) - len(checksums) :], checksums, strict=True):
            causes = _mismatches(Fetched(ranges, workers), own) | causes
        labels = self._labels[indices] if self._labels else None
        return self._columns(self._table, indices, stored, labels, causes, workers)

    def _read_lazily(self, lazy: LazySamples, indices: Ints, workers: Workers) -> dict[str, Any]:
        (whole,) = self._fetch(indices, workers)
        data, indexes, table = lazy.scan(indices, in_memory(whole, workers))
        self._require_like_probes(indices, indexes, table)
        rows, labels = np.arange(len(indices)), None
        causes: dict[int, str] = {}
        if self._late_labels:
            labels, causes = self._late_labels.convert(
                table.labels(indexes),
                table.shards,
                lambda row, cause: self._error(int(indices[row]), cause),
            )
        elif self._labels:
            labels = np.zeros(len(indices), np.int64)
        absent = np.zeros((len(indices), 4), np.int64)
        table.entries = {name: table.entries.get(name, absent) for name in self._entries}
        causes |= self._known_causes(table, rows)
        _, offsets, lengths = table.ranges_of(rows)
        stored = [
            Ranges.of_bytes([data[start:end] for start, end in zip(starts, ends, strict=True)])
            for starts, ends in zip(offsets.T.tolist(), (offsets + lengths).T.tolist(), strict=True)
        ]
        return self._columns(table, rows, stored, labels, causes, workers)

    def _require_like_probes(self, indices: Ints, indexes: list[Index], table: SampleTable) -> None:
        """Refuses samples that would have given the source other fields or types."""
        for name, entries in table.entries.items():
            if name not in self._entries or not self._has_same_type(name, entries):
                row = next(
                    row
                    for row in entries[:, KIND].nonzero()[0]
                    if name not in self._entries or not self._has_same_type(name, entries[[row]])
                )
                cause = f"its field {name!r} is not as in the first samples; pass index=False"
                raise self._error(int(indices[row]), cause)
        new = {item for index in indexes for item in self._scanner.contents(index)} - self._known
        if not new:
            return
        location = self._names[table.shards[0]]
        indexed = [*self._probes, *((location, index) for index in indexes)]
        # Without an image and something to go with it, any new name could have been a field.
        is_open = not self._is_chosen and not ("image" in self._entries and len(self._entries) > 1)
        if is_open or self._scanner_for(indexed) != self._scanner:
            found = f"some samples have {min(new)}, which the first do not"
            raise DataError(f"{found}; pass fields=, or index=False", location)
        self._known = self._known | new

    def _known_causes(self, table: SampleTable, rows: Ints) -> dict[int, str]:
        """Returns why some of the table's samples are bad, by their place in `rows`."""
        causes: dict[int, str] = {}
        for name, entries in table.entries.items():
            if name in self._required:
                lacking = (entries[rows, KIND] == 0).nonzero()[0].tolist()
                stored = " or ".join(self._fields[name][:4])
                causes |= dict.fromkeys(lacking, f"it has no {name} ({stored})")
        if table.damage:
            damaged = enumerate(map(table.damage.get, rows.tolist()))
            causes |= {row: cause for row, cause in damaged if cause}
        return causes

    def _columns(
        self,
        table: SampleTable,
        rows: Ints,
        stored: list[Ranges],
        labels: Any,
        causes: dict[int, str],
        workers: Workers,
    ) -> dict[str, Any]:
        """Returns the batch's fields, or raises BadSamples. `stored` follows `table.ranges_of`."""
        fields = {"label": labels} if self._labels else {}
        decoded = {}
        for name, ranges in zip((n for n in table.entries if n != "label"), stored, strict=False):
            if name in self._file_fields:
                fields[name] = ranges
            else:
                kinds = table.entries[name][rows, KIND]
                values, failures = self._decoded(name, kinds, Fetched(ranges, workers))
                decoded[name], causes = (values, kinds.all()), failures | causes
        if causes:
            raise BadSamples(causes)
        for name, (values, is_whole) in decoded.items():
            fields[name] = self._column(name, values) if is_whole else values
        return self._declared.renamed(fields)

    def _decoded(
        self, field: str, kinds: Ints, fetched: Fetched
    ) -> tuple[list[Any], dict[int, str]]:
        """Returns each row's value, or None where it has none, and why some rows are bad."""
        values: list[Any] = [None] * len(kinds)
        causes = fetched.failures()
        for row, kind in enumerate(kinds.tolist()):
            try:
                if kind and row not in causes:
                    values[row] = self._decode(field, kind, fetched.blobs[row])
            except ValueError as error:
                causes[row] = f"its field {field!r} cannot be decoded: {error}"
        return values, causes

    def locate(self, index: int) -> Location:
        if self._lazy:
            shard, key = self._lazy.place_of(index)
        else:
            shard, (key,) = self._table.shards[index], self._table.keys(np.array([index]))
        return Location(self._names[shard], key)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples in {len(self._names):,} files>"


def _mismatches(fetched: Fetched, checksums: Ints) -> dict[int, str]:
    """Returns the rows that are not what a portable index says."""
    causes = fetched.failures()
    for row, checksum in enumerate(checksums.tolist()):
        if row not in causes and zlib.crc32(fetched.blobs[row]) != checksum:
            causes[row] = f"the file has changed since it was indexed; {REMEDY}"
    return causes
