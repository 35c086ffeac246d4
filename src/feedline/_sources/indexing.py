"""The threads that read a source's files while it is being made."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from feedline._runtime.cores import usable_cores
from feedline._runtime.files import Status, is_url
from feedline._runtime.index_cache import Busy, without_waiting
from feedline._runtime.ranges import FileNames
from feedline._runtime.workers import TaskThreads, Workers

_Result = TypeVar("_Result")
# A file's location and status.
Shard: TypeAlias = tuple[str, Status]

_MOST_SCANS = 8
_PROGRESS_SECONDS = 5.0


@contextlib.contextmanager
def all_cores() -> Iterator[Workers]:
    with contextlib.closing(Workers(usable_cores())) as workers:
        yield workers


def stamped_names(shards: Sequence[Shard]) -> FileNames:
    """Names through which only the versions that were indexed can be read."""
    return FileNames([at for at, _ in shards], stamps=[status.stamp for _, status in shards])


def scan_all(scan: Callable[[str, Status], _Result], shards: Sequence[Shard]) -> list[_Result]:
    """Processes that share a cache share the work: each passes over what another has begun."""
    if not shards:
        return []
    count = _MOST_SCANS if (remote := is_url(shards[0][0])) else min(usable_cores(), _MOST_SCANS)
    threads = TaskThreads(count if len(shards) > 1 else 0, "feedline-index")

    def unless_busy(location: str, status: Status) -> _Result | None:
        with contextlib.suppress(Busy), without_waiting():
            return scan(location, status)
        return None

    try:
        results, shown = [], time.monotonic()
        tasks = [threads.submit(unless_busy, *shard) for shard in shards]
        for task, shard in zip(tasks, shards, strict=True):
            results.append(scan(*shard) if (result := task.result()) is None else result)
            if remote and time.monotonic() - shown >= _PROGRESS_SECONDS:
                shown = time.monotonic()
                sys.stderr.write(f"feedline: indexed {len(results):,} of {len(shards):,} files\n")
        return results
    finally:
        threads.stop()
