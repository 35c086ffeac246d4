"""Runs programs on the CPU for frames of videos, each as it leaves the decoder."""

import collections
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from feedline import _native
from feedline._backends.base import Request
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.options import result_or_cause
from feedline._codecs.video.opening import IndexedVideo
from feedline._codecs.video.packets import BYTES_IN_PIECE, extent
from feedline._codecs.video.runs import Run, decode_run, keys_of, runs_for
from feedline._codecs.video.stored import Span, read_spans
from feedline._errors import BadSamples, FileCause
from feedline._plan.output import STORAGE
from feedline._runtime.workers import Workers

if TYPE_CHECKING:
    from feedline._backends.video_clips import Clips

MAX_CLIP_BYTES = 8 << 30
# The packets of a batch are read together, up to this much. Further runs read their own.
_BYTES_READ_AHEAD = 256 << 20


class _Use(NamedTuple):
    """A picture of an output that is made of some frame."""

    sample: int
    output: int
    picture: int


class _Work(NamedTuple):
    """A video, and the uses of each frame that is wanted of it."""

    video: IndexedVideo
    uses: dict[int, list[_Use]]

    def of_sample(self, sample: int) -> "_Work":
        own = {f: [use for use in uses if use.sample == sample] for f, uses in self.uses.items()}
        return _Work(self.video, {frame: uses for frame, uses in own.items() if uses})


def render_clips(
    clips: "Clips", requests: Sequence[Request], workers: Workers
) -> list[OutputBuffer]:
    """Fills a buffer for each request. All clips of one file share their passes over it."""
    _require_room(clips, requests)
    outputs = [OutputBuffer(*request) for request in requests]
    renderer = _Renderer(clips, outputs, workers)
    works = _works(_each(clips, len(outputs)))
    causes: dict[int, str] = {}
    # A shared pass decodes packets that not all of its samples need, so each gets a try of its own.
    for work, samples, cause in renderer.failures(works):
        if len(samples) == 1:
            causes.setdefault(min(samples), cause)
            continue
        for _, alone, own_cause in renderer.failures([work.of_sample(at) for at in samples]):
            causes.setdefault(min(alone), own_cause)
    if causes:
        raise _bad_pictures(clips, causes)
    return outputs


def _require_room(clips: "Clips", requests: Sequence[Request]) -> None:
    """Refuses a clip that would fill the memory, before any is taken for it."""
    for own, (plan, format_, _) in zip(_each(clips, len(requests)), requests, strict=True):
        firsts = own.counts.cumsum() - own.counts
        pixel_bytes = plan.channels * STORAGE[format_.dtype].itemsize
        sizes = own.counts * plan.heights[firsts] * plan.widths[firsts] * pixel_bytes
        if large := (sizes > MAX_CLIP_BYTES).nonzero()[0].tolist():
            cause = (
                "its {:,} frames would take {:.0f} GiB, over the limit of 8 GiB for one clip; "
                "choose fewer, as with T.Clip"
            )
            causes = {at: cause.format(own.counts[at], sizes[at] / 2**30) for at in large}
            raise _bad_pictures(clips, causes)


def _each(clips: "Clips", outputs: int) -> list["Clips"]:
    return [clips, *clips.others] if clips.others else [clips] * outputs


def _bad_pictures(clips: "Clips", causes: dict[int, str]) -> BadSamples:
    firsts = (clips.counts.cumsum() - clips.counts).tolist()
    return BadSamples({firsts[at]: FileCause(cause) for at, cause in causes.items()})


def _works(of_outputs: list["Clips"]) -> list[_Work]:
    works: dict[int, _Work] = {}
    for output, clips in enumerate(of_outputs):
        first = 0
        for sample, (video, frames) in enumerate(zip(clips.videos, clips.frames, strict=True)):
            uses = works.setdefault(id(video), _Work(video, collections.defaultdict(list))).uses
            for picture, frame in enumerate(map(int, frames), first):
                uses[frame].append(_Use(sample, output, picture))
            first += len(frames)
    return list(works.values())


class _Renderer:
    def __init__(self, clips: "Clips", outputs: Sequence[OutputBuffer], workers: Workers) -> None:
        self._options, self._workers = clips.options, workers
        self._targets = [output.for_native(0, len(output.plan.heights)) for output in outputs]

    def failures(self, works: list[_Work]) -> Iterator[tuple[_Work, set[int], str]]:
        """Renders, with a task for each run. Gives the samples of those that fail, and why."""
        runs: list[tuple[_Work, Run]] = []
        failed = []
        for work in works:
            found = result_or_cause(runs_for, work.video.index, list(work.uses))
            if isinstance(found, str):
                failed.append((work, list(work.uses), found))
            else:
                runs += [(work, run) for run in found]
        tasks = [
            self._workers.samples.submit(result_or_cause, self._render, *pair, data)
            for pair, data in zip(runs, self._read_ahead(runs), strict=True)
        ]
        for (work, run), task in zip(runs, tasks, strict=True):
            if cause := task.result():
                failed.append((work, run.frames, cause))
        for work, frames, cause in failed:
            yield work, {use.sample for frame in frames for use in work.uses[frame]}, cause

    def _read_ahead(self, runs: list[tuple[_Work, Run]]) -> list[bytes | None]:
        spans, room = {}, _BYTES_READ_AHEAD
        for number, (work, run) in enumerate(runs):
            stored, index = work.video.stored, work.video.index
            start, end = extent(index, run.packets)
            if index.stream.is_contiguous and end - start <= min(room, BYTES_IN_PIECE):
                spans[number], room = Span(stored, start, end), room - (end - start)
        found = dict(zip(spans, read_spans(list(spans.values()), self._workers), strict=True))
        # A run whose read has failed tries again, and names the cause.
        return [data if type(data := found.get(at)) is bytes else None for at in range(len(runs))]

    def _render(self, work: _Work, run: Run, data: bytes | None) -> None:
        start, stream = time.perf_counter(), work.video.index.stream
        keys = zip(keys_of(work.video.index, run.frames), run.frames, strict=True)
        wanted = [(key, *use[1:]) for key, frame in keys for use in work.uses[frame]]
        renderer = _native.FrameRenderer(
            self._targets,
            np.array(wanted, np.int64),
            stream.width,
            stream.height,
            stream.orientation if self._options.exif else 1,
            self._options.channels,
        )
        decode_run(work.video, run, renderer, self._workers, data)
        totals = self._workers.shared.totals
        totals["transforming"] += renderer.seconds
        totals["decoding"] += time.perf_counter() - start - renderer.seconds
