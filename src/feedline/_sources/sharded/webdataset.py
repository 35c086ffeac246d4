"""Samples in tar archives, as WebDataset lays them out."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from feedline import _checks
from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._fields.kind import Kind
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, from_json, to_json
from feedline._runtime.inflate import GZIP_MAGIC, Inflater
from feedline._sources.known_bad_files import SIGNATURE_BYTES, refuse_known_bad_file
from feedline._sources.sharded import member_names, tar
from feedline._sources.sharded.fields import array_column
from feedline._sources.sharded.finding import find_indexed
from feedline._sources.sharded.label_search import (
    EXAMPLES,
    could_be_label,
    fields_line,
    unused_labels,
)
from feedline._sources.sharded.member_names import KeyEnd, Layout
from feedline._sources.sharded.members import decode_member, holds_label, plain_value
from feedline._sources.sharded.numbering import Classes, StoredNames, names_beside
from feedline._sources.sharded.shards import KIND, LENGTH, OFFSET, Shards
from feedline._sources.sharded.tar_samples import LONGEST_LABEL, TarSamples, extension_of
from feedline._types import Bools, Ints, PathLike

_KEY_ENDS = (None, "first_dot", "last_dot")
# ImageNet comes as a tar for each class, named by its WordNet id.
_CLASS_ARCHIVE = re.compile(r".*/n\d{8}\.tar")
_ANNOTATIONS = ("csv", "tsv", "txt", "lst", "json", "jsonl", "xml", "mat", "npy", "npz", "parquet")


class WebDataset(Shards):
    """Tar shards, plain or gzip, in which `a/b.jpg` and `a/b.cls` are fields of the sample `a/b`.

    Args:
        paths: a file, a folder, a pattern such as "train-{000..146}.tar", or a list of these.
        fields: the extensions of each field, as in {"image": "jpg;png", "text": "txt"};
            "json:key" takes one value of a JSON object, and a kind such as `fl.Mask("seg.png")`
            says what a field is. By default whichever of image, label (cls), text (txt) and json
            the shards have.
        classes: the class names in label order, such as the training set's `classes`; or "text"
            or "numeric" for the names that the files have, sorted in that way.
        key_end: "first_dot" makes `a.jpg` and `a.2.jpg` one sample, and "last_dot" two. By default
            it is the first, unless the members show that their names have dots of their own.
        index: a file from `feedline index`, with which the shards open without being read. By
            default the feedline.index beside them, if there is one; False for none.
        cache_dir: where the shards' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label: the words that the shards have as labels, or the lines of
            a classes.txt beside them, or an empty list.
    """

    _index_name = "webdataset-2"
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
        fields: Mapping[str, str | Kind] | None = None,
        classes: Classes = None,
        key_end: KeyEnd | None = None,
        index: PathLike | bool | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        self._knows_key_end = _checks.choice("key_end", key_end, _KEY_ENDS) is not None
        self._key_end: KeyEnd = key_end or "first_dot"
        found = find_indexed(paths, is_tar_name, ".tar or .tgz", index, self._index_name)
        super().__init__(*found, fields, classes, cache_dir)

    def _is_shard(self, name: str) -> bool:
        return is_tar_name(name)

    def _index_options(self) -> tuple[object, ...]:
        return self._fields, self._key_end

    def _set_index_options(self, options: tuple[Any, ...]) -> None:
        self._fields, self._key_end = options

    def _checked_ranges(self, index: Index) -> Ints:
        """Each field's header, and a label's content too."""
        entries, is_label = index["entries"], np.array([name == "label" for name in self._fields])
        lengths = (tar.BLOCK + entries[..., LENGTH] * is_label) * (entries[..., KIND] > 0)
        return np.stack([np.maximum(entries[..., OFFSET] - tar.BLOCK, 0), lengths], axis=2)

    def _narrowed(self, index: Index, fields: dict[str, list[str]]) -> Index | None:
        present = set(from_json(index["names"]))

        def used(alternatives: list[str]) -> list[str]:
            return [name for name in alternatives if extension_of(name) in present]

        shape = len(index["starts"]), len(self._fields)
        entries, checksums = np.zeros((*shape, 4), np.int64), np.zeros(shape, np.uint32)
        for column, (name, wanted) in enumerate(self._fields.items()):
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
        if not used(self._fields.get("label", [])):
            narrowed |= {"labels": to_json([None] * shape[0]), "damage": to_json([])}
        # Where keys end at the last dot, the image's extensions decide what a sample is.
        same_samples = used(fields.get("image", [])) == used(self._fields.get("image", []))
        return narrowed if same_samples or self._key_end == "first_dot" else None

    def _surveyed(self, indexes: list[Index], chosen: bool) -> list[Index]:
        stored = [name.partition(":")[0] for names in self._fields.values() for name in names]
        names_a_part = any(member_names.is_dotted(name.lstrip(".")) for name in stored)
        if not self._knows_key_end and not names_a_part:
            layouts = self._layouts(indexes)
            if member_names.ends_at_last_dot(layouts):
                self._key_end = "last_dot"
                return self._index(self._files)
            if not chosen:
                member_names.refuse_lost_samples(layouts)
        if not chosen:
            member_names.refuse_second_image(self._layouts(indexes))
        return indexes

    def _holding_chosen(self, indexes: list[Index], table: Ints) -> Bools:
        """Beside images, a file such as labels.csv is no sample unless a field takes it."""
        pictured = np.concatenate([index["pictured"] for index in indexes])
        has_pictures = any(map(self._declared.holds_pictures, self._fields))
        kept: Bools = pictured | table[..., KIND].any(axis=1) | (not has_pictures)
        return kept

    def _holds_files(self, field: str) -> bool:
        is_encoded = any(re.search(r"(?i):|(gz|json|txt)$", name) for name in self._fields[field])
        return field == "image" or not is_encoded

    def _layouts(self, indexes: list[Index]) -> list[Layout]:
        layouts = (
            Layout(location, *layout)
            for (location, _), index in zip(self._files, indexes, strict=True)
            for layout in from_json(index["layouts"])
        )
        return [layout for layout in layouts if not layout.is_note]

    def _stored_names(self, labels: Any) -> StoredNames:
        if "cls" not in self._fields["label"]:
            return super()._stored_names(labels)
        return names_beside(self._names.tolist(), self._shards, labels)

    def _require_no_label(self, indexes: list[Index]) -> None:
        layouts, image = self._layouts(indexes), self._image_names(indexes)
        homes = {
            extension: layout.location
            for layout in reversed(layouts)
            for extension in layout.extensions
            if layout.images and extension not in self._fields["image"]
        }
        examples = {location: self._examples(location) for location in set(homes.values())}
        unused = {name: examples[homes[name]].get(name, []) for name in sorted(homes)}
        if found := {n: of for n, of in unused.items() if holds_label(n) or _could_be(n, of)}:
            raise unused_labels(found, image, homes[next(iter(found))])

        def refusal(what: str, location: str) -> DataError:
            return DataError(
                f"its images have no .cls files, but {what}; if so, unpack them for fl.open, "
                f"and otherwise pass {fields_line(image=image)} for the images alone",
                location,
            )

        for location, key, extensions in (layout for layout in layouts if not layout.images):
            if extensions[0].endswith(_ANNOTATIONS):
                raise refusal(f"{key}.{extensions[0]} may hold labels", location)
        folders = list(dict.fromkeys(key.rpartition("/")[0] + "/" for key in self.keys))
        if len(folders) > 1:
            raise refusal(f"the folders {', '.join(folders[:3])} may be classes", self._names[0])
        if len(self._files) > 1 and all(map(_CLASS_ARCHIVE.match, self._names.tolist())):
            raise refusal("each archive may be a class", self._names[0])

    def _examples(self, location: str) -> dict[str, list[Any]]:
        """The values of the small members at the start of a shard, by extension."""
        examples: dict[str, list[Any]] = {}
        with files.reading(location) as file:
            stream = _unpacking(file)
            for member in itertools.islice(tar.members(stream, None), EXAMPLES):
                name = member.name.rpartition("/")[2]
                extension = member_names.split_name(name, self._key_end)[1].lower()
                if member.length <= LONGEST_LABEL and not member.link:
                    with contextlib.suppress(ValueError):
                        value = plain_value(decode_member(extension, stream.read(member.length)))
                        examples.setdefault(extension, []).append(value)
        return examples

    def _scan(self, location: str, status: files.Status) -> Index:
        if not status.size:
            raise DataError("it is empty (0 bytes)", location)
        samples = TarSamples(self._fields, self._key_end)
        with files.reading(location, stamp=status.stamp) as file:
            stream = _unpacking(file)
            compressed = stream is not file
            try:
                for member in tar.members(stream, None if compressed else status.size):
                    samples.add(member, stream)
            except tar.BadArchive as error:
                if not samples.keys:
                    refuse_known_bad_file(files.read_start(location, SIGNATURE_BYTES), location)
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


def _unpacking(file: Any) -> Any:
    compressed = file.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    file.seek(0)
    return Inflater(file) if compressed else file


def _could_be(extension: str, examples: list[Any]) -> bool:
    """In "caption.txt" it is the first part that says what the member is."""
    return could_be_label(re.sub(r"\.(txt|json)(\.gz)?$", "", extension), examples)
