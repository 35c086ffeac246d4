"""Decodes the small files that lie beside an image in a WebDataset, by their extension."""

import contextlib
import io
import json
from typing import Any

import numpy as np

from feedline._codecs import npy
from feedline._runtime.inflate import Inflater
from feedline._sources.text import as_text

_LABELS = ("cls", "cls2", "class", "label", "index", "inx", "id")
_TEXTS = ("txt", "text", "caption", "transcript")
_LARGEST_UNPACKED = 256 << 20


def decode_member(stored: str, data: bytes) -> Any:
    """`stored` is an extension, or like "json:key". Raises ValueError."""
    extension, _, key = stored.partition(":")
    extension = extension.lower()
    if extension.endswith(".gz"):
        extension, data = extension.removesuffix(".gz"), _unpack(data)
    last = extension.rpartition(".")[2]
    if last in _LABELS:
        return as_label(as_text(data))
    if last in _TEXTS:
        return as_text(data)
    if last == "json":
        return _json(data, key)
    return npy.view(data).copy() if last == "npy" else data


def holds_label(extension: str) -> bool:
    """Whether WebDataset's convention makes such a member a number."""
    return extension in _LABELS


def plain_value(value: Any) -> Any:
    """What a value would be as a label. Bytes that are not one line of text stay bytes."""
    with contextlib.suppress(ValueError):
        if not isinstance(value, bytes) or as_text(value).strip().isprintable():
            return as_label(value)
    return value


def as_label(value: Any) -> Any:
    """A number, a list of numbers, a class name, or None."""
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind in "biuf" else None
    if isinstance(value, bytes):
        value = as_text(value)
    if not isinstance(value, str):
        return value
    if "_" not in value:  # Python would take 1_000 for a number
        with contextlib.suppress(ValueError):
            numbers = [int(w) if w.lstrip("+-").isdecimal() else float(w) for w in value.split()]
            return numbers[0] if len(numbers) == 1 else numbers or None
    return value.strip()


def _json(data: bytes, key: str) -> Any:
    try:
        value = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if key and not (isinstance(value, dict) and key in value):
        raise ValueError(f"its JSON has no key {key!r}")
    return value[key] if key else value


def _unpack(data: bytes) -> bytes:
    try:
        unpacked = Inflater(io.BytesIO(data)).read(_LARGEST_UNPACKED + 1)
    except OSError as error:
        raise ValueError(str(error)) from None
    if len(unpacked) > _LARGEST_UNPACKED:
        raise ValueError(f"it unpacks to more than {_LARGEST_UNPACKED >> 20} MiB")
    return unpacked
