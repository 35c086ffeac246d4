"""`feedline cache`."""

import contextlib
import enum
import re
import shutil
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from feedline._interface.formats import unpacked
from feedline._interface.support import cache_folder
from feedline.cli import _terminal
from feedline.cli._terminal import Json, say, table

# FEEDLINE_CACHE may name a folder that holds other things too.
_CONTENTS = {
    "marks": "seek marks of JPEG files",
    "indexes": "indexes of containers and tables",
    "unpacked": "unpacked copies of compressed tables",
    "pictures": "pictures kept by T.Cache",
    "remote": "copies of parts of remote files",
}
_OURS = re.compile(rf"({'|'.join(_CONTENTS)})-v\d+")
_BLOCK = 512


class Action(enum.StrEnum):
    SHOW = "show"
    CLEAR = "clear"


def cache(
    action: Annotated[Action, typer.Argument(help="What to do.")] = Action.SHOW,
    as_json: Json = False,
) -> None:
    """Show or clear the seek marks and indexes that feedline keeps. All can be made again."""
    root = cache_folder(None)
    assert root is not None
    folders = sorted(root.iterdir()) if root.exists() else []
    sizes = {f.name: _size(f) for f in folders if _OURS.fullmatch(f.name) and f.is_dir()}
    if action == Action.CLEAR:
        for name in sizes:
            _remove(root / name)
            sizes[name] -= _size(root / name)
    total = sum(sizes.values())
    if as_json:
        cleared = action == Action.CLEAR
        _terminal.emit({"folder": str(root), "bytes": total, "parts": sizes, "cleared": cleared})
    elif action == Action.CLEAR:
        say(f"Freed {decimal(total)} in {root}")
    else:
        say(f"{decimal(total)} in {root}", "bold")
        if sizes:
            rows = [(n, decimal(size), _CONTENTS[n.partition("-")[0]]) for n, size in sizes.items()]
            table(rows, "lrl")


def _size(folder: Path) -> int:
    """On the disk: the index of the marks has holes."""
    size = 0
    for path in () if folder.is_symlink() else folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # a running loader has replaced it
            size += 0 if path.is_dir() else path.lstat().st_blocks * _BLOCK
    return size


def _remove(folder: Path) -> None:
    if folder.is_symlink():  # what it leads to may not be ours
        folder.unlink()
    elif folder.name == unpacked.FOLDER:
        unpacked.clear(folder)
    else:
        shutil.rmtree(folder)
