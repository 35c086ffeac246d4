"""Samples in tar archives, as WebDataset lays them out."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from feedline import _checks
from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._errors import DataError
from feedline._fields.kind import Kind
from feedline._runtime import files
from feedline._runtime.cache import CacheDir
from feedline._runtime.index_cache import Index, from_json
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
from feedline._sources.sharded.scanner import COUNT, KIND
from feedline._sources.sharded.shard_files import Indexed
from feedline._sources.sharded.shards import Shards
from feedline._sources.sharded.tar_samples import LONGEST_LABEL
from feedline._sources.sharded.tar_scanner import TarScanner, unpacked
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
        index: what lets the shards open without being read: a file from `feedline index`, a wids
            list, timm's _info.json, or DALI's index or img2dataset's stats for each shard. By
            default what lies beside them; False for none.
        cache_dir: where the shards' indexes are kept; False for nowhere.

    Attributes:
        classes: the name of each label: the words that the shards have as labels, or the lines of
            a classes.txt beside them, or an empty list.
    """

    _scanner: TarScanner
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
        found = find_indexed(paths, is_tar_name, ".tar or .tgz", index, TarScanner.name)
        scanner_for = functools.partial(TarScanner, key_end=key_end or "first_dot")
        super().__init__(found, scanner_for, fields, classes, cache_dir)

    def _is_shard(self, name: str) -> bool:
        return is_tar_name(name)

    def _scanner_for(self, indexed: Indexed) -> TarScanner:
        stored = [name.partition(":")[0] for names in self._fields.values() for name in names]
        names_a_part = any(member_names.is_dotted(name.lstrip(".")) for name in stored)
        layouts = _layouts(indexed)
        if self._scanner.key_end == "first_dot" and not self._knows_key_end and not names_a_part:
            if member_names.ends_at_last_dot(layouts):
                return replace(self._scanner, key_end="last_dot")
            if not self._is_chosen:
                member_names.refuse_lost_samples(layouts)
        if not self._is_chosen:
            member_names.refuse_second_image(layouts)
        return self._scanner

    def _has_same_type(self, field: str, entries: Ints) -> bool:
        """Arrays that had one size in the probes are stacked, and so must keep it."""
        has_arrays = any("npy" in name for name in self._fields[field])
        if not has_arrays or field == "label" or field not in self._same_count:
            return True
        return bool((entries[entries[:, KIND] > 0, COUNT] == self._same_count[field]).all())

    def _holding_chosen(self, indexes: list[Index], table: Ints) -> Bools:
        """Beside images, a file such as labels.csv is no sample unless a field takes it."""
        pictured = np.concatenate([index["pictured"] for index in indexes])
        has_pictures = any(map(self._declared.holds_pictures, self._fields))
        kept: Bools = pictured | table[..., KIND].any(axis=1) | (not has_pictures)
        return kept

    def _holds_files(self, field: str) -> bool:
        is_encoded = any(re.search(r"(?i):|(gz|json|txt)$", name) for name in self._fields[field])
        return field == "image" or not is_encoded

    def _stored_names(self, shards: Ints, labels: Any) -> StoredNames:
        if "cls" not in self._fields["label"]:
            return super()._stored_names(shards, labels)
        return names_beside(self._names.tolist(), shards, labels)

    def _require_no_label(self, indexed: Indexed) -> None:
        layouts, image = _layouts(indexed), self._image_names(indexed)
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
        keys = self._table.keys()
        folders = list(dict.fromkeys(key.rpartition("/")[0] + "/" for key in keys))
        if len(folders) > 1:
            raise refusal(f"the folders {', '.join(folders[:3])} may be classes", self._names[0])
        if len(self._names) > 1 and all(map(_CLASS_ARCHIVE.match, self._names.tolist())):
            raise refusal("each archive may be a class", self._names[0])

    def _examples(self, location: str) -> dict[str, list[Any]]:
        """The values of the small members at the start of a shard, by extension."""
        examples: dict[str, list[Any]] = {}
        with files.reading(location) as file:
            stream = unpacked(file)
            for member in itertools.islice(tar.members(stream, None), EXAMPLES):
                name = member.name.rpartition("/")[2]
                extension = member_names.split_name(name, self._scanner.key_end)[1].lower()
                if member.length <= LONGEST_LABEL and not member.link:
                    with contextlib.suppress(ValueError):
                        value = plain_value(decode_member(extension, stream.read(member.length)))
                        examples.setdefault(extension, []).append(value)
        return examples

    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        return decode_member(self._fields[field][kind - 1], data)

    def _column(self, field: str, values: list[Any]) -> Any:
        if all(isinstance(value, np.ndarray) for value in values):
            return array_column(values, field in self._same_count)
        # The type of a value in JSON may differ from batch to batch, so those stay in a list.
        numbers = "json" not in self._fields[field][0] and all(type(v) is int for v in values)
        return np.array(values) if numbers else values


def is_tar_name(name: str) -> bool:
    return name.endswith((".tar", ".tar.gz", ".tgz"))


def _layouts(indexed: Indexed) -> list[Layout]:
    layouts = (
        Layout(location, *layout)
        for location, index in indexed
        for layout in from_json(index["layouts"])
    )
    return [layout for layout in layouts if not layout.is_note]


def _could_be(extension: str, examples: list[Any]) -> bool:
    """In "caption.txt" it is the first part that says what the member is."""
    return could_be_label(re.sub(r"\.(txt|json)(\.gz)?$", "", extension), examples)
