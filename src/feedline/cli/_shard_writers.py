"""Writes one shard. The same records always give the same bytes."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feedline._interface.formats import (
    IMAGE_EXTENSIONS,
    Signature,
    image_record,
    to_pillow,
    write_indexed,
)
from feedline._interface.support import Bytes

_SIGNATURES = {"jpg": Signature.JPEG, "png": Signature.PNG}


class Record(NamedTuple):
    """`key` is the sample's position in the source."""

    key: int
    image: bytes
    label: NDArray[Any]


def as_file(image: bytes | Bytes) -> bytes:
    """Pixels that were never in a file become a PNG."""
    if isinstance(image, bytes):
        return image
    file = io.BytesIO()
    to_pillow(image).save(file, "PNG")
    return file.getvalue()


def write_tar(stem: Path, records: Iterable[Record]) -> None:
    with tarfile.open(stem.with_suffix(".tar"), "w", format=tarfile.USTAR_FORMAT) as archive:
        for key, image, label in records:
            numbers = " ".join(map(str, label.ravel().tolist()))
            for extension, content in ((_extension(image), image), ("cls", numbers.encode())):
                member = tarfile.TarInfo(f"{key:09}.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))


def write_rec(stem: Path, records: Iterable[Record]) -> None:
    write_indexed(stem.with_suffix(".rec"), stem.with_suffix(".idx"), map(_for_rec, records))


def _for_rec(record: Record) -> tuple[int, bytes]:
    key, image, label = record
    if label.dtype.kind in "iu" and (label.astype(np.float32) != label).any():
        raise ValueError(
            f"RecordIO stores labels as float32, which cannot hold {label}; use --format webdataset"
        )
    return key, image_record(label.tolist(), key, image)


def _extension(image: bytes) -> str:
    """From the content, since readers of shards choose a decoder by it."""
    for extension, signature in _SIGNATURES.items():
        if signature.matches(image):
            return extension
    with Image.open(io.BytesIO(image)) as opened:
        known = Image.registered_extensions()
        fitting = (name for name in IMAGE_EXTENSIONS if known.get(name) == opened.format)
        return next(fitting, ".jpg")[1:]
