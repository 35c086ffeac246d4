"""Writes containers with other code than feedline's."""

import ast
import io
import re
import struct
import tarfile
from pathlib import Path

import pytest

import feedline as fl
from support.images import encode, picture

TENSORFLOW = Path(__file__).parents[1] / "fixtures" / "tensorflow"


def image_files(count):
    return [encode(picture(24, 32, i), "PNG" if i % 4 == 3 else "JPEG") for i in range(count)]


def write_tar(path, members, format=tarfile.PAX_FORMAT):
    """`members` has (name, content) pairs. A content may be a TarInfo's settings."""
    with tarfile.open(
        path, "w:gz" if path.suffix in (".tgz", ".gz") else "w", format=format
    ) as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, dict):
                for setting, value in content.items():
                    setattr(info, setting, value)
                tar.addfile(info)
            else:
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    return path


def labelled(images, first=0):
    return [
        member
        for i, image in enumerate(images, first)
        for member in ((f"{i:04}.cls", b"%d" % (i % 5)), (f"{i:04}.jpg", image))
    ]


def _remainder(byte):
    for _ in range(8):
        byte = byte >> 1 ^ (0x82F63B78 if byte & 1 else 0)
    return byte


_REMAINDERS = list(map(_remainder, range(256)))


def checked(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ _REMAINDERS[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(content):
    return checked(struct.pack("<Q", len(content))) + checked(content)


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def example(**features):
    """Each value is bytes, an integer, a list of integers, or None for a feature of no kind."""
    entries = b""
    for name, value in features.items():
        if value is None:
            feature = b""
        elif isinstance(value, bytes):
            feature = message(1, message(1, value))
        else:
            numbers = value if isinstance(value, list) else [value]
            feature = message(3, b"".join(b"\x08" + varint(number) for number in numbers))
        entries += message(1, message(1, name.encode()) + message(2, feature))
    return message(1, entries)


def write_tfrecord(path, images, first=0):
    records = (example(image=image, label=i % 5) for i, image in enumerate(images, first))
    path.write_bytes(b"".join(map(framed, records)))
    return path


def write_parquet(path, images, first=0, row_group_size=4):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table(
        {
            "image": [{"bytes": image, "path": "a.jpg"} for image in images],
            "label": [i % 5 for i in range(first, first + len(images))],
        }
    )
    pq.write_table(table, path, row_group_size=row_group_size, write_page_checksum=True)
    return path


def settled(kind, paths, match, **options):
    """Expects a refusal, and opens the files with each argument that it prints."""
    with pytest.raises(fl.DataError, match=match) as refusal:
        kind(paths, **options)
    lines = re.findall(r'(\w+)=(\{.*?\}|\[.*?\]|".*?")', refusal.value.cause)
    return [kind(paths, **options, **{name: ast.literal_eval(value)}) for name, value in lines]
