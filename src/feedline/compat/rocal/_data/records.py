"""RecordIO and TFRecord files, and WebDataset shards."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline import BadSamples, RecordIO, TFRecord, WebDataset
from feedline._interface.engine import Fetched, Images, RawImages, Workers
from feedline._interface.formats import (
    IMAGE_EXTENSIONS,
    KIND,
    Index,
    Shards,
    every_split,
    is_rec_name,
    is_tar_name,
)
from feedline._interface.support import PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._constants import MissingComponent
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._flow import Objects

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NOT_RECORDS = (".idx", ".index", ".json", ".txt", ".pbtxt", ".md")


class NumberedRecordIO(RecordIO):
    """All files of a folder, with the numbers that they store. rocAL knows no class names."""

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
    def __init__(
        self, keys: Mapping[str, str], detection: bool, path: PathLike, channels: int
    ) -> None:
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

    def _describe(self, inputs: Inputs, images: Images, fields: Mapping[str, Any]) -> None:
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
    def __init__(
        self, extensions: Sequence[str], missing: MissingComponent, path: PathLike, channels: int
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
        super().__init__(source, channels, kept)

    def _describe(self, inputs: Inputs, images: Images, fields: Mapping[str, Any]) -> None:
        inputs.components = [
            [np.frombuffer(bytearray(data or b""), np.uint8) for data in fields[name]]
            for name in self._components
        ]


def _record_files(path: PathLike) -> PathLike | list[PathLike]:
    """rocAL reads a folder's files whatever they are called."""
    if not os.path.isdir(path):  # noqa: PTH112, as it may be a URL
        return path
    with os.scandir(path) as entries:
        files: list[PathLike] = [
            entry.path
            for entry in sorted(entries, key=lambda entry: entry.name)
            if entry.is_file() and entry.name[0] != "." and not entry.name.endswith(_NOT_RECORDS)
        ]
    return files or path
