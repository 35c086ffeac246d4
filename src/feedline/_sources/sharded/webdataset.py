"""Samples in tar archives, as WebDataset lays them out."""

import array
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from feedline._errors import DataError, warn
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, to_json
from feedline._runtime.inflate import GZIP_MAGIC, Inflater
from feedline._sources.class_names import classes_beside
from feedline._sources.image_files import IMAGE_EXTENSIONS
from feedline._sources.impostors import IMPOSTOR_BYTES, refuse_impostor
from feedline._sources.patterns import find_shards
from feedline._sources.sharded import tar
from feedline._sources.sharded.fields import array_column
from feedline._sources.sharded.members import as_label, decode_member
from feedline._sources.sharded.shards import LONGEST_FIELD, Shards
from feedline._types import PathLike

_LONGEST_LABEL = 1 << 20


class WebDataset(Shards):
    """Tar shards, plain or gzip, in which `a/b.jpg` and `a/b.cls` are fields of the sample `a/b`.

    Args:
        paths: a file, a folder, a pattern such as "train-{000..146}.tar", or a list of these.
        fields: the extensions of each field, as in {"image": "jpg;png", "text": "txt"};
            "json:key" takes one value of a JSON object. By default whichever of image, label
            (cls), text (txt) and json the shards have.
        cache_dir: where the shards' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label: the words that the shards have as labels, or the lines of
            a classes.txt beside them, or an empty list.
    """

    _index_name = "webdataset-1"
    _usual_fields: ClassVar[Mapping[str, str]] = {
        "image": ";".join(extension[1:] for extension in IMAGE_EXTENSIONS),
        "label": "cls;cls2;class;label",
        "text": "txt;text;caption;txt.gz",
        "json": "json;json.gz",
    }

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        fields: Mapping[str, str] | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        shards = find_shards(paths, is_tar_name, ".tar or .tgz")
        super().__init__(shards, fields, cache_dir)
        if not self.classes and "label" in self._entries and "cls" in self._fields["label"]:
            self.classes = classes_beside([location for location, _ in shards], self.labels)
        if fields is None and list(self._entries) == ["image"]:
            self._warn_of_class_folders(shards[0][0])

    def _warn_of_class_folders(self, location: str) -> None:
        if len({key.rpartition("/")[0] for key in self.keys}) > 1:
            warn(
                f"{location}: the images lie in folders and have no .cls files, so all labels are "
                "0; if the folders are classes, unpack them for ImageFolder, and otherwise pass "
                'fields={"image": "jpg;png"}'
            )

    def _scan(self, location: str, size: int) -> Index:
        if not size:
            raise DataError("it is empty (0 bytes)", location)
        samples = _Samples(self._fields)
        with files.reading(location, size) as file:
            compressed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
            file.seek(0)
            stream = Inflater(file) if compressed else file
            try:
                for member in tar.members(stream, None if compressed else size):
                    samples.add(member, stream)
            except tar.BadArchive as error:
                if not samples.keys:
                    refuse_impostor(files.read_start(location, IMPOSTOR_BYTES), location)
                after = f", after the start of {samples.keys[-1]!r}" if samples.keys else ""
                raise DataError(f"{error}{after}; copy or pack it again", location) from None
            extent = {"size": np.array(stream.tell()), "compressed": np.array(compressed)}
        return samples.index() | extent

    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        return decode_member(self._fields[field][kind - 1], data)

    def _column(self, field: str, values: list[Any]) -> Any:
        if all(isinstance(value, np.ndarray) for value in values):
            return array_column(values, self._same_count[field])
        # The type of a value in JSON may differ from batch to batch, so those stay in a list.
        numbers = "json" not in self._fields[field][0] and all(type(v) is int for v in values)
        return np.array(values) if numbers else values


def is_tar_name(name: str) -> bool:
    return name.endswith((".tar", ".tar.gz", ".tgz"))


class _Samples:
    """Groups one archive's members by key, wherever they lie.

    The kind of an entry is the place of its extension among the field's alternatives, from 1.
    """

    def __init__(self, fields: Mapping[str, list[str]]) -> None:
        self._fields = fields
        self._uses: dict[str, list[tuple[int, str, int]]] = {}
        for column, (name, alternatives) in enumerate(fields.items()):
            for kind, stored in enumerate(alternatives, 1):
                extension = stored.partition(":")[0].lstrip(".").lower()
                self._uses.setdefault(extension, []).append((column, name, kind))
        self.keys: list[str] = []
        self._rows: dict[str, int] = {}
        self._extensions: dict[str, None] = {}
        self._taken: set[tuple[int, str]] = set()
        self._contents: dict[str, tuple[int, int, Any]] = {}
        self._starts, self._entries = array.array("q"), array.array("q")
        self._labels: list[Any] = []
        self._damage: dict[int, str] = {}

    def add(self, member: tar.Member, stream: Any) -> None:
        folder, slash, file_name = member.name.rpartition("/")
        stem, _, extension = file_name.partition(".")
        is_metadata = stem.startswith("__") and stem.endswith("__")
        if not stem or not extension or is_metadata or "__MACOSX" in folder:
            return
        extension = extension.lower()
        self._extensions[extension] = None
        row = self._row(folder + slash + stem, extension, member.header)
        offset, length, content = member.offset, member.length, None
        if member.link is not None:
            if member.link not in self._contents:
                return
            offset, length, content = self._contents[member.link]
        for column, name, kind in self._uses.get(extension, ()):
            at = 4 * (row * len(self._fields) + column)
            if 0 < self._entries[at] < kind:
                continue
            if length > (limit := _LONGEST_LABEL if name == "label" else LONGEST_FIELD):
                raise tar.BadArchive(f"{member.name} has {length:,} bytes; the limit is {limit:,}")
            self._entries[at : at + 4] = array.array("q", (kind, offset, length, length))
            if name == "label":
                content = content if member.link else stream.read(length)
                self._set_label(row, self._fields[name][kind - 1], content or b"")
        self._contents[member.name] = offset, length, content

    def _row(self, key: str, extension: str, start: int) -> int:
        row = self._rows.get(key)
        # A name that comes again belongs to a new sample, as where archives were joined.
        if row is None or (row, extension) in self._taken:
            row = self._rows[key] = len(self.keys)
            self.keys.append(key)
            self._starts.append(start)
            self._entries.extend([0] * 4 * len(self._fields))
            self._labels.append(None)
        self._taken.add((row, extension))
        return row

    def _set_label(self, row: int, stored: str, content: bytes) -> None:
        try:
            self._labels[row] = as_label(decode_member(stored, content))
        except ValueError as error:
            self._damage[row] = f"its label cannot be decoded: {error}"

    def index(self) -> Index:
        return {
            "entries": np.array(self._entries, np.int64).reshape(-1, len(self._fields), 4),
            "starts": np.array(self._starts, np.int64),
            "keys": to_json(self.keys),
            "labels": to_json(self._labels),
            "damage": to_json(list(self._damage.items())),
            "names": to_json(list(self._extensions)),
        }
