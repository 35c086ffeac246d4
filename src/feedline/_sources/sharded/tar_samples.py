"""Groups the members of a tar archive into samples."""

import array
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from feedline._runtime.index_cache import Index, to_json
from feedline._sources.sharded import tar
from feedline._sources.sharded.member_names import KeyEnd, is_image, split_name
from feedline._sources.sharded.members import as_label, decode_member
from feedline._sources.sharded.scanner import LONGEST_FIELD

LONGEST_LABEL = 1 << 20


class TarSamples:
    """Groups one archive's members by key, wherever they lie.

    The kind of an entry is the place of its extension among the field's alternatives, from 1.
    """

    def __init__(self, fields: Mapping[str, list[str]], key_end: KeyEnd) -> None:
        self._fields, self._key_end = fields, key_end
        self._uses: dict[str, list[tuple[int, str, int]]] = {}
        for column, (name, alternatives) in enumerate(fields.items()):
            for kind, stored in enumerate(alternatives, 1):
                self._uses.setdefault(extension_of(stored), []).append((column, name, kind))
        self.keys: list[str] = []
        self._rows: dict[str, int] = {}
        self._extensions: dict[str, None] = {}
        self._taken: set[tuple[int, str]] = set()
        # Where keys end at the last dot, a.jpg and a.png are two samples.
        self._images = fields.get("image", []) if key_end == "last_dot" else []
        self._contents: dict[str, tuple[int, int, Any, int]] = {}
        self._starts, self._entries = array.array("q"), array.array("q")
        self._ends, self._checksums = array.array("q"), array.array("I")
        self._labels: list[Any] = []
        self._damage: dict[int, str] = {}

    def add(self, member: tar.Member, stream: Any) -> None:
        folder, slash, file_name = member.name.rpartition("/")
        stem, extension = split_name(file_name, self._key_end)
        is_metadata = stem.startswith("__") and stem.partition(".")[0].endswith("__")
        if not stem or not extension or is_metadata or "__MACOSX" in folder:
            return
        extension = extension.lower()
        self._extensions[extension] = None
        row = self._row(folder + slash + stem, extension, member.header)
        self._ends[row] = member.offset + member.length + -member.length % tar.BLOCK
        offset, length, content, checksum = member.offset, member.length, None, member.checksum
        if member.link is not None:
            if member.link not in self._contents:
                return
            offset, length, content, checksum = self._contents[member.link]
        for column, name, kind in self._uses.get(extension, ()):
            at = 4 * (row * len(self._fields) + column)
            if 0 < self._entries[at] < kind:
                continue
            if length > (limit := LONGEST_LABEL if name == "label" else LONGEST_FIELD):
                raise tar.BadArchive(f"{member.name} has {length:,} bytes; the limit is {limit:,}")
            self._entries[at : at + 4] = array.array("q", (kind, offset, length, length))
            self._checksums[at // 4] = checksum
            if name == "label":
                content = content if member.link else stream.read(length)
                self._set_label(row, self._fields[name][kind - 1], content or b"")
                self._checksums[at // 4] = zlib.crc32(content or b"", checksum)
        self._contents[member.name] = offset, length, content, checksum

    def _row(self, key: str, extension: str, start: int) -> int:
        row = self._rows.get(key)
        # A name that comes again belongs to a new sample, as where archives were joined.
        is_second = extension in self._images and any((row, x) in self._taken for x in self._images)
        if row is None or is_second or (row, extension) in self._taken:
            row = self._rows[key] = len(self.keys)
            self.keys.append(key)
            self._starts.append(start)
            self._ends.append(start)
            self._entries.extend([0] * 4 * len(self._fields))
            self._checksums.extend([0] * len(self._fields))
            self._labels.append(None)
        self._taken.add((row, extension))
        return row

    def _set_label(self, row: int, stored: str, content: bytes) -> None:
        try:
            self._labels[row] = as_label(decode_member(stored, content))
        except ValueError as error:
            self._damage[row] = f"its label cannot be decoded: {error}"

    def _layouts(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each distinct set of extensions, after the key of the first sample that has it."""
        extensions: list[list[str]] = [[] for _ in self.keys]
        for row, extension in self._taken:
            extensions[row].append(extension)
        first: dict[tuple[str, ...], str] = {}
        for key, own in zip(self.keys, extensions, strict=True):
            first.setdefault(tuple(sorted(own)), key)
        return [(key, own) for own, key in first.items()]

    def index(self) -> Index:
        images = set(filter(is_image, self._extensions))
        pictured = np.zeros(len(self.keys), bool)
        pictured[[row for row, extension in self._taken if extension in images]] = True
        return {
            "entries": np.array(self._entries, np.int64).reshape(-1, len(self._fields), 4),
            "checksums": np.array(self._checksums, np.uint32).reshape(-1, len(self._fields)),
            "starts": np.array(self._starts, np.int64),
            "ends": np.array(self._ends, np.int64),
            "keys": to_json(self.keys),
            "labels": to_json(self._labels),
            "damage": to_json(list(self._damage.items())),
            "names": to_json(list(self._extensions)),
            "layouts": to_json(self._layouts()),
            "pictured": pictured,
        }


def extension_of(stored: str) -> str:
    """That of the members which one of a field's alternatives takes."""
    return stored.partition(":")[0].lstrip(".").lower()
