"""Where things are kept that are costly to work out and safe to lose."""

import os
from pathlib import Path
from typing import Literal, TypeAlias

from feedline import _checks
from feedline._types import PathLike

CacheDir: TypeAlias = PathLike | Literal[False] | None


def cache_folder(cache_dir: CacheDir) -> Path | None:
    """The folder that a `cache_dir` argument means. It may not exist yet."""
    if cache_dir is False:
        return None
    if cache_dir is None:
        cache_dir = os.environ.get("FEEDLINE_CACHE") or _users_cache()
    return _checks.path("cache_dir", cache_dir)


def _users_cache() -> Path:
    import platformdirs  # only here, so that a job that names its folder runs without it

    return platformdirs.user_cache_path("feedline")
