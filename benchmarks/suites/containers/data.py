"""Packs class folders of JPEGs as a tar and a TFRecord file beside them."""

import io
import struct
import tarfile
from pathlib import Path

from feedline import _native


def pack(root: Path) -> None:
    if root.with_suffix(".packed").exists():
        return
    with (
        tarfile.open(root.with_suffix(".tar"), "w") as tar,
        root.with_suffix(".tfrecord").open("wb") as records,
    ):
        for path in sorted(root.glob("*/*.jpg"), key=lambda path: path.name):
            image, label = path.read_bytes(), int(path.parent.name)
            for suffix, content in ((".cls", b"%d" % label), (".jpg", image)):
                member = tarfile.TarInfo(path.stem + suffix)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
            content = example(image, label)
            records.write(with_checksum(struct.pack("<Q", len(content))) + with_checksum(content))
    root.with_suffix(".packed").touch()


def example(image: bytes, label: int) -> bytes:
    features = {
        b"image/encoded": field(1, field(1, image)),
        b"image/class/label": field(3, field(1, varint(label))),
    }
    entries = (field(1, field(1, name) + field(2, value)) for name, value in features.items())
    return field(1, b"".join(entries))


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def with_checksum(data: bytes) -> bytes:
    return data + struct.pack("<I", _native.masked_crc32c(data))
