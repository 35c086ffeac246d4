"""Writes files and folders atomically, so that they appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def partial(path: Path) -> Iterator[Path]:
    """Yields a hidden path beside `path`. Whatever still has that name at the end is deleted."""
    hidden = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield hidden
    except OSError as error:
        if error.filename == str(hidden):  # a name that the user has never seen
            error.filename = str(path)
        raise
    finally:
        if hidden.is_dir():
            shutil.rmtree(hidden, ignore_errors=True)
        elif os.path.lexists(hidden):
            hidden.unlink()


@contextlib.contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """Yields a hidden path for a file or folder, which replaces `path` once it is on disk."""
    with partial(path) as hidden:
        yield hidden
        flush(hidden)
        hidden.replace(path)


def write_whole(path: Path, content: bytes) -> None:
    """Writes a file atomically."""
    with appearing_whole(path) as hidden:
        hidden.write_bytes(content)


def flush(path: Path) -> None:
    """Waits until a file, or a folder with all that it holds, is on the disk."""
    for inner in path.iterdir() if path.is_dir() else ():
        flush(inner)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
