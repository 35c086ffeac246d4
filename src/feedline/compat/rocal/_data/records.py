"""RecordIO and TFRecord files, and WebDataset shards."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline import BadSamples, DataError, RecordIO, TFRecord, WebDataset
from feedline._interface.engine import Fetched, Images, RawImages, Workers
from feedline._interface.formats import (
    IMAGE_EXTENSIONS,
    KIND,
    OFFSET,
    Index,
    Shards,
    every_split,
    is_rec_name,
    is_tar_name,
    read_lines,
)
from feedline._interface.support import Ints, PathLike, files
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._constants import MissingComponent
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# A component in a line of a WebDataset index: its extension, its offset and its size.
_COMPONENT = re.compile(r"(\S+) (\d+) \d+(?!\S)")
_NOT_RECORDS = (".idx", ".index", ".json", ".txt", ".pbtxt", ".md")


class NumberedRecordIO(RecordIO):
    """All RecordIO files of a folder, with their stored labels and no class names."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(every_split(path, is_rec_name))

    def _set_classes(self, classes: Any) -> None:
        self.classes = []


class _Examples(TFRecord):
    """Gives each record's values as they are, and None for a feature that it lacks."""

    def __init__(self, path: PathLike, fields: Mapping[str, str]) -> None:
        super().__init__(_record_files(path), fields=fields)
        self._required &= {"image", "label"}

    def _is_present(self, field: str, indexes: list[Index]) -> bool:
        return field in ("name", "height", "width") or super()._is_present(field, indexes)

    def _column(self, field: str, values: list[Any]) -> Any:
        return values


class Records(Dataset):
    """TFRecord files of tf.Example records, with a label each or with boxes."""

    def __init__(
        self,
        keys: Mapping[str, str],
        detection: bool,
        path: PathLike,
        channels: int,
        user_feature_key_map: Mapping[str, str] | None = None,
    ) -> None:
        """The decoder's `user_feature_key_map` overrides `keys` for the image and its name."""
        own = (user_feature_key_map or {}).items()
        keys = {
            **keys,
            **{name: key for name, key in own if name in ("image/encoded", "image/filename")},
        }
        names = {"image": "image/encoded", "name": "image/filename"}
        names |= {"height": "image/height", "width": "image/width"}
        names["classes" if detection else "label"] = "image/class/label"
        if detection:
            names |= {corner: f"image/object/bbox/{corner}" for corner in _CORNERS}
        fields = {field: keys.get(name, name) for field, name in names.items()}
        super().__init__(_Examples(path, fields), channels)
        self.has_boxes = detection
        # Set where records hold pixels: the (height, width) of those that do not state their own.
        self.raw_size: tuple[int, int] | None = None

    def _open(self, fields: Mapping[str, Any], count: int, workers: Workers) -> Images:
        if self.raw_size is None:
            return super()._open(fields, count, workers)
        fetched = Fetched(fields["image"], workers)
        heights, widths = (
            np.array([side if own is None else own[0] for own in stated], np.int64)
            for name, side in zip(("height", "width"), self.raw_size, strict=True)
            for stated in [fields.get(name, [None] * count)]
        )
        lengths = fetched.lengths
        wrong = (lengths != heights * widths * self.channels) | (np.minimum(heights, widths) < 1)
        causes = {
            row: f"it has {lengths[row]:,} bytes, not {heights[row]} x {widths[row]} x "
            f"{self.channels}; set max_decoded_height, max_decoded_width and output_type"
            for row in wrong.nonzero()[0].tolist()
        } | fetched.failures()
        if causes:
            raise BadSamples(causes)
        offsets = lengths.cumsum() - lengths
        return RawImages(fetched.concatenated(), offsets, heights, widths, self.channels)

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        if "name" in fields:
            inputs.names = lambda: [os.fsdecode(name or b"") for name in fields["name"]]
        if not self.has_boxes:
            return
        columns = [fields[name] for name in (*_CORNERS, "classes")]
        rows = [[() if of is None else of for of in row] for row in zip(*columns, strict=True)]
        if uneven := [row for row, own in enumerate(rows) if len(set(map(len, own))) > 1]:
            raise BadSamples(dict.fromkeys(uneven, "its box corners and labels differ in number"))
        sizes = np.tile(np.stack([images.widths, images.heights], axis=1), 2)
        boxes = [np.array(own[:4]).T * size for own, size in zip(rows, sizes, strict=True)]
        labels = np.concatenate([own[4] for own in rows]).astype(np.int32)
        inputs.objects = Objects(boxes, labels=labels)


class _Components(WebDataset):
    """Gives each member's bytes as they are."""

    # A sample that lacks every component is still one.
    _holding_chosen = Shards._holding_chosen

    def _decode(self, field: str, kind: int, data: bytes) -> Any:
        return data

    def _column(self, field: str, values: list[Any]) -> Any:
        return values


class Archives(Dataset):
    """WebDataset shards. Components other than the image are passed on as bytes."""

    def __init__(
        self,
        extensions: Sequence[str],
        missing: MissingComponent,
        path: PathLike,
        channels: int,
        index_path: PathLike = "",
    ) -> None:
        def is_image(extension: str) -> bool:
            return f".{extension}".lower().endswith(IMAGE_EXTENSIONS)

        images = ";".join(filter(is_image, extensions))
        if not images:
            raise ValueError(f"ext must name a kind of image, such as 'jpg', but is {extensions}")
        others = [extension for extension in extensions if not is_image(extension)]
        self._components = {f"component {extension}": extension for extension in others}
        fields = {"image": images, **self._components}
        source = _Components(every_split(path, is_tar_name), fields=fields, key_end="first_dot")
        present = {name: entry[:, KIND] > 0 for name, entry in source._entries.items()}
        kept = None
        if missing == MissingComponent.MISSING_COMPONENT_SKIP:
            kept = np.all(list(present.values()), axis=0).nonzero()[0]
        elif missing == MissingComponent.MISSING_COMPONENT_EMPTY:
            kept, source._required = present["image"].nonzero()[0], {"image"}
        if index_path:
            listed = _listed_samples(source, extensions, files.locate("index_path", index_path))
            kept = listed if kept is None else listed[np.isin(listed, kept)]
        super().__init__(source, channels, kept)

    def _describe(
        self,
        inputs: Inputs,
        images: Images,
        fields: Mapping[str, Any],
        indices: Ints,
        workers: Workers,
    ) -> None:
        inputs.components = [
            [np.frombuffer(bytearray(data or b""), np.uint8) for data in fields[name]]
            for name in self._components
        ]


def _listed_samples(source: Shards, extensions: Sequence[str], folder: str) -> Ints:
    """Returns the samples that rocAL's index files list. They pair up with shards by name."""
    indexes = [folder]
    if files.status(folder).is_folder:
        indexes = [files.join(folder, name) for name in sorted(files.names_in(folder))]
    if len(indexes) != len(source._names):
        cause = f"it has {len(indexes)} index files for {len(source._names)} tar files"
        raise DataError(
            f"{cause}; leave out index_paths and index_path to read all samples", folder
        )
    wanted, listed = {extension.lower() for extension in extensions}, []
    for shard, index in enumerate(indexes):
        samples = (source._table.shards == shard).nonzero()[0]
        by_offset = {
            offset: sample
            for entries in source._entries.values()
            for sample, offset in zip(
                samples.tolist(), entries[samples, OFFSET].tolist(), strict=True
            )
        }
        head, *lines = read_lines(index)
        if not (count := re.fullmatch(r"v1\.\d+ (\d+)\s*", head)):
            raise DataError("it is not a WebDataset index, which starts as in 'v1.2 100'", index)
        for number, line in enumerate(lines[: int(count[1])], 2):
            own = [int(at) for kind, at in _COMPONENT.findall(line) if kind.lower() in wanted]
            if own and own[0] not in by_offset:
                cause = f"it lists a sample that {source._names[shard]} lacks; make the index again"
                raise DataError(cause, index, line=number)
            listed += [by_offset[offset] for offset in own[:1]]
    return np.array(listed, np.int64)


def _record_files(path: PathLike) -> PathLike | list[PathLike]:
    """Returns a folder's files whatever they are called, since rocAL reads them all."""
    if not os.path.isdir(path):  # noqa: PTH112, as it may be a URL
        return path
    with os.scandir(path) as entries:
        files: list[PathLike] = [
            entry.path
            for entry in sorted(entries, key=lambda entry: entry.name)
            if entry.is_file() and entry.name[0] != "." and not entry.name.endswith(_NOT_RECORDS)
        ]
    return files or path
