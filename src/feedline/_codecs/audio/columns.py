"""Works on the sounds of some samples, each on a thread of the loader."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from feedline._codecs.audio.opening import open_sound
from feedline._codecs.audio.samples import Decoder, SoundInfo
from feedline._codecs.options import result_or_cause
from feedline._runtime.ranges import WHOLE, Fetched, Ranges
from feedline._runtime.workers import Workers

_Result = TypeVar("_Result")
_CHECKED_AT_ONCE = 1 << 24


def with_each_sound(
    ranges: Ranges, workers: Workers, work: Callable[[int, Decoder], _Result]
) -> list[_Result | str]:
    """For each row, what `work` makes of the row and its open sound, or why the sound is bad.

    Of a local file, only the parts that are wanted are read. Members of shards and remote files are
    fetched whole.
    """
    paths = {row: _own_path(ranges, row) for row in range(len(ranges.files))}
    others = [row for row, path in paths.items() if not path and row not in ranges.in_memory]
    where = ranges.files[others], ranges.offsets[others], ranges.lengths[others]
    fetched = Fetched(Ranges(ranges.names, *where), workers) if others else None
    causes = {others[at]: cause for at, cause in fetched.failures().items()} if fetched else {}

    def on_row(row: int) -> _Result:
        file: str | bytes | None = paths[row]
        if row in ranges.in_memory:
            file = bytes(ranges.in_memory[row])
        elif not file:
            assert fetched
            file = fetched.blobs[others.index(row)]
        with open_sound(file, workers) as decoder:
            return work(row, decoder)

    submit = functools.partial(workers.samples.submit, result_or_cause, on_row)
    tasks = {row: submit(row) for row in paths if row not in causes}
    return [causes.get(row) or tasks.pop(row).result() for row in paths]


def describe_sounds(column: Any, workers: Workers, decode: bool = False) -> list[SoundInfo | str]:
    """Each sound of a prepared column, or why it is bad. `decode` also reads every sample."""

    def describe(row: int, decoder: Decoder) -> SoundInfo:
        frames = decoder.info.frames
        for start in range(0, frames, _CHECKED_AT_ONCE) if decode else ():
            decoder.read(start, np.empty((1, min(_CHECKED_AT_ONCE, frames - start)), np.float32))
        return decoder.info

    return with_each_sound(getattr(column, "ranges", column), workers, describe)


def _own_path(ranges: Ranges, row: int) -> str | None:
    """The row's path, if the row is all of a local file."""
    names, file = ranges.names, ranges.files[row]
    is_whole = ranges.lengths[row] == WHOLE and not ranges.offsets[row] and not names.stamp(file)
    is_remote = names.remote is not None and names.remote[file]
    return names[file] if is_whole and not is_remote and row not in ranges.in_memory else None
