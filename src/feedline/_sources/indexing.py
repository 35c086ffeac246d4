"""The threads that read a source's files while it is being made."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from feedline._runtime.cores import usable_cores
from feedline._runtime.files import Status, is_remote
from feedline._runtime.ranges import FileNames
from feedline._runtime.workers import TaskThreads, Workers

_Result = TypeVar("_Result")

_MOST_SCANS = 8


@contextlib.contextmanager
def all_cores() -> Iterator[Workers]:
    with contextlib.closing(Workers(usable_cores())) as workers:
        yield workers


def stamped_names(shards: Sequence[tuple[str, Status]]) -> FileNames:
    """Names through which only the versions that were indexed can be read."""
    return FileNames([at for at, _ in shards], stamps=[status.stamp for _, status in shards])


def scan_all(
    scan: Callable[[str, Status], _Result], shards: Sequence[tuple[str, Status]]
) -> list[_Result]:
    count = _MOST_SCANS if is_remote(shards[0][0]) else min(usable_cores(), _MOST_SCANS)
    threads = TaskThreads(count if len(shards) > 1 else 0, "feedline-index")
    try:
        return [task.result() for task in [threads.submit(scan, *shard) for shard in shards]]
    finally:
        threads.stop()
