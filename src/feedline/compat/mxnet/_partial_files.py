"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def partial(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`. Whatever still has that name at the end is deleted."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_whole(path: Path, content: bytes) -> None:
    with partial(path) as temporary:
        temporary.write_bytes(content)
        flush(temporary)
        temporary.replace(path)
