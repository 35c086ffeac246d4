"""Indexes tar shards."""

from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

import numpy as np

from feedline._errors import DataError
from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._runtime.inflate import Inflater
from feedline._signatures import SIGNATURE_BYTES, Signature
from feedline._sources.known_bad_files import refuse_known_bad_file
from feedline._sources.sharded import tar
from feedline._sources.sharded.member_names import KeyEnd
from feedline._sources.sharded.scanner import KIND, LENGTH, OFFSET, Scanner
from feedline._sources.sharded.tar_samples import TarSamples, extension_of
from feedline._types import Ints


@dataclass(frozen=True)
class TarScanner(Scanner):
    """Its indexes also say which rows are "pictured", and list the "layouts" of their members."""

    key_end: KeyEnd

    name: ClassVar[str] = "webdataset-2"
    ending: ClassVar[bytes] = bytes(tar.BLOCK)
    has_keys: ClassVar[bool] = True

    def scan(self, file: BinaryIO, size: int, location: str) -> Index:
        if not size:
            raise DataError("it is empty (0 bytes)", location)
        samples, stream = TarSamples(self.fields, self.key_end), unpacked(file)
        compressed = stream is not file
        try:
            for member in tar.members(stream, None if compressed else size):
                samples.add(member, stream)
        except tar.BadArchive as error:
            if not samples.keys:
                file.seek(0)
                refuse_known_bad_file(file.read(SIGNATURE_BYTES), location)
            after = f", after the start of {samples.keys[-1]!r}" if samples.keys else ""
            raise DataError(f"{error}{after}; copy or pack it again", location) from None
        extent = {"size": np.array(stream.tell()), "compressed": np.array(compressed)}
        return samples.index() | extent

    def contents(self, index: Index) -> set[str]:
        """Returns each set of extensions that a sample has."""
        return {" and ".join(extensions) for _, extensions in from_json(index["layouts"])}

    def checked_ranges(self, index: Index) -> Ints:
        """Returns each field's header, and a label's content too."""
        entries, is_label = index["entries"], np.array([name == "label" for name in self.fields])
        lengths = (tar.BLOCK + entries[..., LENGTH] * is_label) * (entries[..., KIND] > 0)
        return np.stack([np.maximum(entries[..., OFFSET] - tar.BLOCK, 0), lengths], axis=2)

    def narrowed(self, index: Index, fields: dict[str, list[str]]) -> Index | None:
        present = set(from_json(index["names"]))

        def used(alternatives: list[str]) -> list[str]:
            return [name for name in alternatives if extension_of(name) in present]

        shape = len(index["starts"]), len(self.fields)
        entries, checksums = np.zeros((*shape, 4), np.int64), np.zeros(shape, np.uint32)
        for column, (name, wanted) in enumerate(self.fields.items()):
            fitting = [
                (at, stored)
                for at, (other, stored) in enumerate(fields.items())
                if used(stored) == used(wanted) and (name == "label") == (other == "label")
            ]
            if not used(wanted):
                continue
            if not fitting:
                return None
            at, stored = fitting[0]
            kinds = np.array([0, *(wanted.index(of) + 1 if of in wanted else 0 for of in stored)])
            entries[:, column] = index["entries"][:, at]
            checksums[:, column] = index["checksums"][:, at]
            entries[:, column, KIND] = kinds[entries[:, column, KIND]]
        narrowed: Index = index | {"entries": entries, "checksums": checksums}
        if not used(self.fields.get("label", [])):
            narrowed |= {"labels": to_json([None] * shape[0]), "damage": to_json([])}
        # Where keys end at the last dot, the image's extensions decide what a sample is.
        same_samples = used(fields.get("image", [])) == used(self.fields.get("image", []))
        return narrowed if same_samples or self.key_end == "first_dot" else None


def unpacked(file: Any) -> Any:
    """Returns the archive in a file that may be compressed by gzip."""
    compressed = Signature.GZIP.matches(file.read(3))
    file.seek(0)
    return Inflater(file) if compressed else file
