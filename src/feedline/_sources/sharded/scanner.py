"""The index of one tar or TFRecord shard, and the base of what makes it.

An index has these arrays. A row is what the format groups as a sample, which may be a README.

entries     (rows, fields, 4): where each field lies
starts      each row's first byte in the unpacked file
ends        the byte after each row's last. Indexes of release 0.1 lack it, and "checksums"
checksums   the CRC-32 of each of `checked_ranges`
size        the unpacked size of the file
compressed  whether the file is

And as JSON: "keys" and "labels" for each row, "damage" as (row, cause) pairs, and the "names" that
the file stores its fields under. A format may add more.
"""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import Any, BinaryIO, ClassVar

import numpy as np

from feedline._runtime.index_cache import Index, from_json
from feedline._types import Ints

# The columns of a row's entry for a field. The kind is 0 if the row lacks the field; other kinds,
# and the count, mean what the format says.
KIND, OFFSET, LENGTH, COUNT = range(4)
LONGEST_FIELD = 2**31 - 1


@dataclass(frozen=True)
class Scanner(ABC):
    """Indexes files of one format. Its attributes are the options that shape an index.

    Attributes:
        fields: the stored names that each field may have, the preferred first.
    """

    fields: dict[str, list[str]]

    # The format, with the version of its index.
    name: ClassVar[str]
    # What follows the last sample of a file.
    ending: ClassVar[bytes] = b""
    # Whether samples have names. Otherwise a key is the number in the file.
    has_keys: ClassVar[bool] = False

    @abstractmethod
    def scan(self, file: BinaryIO, size: int, location: str) -> Index:
        """Returns the index of a file, which may be compressed. Raises DataError."""

    @abstractmethod
    def checked_ranges(self, index: Index) -> Ints:
        """Returns for each row the (offset, length) of a few bytes that tell it from any other."""

    def narrowed(self, index: Index, fields: dict[str, list[str]]) -> Index | None:
        """Returns the index for these options, if one made for `fields` has all that it needs."""
        return None

    def contents(self, index: Index) -> set[str]:
        """Returns what the choice of options depends on, such as the names in the file."""
        return set(from_json(index["names"]))

    @property
    def options(self) -> tuple[Any, ...]:
        """The attributes, as the cache folder and a portable index record them."""
        return astuple(self)


def is_in_sequence(index: Index) -> bool:
    """Returns whether each row is one range of the stored file, with nothing of another row."""
    if index["compressed"] or "ends" not in index:
        return False
    starts, entries = index["starts"], index["entries"]
    is_linked = (entries[..., KIND] > 0) & (entries[..., OFFSET] < starts[:, None])
    return bool((index["ends"][:-1] <= starts[1:]).all() and not is_linked.any())


def bounds_between(ends: Ints, size: int) -> Ints:
    """Returns where each sample begins, and then `size`, so that no byte belongs to none."""
    return np.concatenate([[0], ends[:-1], [size]]).astype(np.int64)


def all_names(indexes: list[Index]) -> list[str]:
    """Returns the names that the files store their fields under."""
    return list(dict.fromkeys(joined(indexes, "names")))


def joined(indexes: list[Index], name: str) -> list[Any]:
    """Returns the items of one JSON list of all the indexes."""
    return [value for index in indexes for value in from_json(index[name])]
