"""Finds and protects the cache folder, which holds what is costly to make and safe to lose."""

import contextlib
import os
import stat
from pathlib import Path
from typing import Literal, TypeAlias

from feedline import _checks
from feedline._types import PathLike

CacheDir: TypeAlias = PathLike | Literal[False] | None

_FOLDERS = ("marks-v1", "indexes-v1", "unpacked-v1", "pictures-v1")
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def cache_folder(cache_dir: CacheDir) -> Path | None:
    """The folder that a `cache_dir` argument means. It may not exist yet.

    What feedline keeps there is closed to other users, if it was not. The mode of a folder that the
    user has named is the user's business.
    """
    if cache_dir is False:
        return None
    if cache_dir is None and not (cache_dir := os.environ.get("FEEDLINE_CACHE")):
        _close_to_others(cache_dir := _users_cache())
    folder = _checks.path("cache_dir", cache_dir)
    for name in _FOLDERS:
        if _close_to_others(folder / name):
            for parent, folders, files in os.walk(folder / name):
                for inner in folders + files:
                    _close_to_others(Path(parent, inner))
    return folder


def private_folder(cache: Path, name: str) -> Path:
    """Makes a folder in the cache that only its owner may enter, unless it exists."""
    for folder in (cache, cache / name):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return cache / name


def _close_to_others(path: Path) -> bool:
    """Makes a path private, and returns whether that changed it.

    Links and other users' files stay as they are.
    """
    with contextlib.suppress(OSError):
        found = path.lstat()
        if found.st_mode & _OTHERS and found.st_uid == os.geteuid() and not path.is_symlink():
            path.chmod(stat.S_IMODE(found.st_mode) & ~_OTHERS)
            return not path.stat().st_mode & _OTHERS  # some file systems have no modes
    return False


def _users_cache() -> Path:
    import platformdirs  # only here, so that a job that names its folder runs without it

    return platformdirs.user_cache_path("feedline")
