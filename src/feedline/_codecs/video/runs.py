"""Decodes chosen frames of one video, from as few packets as they need."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feedline import _native
from feedline._arrays import counting
from feedline._codecs.options import Undecodable
from feedline._codecs.video.decoders import Decoder, damaged, new_decoder
from feedline._codecs.video.index import Stream, Use, VideoIndex
from feedline._codecs.video.opening import IndexedVideo
from feedline._codecs.video.packets import pieces
from feedline._runtime.workers import Workers
from feedline._types import Ints

# Where checksums show that a frame has not come, the next try reads so many packets further.
_FURTHER = 32
_idle = threading.local()


class Run(NamedTuple):
    """Frames that one pass from an entry point gives, and the packets that it must decode."""

    frames: list[int]
    packets: Ints


def runs_for(index: VideoIndex, frames: Sequence[int]) -> list[Run]:
    """Frames that need some of the same packets share a run."""
    packets = index.packets[list(frames)]
    runs, own = [], list[int]()
    first = last = -1
    for entry, packet, frame in sorted(
        zip(index.needs[packets].tolist(), packets.tolist(), frames, strict=True)
    ):
        if entry < 0:
            raise Undecodable(
                f"frame {frame} is damaged, or one that it depends on is damaged or lost"
            )
        if entry > last:
            if own:
                runs.append(_run(index, own, first, last))
            own, first = [], entry
        own.append(frame)
        last = max(last, packet)
    return [*runs, _run(index, own, first, last)]


def _run(index: VideoIndex, frames: list[int], first: int, last: int) -> Run:
    if index.is_checked:  # a frame's second field may have a packet of its own
        return Run(frames, np.arange(first, min(last + 2, len(index.sizes))))
    packets, span = counting(last + 1 - first), slice(first, last + 1)
    is_needed = (index.uses[span] != Use.UNREFERENCED) & (index.needs[span] >= first)
    is_needed[index.packets[frames] - first] = True
    return Run(frames, packets[is_needed] + first)


def keys_of(index: VideoIndex, frames: Sequence[int]) -> list[int]:
    """What a renderer knows these frames by."""
    keys: list[int] = (index.checksums if index.is_checked else index.packets)[frames].tolist()
    return keys


def decode_run(
    video: IndexedVideo,
    run: Run,
    renderer: _native.FrameRenderer,
    workers: Workers,
    data: bytes | None = None,
) -> None:
    """Gives the renderer the run's frames, or raises Undecodable. `data` is as in `pieces`."""
    decode = _decode_checked if video.index.is_checked else _decode_plain
    decode(video, run, renderer, workers, data)


def _decode_plain(
    video: IndexedVideo,
    run: Run,
    renderer: _native.FrameRenderer,
    workers: Workers,
    data: bytes | None,
) -> None:
    """Every packet must give its frame, unharmed and in the order that the index has."""
    index, came = video.index, list[int]()
    with _lent_decoder(index.stream) as decoder:
        for piece in pieces(video.stored, index, run.packets, workers, data):
            numbers, _, faults = piece.decode(decoder, renderer)
            came += numbers
            if faults:
                raise _damage(index, run, min(faults))
        if lost := set(run.packets.tolist()).difference(came):
            raise _damage(index, run, min(lost))
        frames = [frame for frame in index.frames[came].tolist() if frame >= 0]
        if frames != sorted(set(frames)):
            raise Undecodable(
                f"frame {run.frames[0]} is uncertain: the file's timestamps give its frames "
                "another order than its decoder does; encode it again"
            )


def _damage(index: VideoIndex, run: Run, packet: int) -> Undecodable:
    frame = max(int(index.frames[packet]), 0)
    after = [wanted for wanted in run.frames if index.packets[wanted] >= packet]
    return damaged(frame, frame if frame in after else min(after))


@contextlib.contextmanager
def _lent_decoder(stream: Stream) -> Iterator[Decoder]:
    """The thread keeps its last decoder for files with the same settings, unless it has failed."""
    settings = stream.decoder, stream.extradata, stream.options
    kept, decoder = vars(_idle).pop("decoder", (None, None))
    if kept != settings:
        decoder = new_decoder(stream, with_checksums=False)
    yield decoder
    _idle.decoder = settings, decoder


def _decode_checked(
    video: IndexedVideo,
    run: Run,
    renderer: _native.FrameRenderer,
    workers: Workers,
    data: bytes | None,
) -> None:
    """Starts ever earlier until frames with the right checksums come. Nothing else counts."""
    index = video.index
    for packets in _tries(index, run):
        decoder = new_decoder(index.stream, with_checksums=True)
        for piece in pieces(video.stored, index, packets, workers, data):
            piece.decode(decoder, renderer)
            if not renderer.missing():
                return
        data = None
    frame = run.frames[keys_of(index, run.frames).index(renderer.missing()[0])]
    raise Undecodable(f"frame {frame} is no longer what it was when the file was indexed")


def _tries(index: VideoIndex, run: Run) -> Iterator[Ints]:
    """The last one is the sequential decode from which the checksums came."""
    yield run.packets
    entries, count = np.flatnonzero(index.uses == Use.ENTRY), len(index.sizes)
    at, step = int(entries.searchsorted(run.packets[0])), 1
    while (at := at - step) > 0:
        yield np.arange(entries[at], min(run.packets[-1] + _FURTHER, count))
        step *= 2
    yield np.arange(entries[0], min(run.packets[-1] + _FURTHER, count))
    yield np.arange(entries[0], count)
