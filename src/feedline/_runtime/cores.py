"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_CGROUPS = Path("/sys/fs/cgroup")
_PROCESS = Path("/proc/self")
_QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])


def usable_cores() -> int:
    """The number of cores that the affinity mask and the quotas of all enclosing cgroups allow."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return min([cores, *filter(None, map(_quota, set(_cgroup_folders())))])


def _cgroup_folders() -> Iterator[Path]:
    yield from (_CGROUPS, _CGROUPS / "cpu")
    for line in _lines(_PROCESS / "cgroup"):
        _, controllers, path = line.split(":", 2)
        # Version 2 names no controllers. Version 1 has a tree for each group of them.
        if not controllers or "cpu" in controllers.split(","):
            for tree in {_CGROUPS / controllers, _CGROUPS / (controllers and "cpu")}:
                own = _within(tree, PurePosixPath(path))
                if ".." not in own.parts:
                    yield from (tree / folder for folder in (own, *own.parents))


def _within(tree: Path, cgroup: PurePosixPath) -> PurePosixPath:
    """The place of a cgroup in a tree, of which a container may be shown only its own branch."""
    mounts = [line.split()[3:5] for line in _lines(_PROCESS / "mountinfo")]
    roots = [root for root, place in mounts if place == str(tree) and cgroup.is_relative_to(root)]
    return cgroup.relative_to(roots[-1] if roots else "/")


def _lines(path: Path) -> list[str]:
    try:
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except OSError:  # not Linux
        return []


def _quota(folder: Path) -> int | None:
    """The cores that one cgroup's quota amounts to, or None if it has none."""
    for files in _QUOTA_FILES:
        try:
            quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
        except (OSError, ValueError):  # the other version of cgroups, or "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return None
