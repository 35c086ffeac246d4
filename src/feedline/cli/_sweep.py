"""Goes through a source's stored samples, and on past any number of bad ones.

A Loader would hide the files' own bytes, and would fill the gaps that bad samples leave.
"""

import collections
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from feedline._codecs.images import RawImages
from feedline._errors import BadSamples, DataError
from feedline._loader.delivery import Delivery
from feedline._loader.job import Job
from feedline._loader.renderer import Renderer
from feedline._plan.draws import Draws
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cache import cache_folder
from feedline._runtime.cores import usable_cores
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Task, Workers
from feedline._sources.base import Samples, Source
from feedline._types import Bytes, Ints
from feedline.cli import _terminal
from feedline.transforms import CenterCrop
from feedline.transforms._base import Step
from feedline.transforms._recipe import Recipe

_Result = TypeVar("_Result")

_IMAGES_AT_ONCE = 32
_ROWS_AT_ONCE = 1024
_MOST_PARTS_IN_FLIGHT = 8
# An image's first decode walks all its data and notes the seek marks, whatever the crop.
_VERIFYING = [CenterCrop(1)]


@dataclass(frozen=True)
class Part:
    """Some samples. Each method may raise BadSamples."""

    source: Source
    indices: Ints
    samples: Samples
    workers: Workers

    def stored_images(self) -> list[bytes | Bytes]:
        """Each image file's bytes, or HWC pixels where the source has no files."""
        images = self.samples.images
        if isinstance(images, RawImages):
            shapes = zip(images.offsets, images.heights, images.widths, strict=True)
            return [
                images.memory[at : at + high * wide * images.channels].reshape(high, wide, -1)
                for at, high, wide in shapes
            ]
        assert isinstance(images, Ranges)
        fetched = Fetched.for_decoding(images, self.workers)
        if causes := fetched.failures():
            raise BadSamples(causes)
        return [fetched.blobs[row] for row in range(len(self.indices))]

    def verified_images(self) -> tuple[list[bytes | Bytes], Ints]:
        """The stored images, read once and found to decode, and their heights and widths."""
        stored = self.stored_images()
        part = self
        if files := [image for image in stored if isinstance(image, bytes)]:
            part = replace(self, samples=replace(self.samples, images=Ranges.of_bytes(files)))
        return stored, part.rendered(_VERIFYING)["original_size"]

    def rendered(self, steps: Sequence[Step]) -> dict[str, Any]:
        """The fields of a batch, with images as HWC and of any size."""
        renderer = Renderer(Recipe(steps), Delivery("numpy", "NHWC", None, True), BufferPool())
        job = Job(Draws.for_positions(0, 0, self.indices), 0, self.workers, self._place)
        return renderer.run(self.samples, job)

    def _place(self, row: int) -> str:
        return self.source._error(int(self.indices[row]), "").place


class Sweep:
    """Attributes: errors: the bad samples met so far, in order."""

    def __init__(self, source: Source, title: str) -> None:
        self._source = source
        self._title = title
        self.errors: list[DataError] = []

    def map(self, work: Callable[[Part], _Result], indices: Ints) -> Iterator[_Result]:
        """Results in order. If `work` raises BadSamples, it is called again without those rows."""
        size = _IMAGES_AT_ONCE if self._source._has_images else _ROWS_AT_ONCE
        cores = usable_cores()
        in_flight = min(cores + 1, _MOST_PARTS_IN_FLIGHT)
        pending: collections.deque[Task[tuple[list[_Result], list[DataError], int]]]
        pending = collections.deque()
        with (
            contextlib.closing(Shared(cache_folder(None))) as shared,
            contextlib.closing(Workers(cores, in_flight, shared)) as workers,
            _terminal.progress(self._title, len(indices)) as advance,
        ):
            for start in range(0, len(indices), size):
                part = indices[start : start + size]
                pending.append(workers.batches.submit(self._attempt, work, part, workers))
                while len(pending) > (in_flight if start + size < len(indices) else 0):
                    results, errors, count = pending.popleft().result()
                    self.errors += errors
                    yield from results
                    advance(count)

    def _attempt(
        self, work: Callable[[Part], _Result], indices: Ints, workers: Workers
    ) -> tuple[list[_Result], list[DataError], int]:
        source, rows = self._source, np.arange(len(indices))
        results: list[_Result] = []
        causes: dict[int, str] = {}
        while len(rows) and not results:
            try:
                samples = source._select(indices[rows], workers)
                results.append(work(Part(source, indices[rows], samples, workers)))
            except BadSamples as bad:
                causes |= {int(rows[row]): cause for row, cause in bad.causes.items()}
                rows = np.delete(rows, list(bad.causes))
        errors = [source._error(int(indices[row]), causes[row]) for row in sorted(causes)]
        return results, errors, len(indices)
