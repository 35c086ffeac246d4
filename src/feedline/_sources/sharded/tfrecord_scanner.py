"""Indexes TFRecord files."""

import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

import numpy as np

from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._sources.sharded.scanner import KIND, OFFSET, Scanner
from feedline._sources.sharded.tfrecord_file import (
    DAMAGE,
    EMPTY,
    FOOTER_BYTES,
    HEADER_BYTES,
    ONE_STRING,
    RECORD_COLUMNS,
    FeatureNames,
    chunks,
    label_of,
    unpacked,
)
from feedline._types import Ints


@dataclass(frozen=True)
class TFRecordScanner(Scanner):
    """Its indexes also have the "first_names" of the first record, and the "feature_lists"."""

    name: ClassVar[str] = "tfrecord-2"

    def scan(self, file: BinaryIO, size: int, location: str) -> Index:
        wanted = [stored for alternatives in self.fields.values() for stored in alternatives]
        entries, records = [np.empty((0, len(self.fields), 4), np.int64)], [np.empty((0, 3), int)]
        labels: list[Any] = []
        names, checksums, stream = FeatureNames(), [], unpacked(file)
        for base, data, table in chunks(stream, wanted, location):
            chosen = self._choose(table[:, RECORD_COLUMNS:].reshape(len(table), -1, 4))
            if "label" in self.fields:
                column = chosen[:, list(self.fields).index("label")].tolist()
                labels += [label_of(kind, data[at : at + n]) for kind, at, n, _ in column]
            for _, at, length, _ in table[table[:, 3] > 0, :RECORD_COLUMNS].tolist():
                names.add(data, at, length)
            ends = table[:, 1:3].sum(axis=1).tolist()
            checksums += [zlib.crc32(data[end : end + FOOTER_BYTES]) for end in ends]
            chosen[..., OFFSET] += base
            entries.append(chosen)
            records.append(table[:, :3] + [0, base, 0])
        damage, offsets, lengths = np.concatenate(records).T
        starts = offsets - HEADER_BYTES
        causes = [
            (row, f"{DAMAGE[damage[row]]} (at byte {starts[row]:,})")
            for row in damage.nonzero()[0].tolist()
        ]
        return {
            "entries": np.concatenate(entries),
            "checksums": np.array(checksums, np.uint32)[:, None],
            "starts": starts,
            "ends": offsets + lengths + FOOTER_BYTES,
            "size": np.array(stream.tell()),
            "compressed": np.array(stream is not file),
            "keys": to_json(list(range(len(starts)))),
            "labels": to_json(labels),
            "damage": to_json(causes),
            "names": to_json(names.features),
            "first_names": to_json(names.first),
            "feature_lists": to_json(names.lists),
        }

    def contents(self, index: Index) -> set[str]:
        return super().contents(index) | set(from_json(index["feature_lists"]))

    def checked_ranges(self, index: Index) -> Ints:
        """Returns each record's own checksum."""
        ends = np.append(index["starts"], index["size"])[1:]
        return np.stack([ends - FOOTER_BYTES, np.full_like(ends, FOOTER_BYTES)], axis=1)[:, None]

    def _choose(self, features: Ints) -> Ints:
        """Returns each field's first alternative that the record has, an empty one last."""
        ends = np.cumsum([len(alternatives) for alternatives in self.fields.values()])
        rows, chosen = np.arange(len(features)), []
        for name, options in zip(self.fields, np.split(features, ends[:-1], axis=1), strict=True):
            kinds = options[..., KIND]
            usable = kinds == ONE_STRING if name == "image" else kinds > 0
            best = (usable * (1 + (kinds != EMPTY))).argmax(axis=1)
            chosen.append(options[rows, best] * usable.any(axis=1, keepdims=True))
        return np.stack(chosen, axis=1)
