"""Folders of tiny images, and the remedies that their refusals print."""

import pathlib

import pytest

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
