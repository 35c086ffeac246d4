"""Folders of tiny images, and the remedies that their refusals print."""

import pathlib

import numpy as np
import pytest
from PIL import Image

import feedline as fl
from support.images import encode, picture

JPEG = encode(picture(8, 12))


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(JPEG)
    return root


def refusal(open_, path, match, **options):
    with pytest.raises(fl.DataError, match=match) as caught:
        open_(path, **options)
    return caught.value.cause


def pasted(cause, start):
    """The value of the longest Python that begins with `start`: a call, or keyword arguments."""
    text = cause[cause.index(start) :]
    for end in range(len(text), 0, -1):
        code = text[:end].rstrip(", ") if start.startswith("fl.") else f"dict({text[:end]})"
        try:
            return eval(code, {"fl": fl, "pathlib": pathlib})
        except (SyntaxError, NameError, AttributeError):
            continue
    raise AssertionError(f"nothing to paste in {cause!r}")


def write(root, contents):
    """Each content is text, bytes, or an array that becomes a PNG file."""
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content.astype(np.uint8)).save(root / name, "PNG")
        else:
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def values(source, name, *steps):
    """Each sample's value of a field, as lists."""
    (batch,) = fl.Loader(source, list(steps), batch_size=len(source), ragged=True)
    return [value.tolist() if hasattr(value, "tolist") else value for value in batch[name]]


def skipped(source):
    """The file name, line and cause of each bad sample."""
    loader = fl.Loader(source, batch_size=1, on_error="skip", max_skipped=1)
    list(loader)
    return [(pathlib.Path(error.path).name, error.line, error.cause) for error in loader.errors]


def voc(*objects, size=(12, 8)):
    """Each object is a name, four numbers and perhaps a flag. The first is on line 2."""
    lines = [f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>"]
    for name, *numbers in objects:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), numbers, strict=False)
        box = "".join(f"<{tag}>{number}</{tag}>" for tag, number in tags)
        flag = "".join(f"<difficult>{value}</difficult>" for value in numbers[4:])
        lines.append(f"<object><name>{name}</name>{flag}<bndbox>{box}</bndbox></object>")
    return "\n".join([*lines, "</annotation>"])
