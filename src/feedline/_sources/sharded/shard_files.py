"""A source's shards, and the ways to their indexes: a portable index, the cache, or a scan."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from feedline._errors import DataError, unreadable, warn
from feedline._runtime import files
from feedline._runtime.index_cache import Index, cached_index
from feedline._runtime.kept_downloads import KeptDownloads
from feedline._runtime.stamps import AssumedStamp
from feedline._sources.indexing import Shard, scan_all
from feedline._sources.sharded.catalogs import Catalog
from feedline._sources.sharded.portable_index import REMEDY, PortableIndex, as_stored
from feedline._sources.sharded.sample_table import UNPROVEN
from feedline._sources.sharded.scanner import Scanner

# The most samples, and about the most bytes, of a shard's start that serve as a probe.
_PROBED, _PROBED_BYTES = 256, 8 << 20

# Some shards' locations, each with its index.
Indexed: TypeAlias = list[tuple[str, Index]]


class ShardFiles:
    """Gives the index of any of some shards, in the cheapest way.

    Attributes:
        shards: each file's location and status.
    """

    def __init__(
        self,
        shards: Sequence[Shard],
        portable: PortableIndex | None,
        cache: Path | None,
        kept: KeptDownloads,
    ) -> None:
        self.shards, self.portable, self._cache, self._kept = list(shards), portable, cache, kept

    def others(self, shards: Sequence[Shard], portable: PortableIndex | None) -> "ShardFiles":
        """Returns other files, which use the same caches."""
        return ShardFiles(shards, portable, self._cache, self._kept)

    def indexes(
        self, scanner: Scanner, numbers: Sequence[int], with_ends: bool = False
    ) -> list[Index]:
        """Returns the index of each of these shards.

        Args:
            with_ends: whether an index that release 0.1 has kept must be made again.
        """
        known = self._from_portable(scanner, numbers)
        missing = [number for number in numbers if number not in known]
        if any(isinstance(self.shards[number][1].stamp, AssumedStamp) for number in missing):
            # A kept index is only as good as the version that it is kept under.
            locations = [self.shards[number][0] for number in missing]
            for number, *shard in zip(missing, locations, files.statuses(locations), strict=True):
                self.shards[number] = tuple(shard)  # type: ignore[assignment]

        def scanned(location: str, status: files.Status) -> Index:
            def scan() -> Index:
                try:
                    with self._kept.open_for_scan(location, status.stamp) as file:
                        return scanner.scan(file, status.size, location)
                except DataError:
                    raise
                except OSError as error:
                    raise unreadable(location, error) from error

            key = (scanner.name, location, *scanner.options)
            index = cached_index(self._cache, key, status.stamp, scan)
            if with_ends and "ends" not in index:
                return cached_index(self._cache, (*key, "ends"), status.stamp, scan)
            return index

        scans = scan_all(scanned, [self.shards[number] for number in missing])
        known.update(zip(missing, scans, strict=True))
        return [known[number] for number in numbers]

    def warn_of_scans(self, indexes: list[Index]) -> None:
        """Warns if the portable index has not served all shards. `indexes` has one for each."""
        scanned = [number for number, index in enumerate(indexes) if UNPROVEN not in index]
        if self.portable and scanned and files.is_url(example := self.shards[scanned[0]][0]):
            warn(
                f"{self.portable.location} does not fit {len(scanned):,} of the shards, such as "
                f"{example}, so those were downloaded; {REMEDY}"
            )

    def _from_portable(self, scanner: Scanner, numbers: Sequence[int]) -> dict[int, Index]:
        found: dict[int, Index] = {}
        if not (portable := self.portable):
            return found
        places = {number: portable.number_of(*self.shards[number]) for number in numbers}
        fields, *others = as_stored(scanner.options)
        for table, (stored, *stored_others) in enumerate(portable.tables):
            if stored_others != others:
                continue
            wanted = {n: at for n, at in places.items() if at is not None and n not in found}
            indexes = portable.indexes(table, list(wanted.values()))
            for number, index in zip(wanted, indexes, strict=True):
                if index and [*stored.items()] != [*fields.items()]:
                    index = scanner.narrowed(index, stored)
                if index:
                    found[number] = index | {UNPROVEN: np.array(True)}
        return found


class Scans:
    """Remembers the indexes that are made while a source is opened, so that none is made twice."""

    def __init__(self, shard_files: ShardFiles, with_ends: bool) -> None:
        self._files, self._with_ends = shard_files, with_ends
        self._made: dict[str, tuple[Scanner, dict[int, Index]]] = {}

    def of(self, numbers: Sequence[int]) -> Callable[[Scanner], Indexed]:
        """Returns a function that indexes these shards with any scanner."""

        def index_with(scanner: Scanner) -> Indexed:
            _, made = self._made.setdefault(repr(scanner), (scanner, {}))
            if missing := [number for number in numbers if number not in made]:
                indexes = self._files.indexes(scanner, missing, self._with_ends)
                made.update(zip(missing, indexes, strict=True))
            return [(self._files.shards[number][0], made[number]) for number in numbers]

        return index_with

    def ending_with(self, last: Scanner) -> list[tuple[Scanner, dict[int, Index]]]:
        """Returns each scanner with the indexes that it has made."""
        return sorted(self._made.values(), key=lambda made: repr(made[0]) == repr(last))


def probed(
    shard_files: ShardFiles, catalog: Catalog
) -> tuple[Callable[[Scanner], Indexed], list[int]]:
    """Returns a function that indexes a catalog's probes, and how many samples each should have.

    Where the catalog says where the samples lie, the start of a shard is enough.
    """
    is_whole = shard_files.portable or not catalog.counts.any()
    found = None if is_whole else catalog.bounds(catalog.probes)
    if found is None:
        index_with = Scans(shard_files, with_ends=True).of(catalog.probes)
        return index_with, catalog.counts[list(catalog.probes)].tolist()
    (bounds,), (location, status) = found, shard_files.shards[catalog.probes[0]]
    count = max(min(int(bounds.searchsorted(_PROBED_BYTES)), _PROBED, len(bounds) - 1), 1)
    with files.reading(location, stamp=status.stamp) as file:
        start = getattr(file, "raw", file).read(bounds[count])

    def index_start(scanner: Scanner) -> Indexed:
        data = start + scanner.ending
        try:
            return [(location, scanner.scan(io.BytesIO(data), len(data), location))]
        except DataError:
            found = "its first samples are damaged or lie elsewhere"
            raise catalog.misfit(catalog.probes[0], location, found) from None

    return index_start, [count]
