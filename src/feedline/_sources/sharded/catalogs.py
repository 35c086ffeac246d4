"""Files that say how many samples each shard has, and perhaps where they lie.

Beside feedline's own index, these are timm's _info.json, a wids shard list, img2dataset's stats,
and DALI's index files.
"""

import contextlib
import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from feedline._errors import DataError, unreadable
from feedline._runtime import files
from feedline._sources.indexing import Shard
from feedline._sources.sharded import tar
from feedline._sources.sharded.portable_index import REMEDY, PortableIndex, common_folder
from feedline._sources.sharded.scanner import bounds_between
from feedline._sources.text import as_text
from feedline._types import Ints

# Where timm and wids put their lists.
_LIST_NAMES = ("_info.json", "info.json", "shardindex.json")
_FILES_AT_ONCE = 256
_MOST_PROBES = 64
# The first line of DALI's index of a tar, and the values that it has for each member.
_DALI_TAR = re.compile(r"v1\.([12]) (\d+)\s")
_DALI_VALUES = {"1": 3, "2": 4}


@dataclass
class Catalog:
    """How many samples each of a source's shards has, as other files say.

    Attributes:
        origins: the file that each count comes from.
        probes: shards that show what all of them hold.
        words: all labels, if they are known to be words.
    """

    counts: Ints
    origins: Sequence[str]
    probes: Sequence[int] = ()
    words: list[str] | None = None
    remedy: str = field(default="correct that file, or pass index=False", init=False)

    def __post_init__(self) -> None:
        self.probes = self.probes or [int((self.counts > 0).argmax())]

    def bounds(self, shards: Sequence[int]) -> list[Ints] | None:
        """Returns where each sample of these shards begins, and then the size, if it knows."""
        return None

    def misfit(self, shard: int, location: str, found: str) -> DataError:
        """Returns the error for a shard that is not as the catalog says."""
        return DataError(f"{self.origins[shard]} does not fit it: {found}; {self.remedy}", location)


class PortableCatalog(Catalog):
    """What a portable index says of shards that it lists."""

    def __init__(self, portable: PortableIndex, numbers: list[int]) -> None:
        self._portable, self._numbers = portable, numbers
        listed = [portable.shards[number] for number in numbers]
        counts = np.array([shard.samples for shard in listed])
        firsts = np.unique([shard.summary for shard in listed], return_index=True)[1].tolist()
        largest = int(np.argmax([shard.largest_label for shard in listed]))
        probes = sorted({*firsts, largest, len(listed) - 1})
        words = portable.words if len(set(numbers)) == len(portable.shards) else None
        super().__init__(counts, [portable.location] * len(listed), probes, words)
        self.remedy = REMEDY

    @classmethod
    def of(cls, portable: PortableIndex, shards: Sequence[Shard]) -> "PortableCatalog | None":
        """Returns None unless the index lets all these shards be read lazily."""
        numbers = [portable.number_of(*shard) for shard in shards]
        if any(number is None or portable.shards[number].summary < 0 for number in numbers):
            return None
        catalog = cls(portable, numbers)  # type: ignore[arg-type]
        return catalog if len(catalog.probes) <= _MOST_PROBES else None

    def bounds(self, shards: Sequence[int]) -> list[Ints]:
        return self._portable.bounds([self._numbers[shard] for shard in shards])


class DaliCatalog(Catalog):
    """DALI's index files, of which each shard has one."""

    def __init__(self, indexes: Sequence[str], shards: Sequence[Shard]) -> None:
        self._sizes = [status.size for _, status in shards]
        counts = [len(_dali_ends(*pair)) for pair in _contents(indexes)]
        super().__init__(np.array(counts), indexes)

    def bounds(self, shards: Sequence[int]) -> list[Ints]:
        contents = _contents([self.origins[shard] for shard in shards])
        return [
            bounds_between(_dali_ends(*pair), self._sizes[shard])
            for shard, pair in zip(shards, contents, strict=True)
        ]


def named_catalog(locations: list[str], shards: Sequence[Shard]) -> Catalog:
    """Returns the catalog in the files that the user has named: one list, or one for each shard."""
    ((first, content),) = _contents(locations[:1])
    if len(locations) == 1 and (listed := _listed_counts(content)) is not None:
        if (catalog := _from_list(first, listed, shards)) is None:
            raise DataError("it does not list all the shards; name fewer, or another index", first)
        return catalog
    is_stats = _successes(content) is not None
    if not is_stats:
        _dali_ends(first, content)
    if len(locations) != len(shards):
        raise ValueError(f"index names {len(locations)} files, but there are {len(shards)} shards")
    return _from_stats(locations) if is_stats else DaliCatalog(locations, shards)


def catalog_beside(shards: Sequence[Shard]) -> Catalog | None:
    """Returns the catalog that lies beside remote shards under a usual name, if it has all."""
    names = [files.without_query(location) for location, _ in shards]
    stems = [posixpath.splitext(name)[0] for name in names]
    for_each: list[tuple[list[str], Callable[[list[str]], Catalog]]] = [
        ([f"{stem}.idx" for stem in stems], lambda found: DaliCatalog(found, shards)),
        ([f"{name}.idx" for name in names], lambda found: DaliCatalog(found, shards)),
    ]
    lists = []
    # A count alone spares nothing of the first shard, which shows what the shards hold.
    if len(shards) > 1:
        for_each.append(([f"{stem}_stats.json" for stem in stems], _from_stats))
        folder = common_folder(names) or files.parent(names[0])
        lists = [folder + name for name in _LIST_NAMES]
    candidates = [*(locations[0] for locations, _ in for_each), *lists]
    replies = files.read_spans([(location, 0, None, None) for location in candidates])
    found = {at: of for at, of in zip(candidates, replies, strict=True) if isinstance(of, bytes)}
    for locations, read in for_each:
        # Files of these names may be of another kind, or be there for some shards only.
        with contextlib.suppress(DataError):
            if locations[0] in found:
                return read(locations)
    for location in lists:
        listed = _listed_counts(found.get(location, b""))
        if listed and (catalog := _from_list(location, listed, shards)):
            return catalog
    return None


def _contents(locations: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yields each file with its bytes. Remote ones are downloaded many at a time."""
    for start in range(0, len(locations), _FILES_AT_ONCE):
        group = locations[start : start + _FILES_AT_ONCE]
        urls = list(filter(files.is_url, group))
        replies = dict(
            zip(urls, files.read_spans([(at, 0, None, None) for at in urls]), strict=True)
        )
        for location in group:
            if location not in replies:
                with files.reading(location) as file:
                    yield location, file.read()
            elif isinstance(reply := replies[location], OSError):
                raise unreadable(location, reply)
            else:
                yield location, reply


def _listed_counts(content: bytes) -> list[tuple[str, int, int | None]] | None:
    """Returns each shard's name, count and size in a list of wids or timm; None for other files."""
    with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        stored = json.loads(content)
        if "shardlist" in stored:
            rows = [(of["url"], of["nsamples"], of.get("filesize")) for of in stored["shardlist"]]
        else:
            rows = [
                (name, count, None)
                for split in stored["splits"].values()
                for name, count in zip(split["filenames"], split["shard_lengths"], strict=True)
            ]
        if all(isinstance(name, str) and _is_count(count) for name, count, _ in rows):
            return rows
    return None


def _from_list(
    origin: str, listed: list[tuple[str, int, int | None]], shards: Sequence[Shard]
) -> Catalog | None:
    """Matches shards by the shortest end of their path that only one entry has.

    A list often names the place where the shards were written, and they have moved since.
    """
    by_ending: dict[str, set[tuple[int, int | None]]] = {}
    for name, count, size in listed:
        for ending in _endings(name):
            by_ending.setdefault(ending, set()).add((count, size))
    found: list[tuple[int, int | None]] = []
    for location, _ in shards:
        matches = (by_ending.get(ending, ()) for ending in _endings(location))
        if not (match := next((own for own in matches if len(own) == 1), None)):
            return None
        found += match
    catalog = Catalog(np.array([count for count, _ in found]), [origin] * len(shards))
    for number, ((location, status), (_, size)) in enumerate(zip(shards, found, strict=True)):
        if size not in (None, status.size):
            raise catalog.misfit(number, location, f"it has {status.size:,} bytes, not {size}")
    return catalog


def _endings(location: str) -> list[str]:
    parts = files.without_query(location).split("/")
    return ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]


def _from_stats(locations: list[str]) -> Catalog:
    counts = []
    for location, content in _contents(locations):
        if (count := _successes(content)) is None:
            raise DataError("it is not the stats of a shard of img2dataset", location)
        counts.append(count)
    return Catalog(np.array(counts), locations)


def _successes(content: bytes) -> int | None:
    """Returns how many samples img2dataset has written, or None if these are not its stats."""
    with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
        if _is_count(count := json.loads(content)["successes"]):
            return int(count)
    return None


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**40


def _dali_ends(location: str, content: bytes) -> Ints:
    """Returns the byte after each sample, from the output of tfrecord2idx or wds2idx."""
    try:
        text = as_text(content)
        if not (header := _DALI_TAR.match(text)):
            ends = np.array(text.split(), np.int64).reshape(-1, 2).sum(axis=1)
        else:
            # A sample's line ends with its last member: extension, offset, size and perhaps name.
            count, lines = _DALI_VALUES[header[1]], text[header.end() :].strip().splitlines()
            members = [line.split()[-count:][1:3] for line in lines]
            ends = np.array(members, np.int64).reshape(int(header[2]), 2).sum(axis=1)
            ends += -ends % tar.BLOCK
        if (np.diff(ends, prepend=0) > 0).all():
            return cast(Ints, ends)
    except (ValueError, OverflowError):
        pass
    raise DataError(
        "it is no index that feedline reads: one from `feedline index`, DALI or wids, timm's "
        "_info.json, or img2dataset's stats",
        location,
    )
