"""Goes through a source's stored samples, and on past any number of bad ones.

A Loader would hide the files' own bytes, and would fill the gaps that bad samples leave.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from feedline import DataError, Schema, Source
from feedline._interface.engine import (
    BatchContext,
    BatchRows,
    Executor,
    OutputFormat,
    Pictures,
    Prefetcher,
    Recipe,
    Shared,
    Step,
    Trial,
    Workers,
)
from feedline._interface.formats import stored_pictures
from feedline._interface.support import Bytes, Ints, cache_folder, usable_cores
from feedline.cli import _terminal
from feedline.transforms import CenterCrop, Plan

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
    stored: dict[str, Any]
    workers: Workers

    def stored_images(self) -> list[bytes | Bytes]:
        """Each image file's bytes, or HWC pixels where the source has no files."""
        column = self.source.schema["image"]._prepared("image", self.stored["image"])
        return stored_pictures(column, self.workers)

    def verified_images(self) -> tuple[list[bytes | Bytes], Ints]:
        """The stored images, read once and found to decode, and their heights and widths."""
        images = self.stored_images()
        part = replace(self, stored=self.stored | {"image": Pictures.of(images)})
        return images, part.rendered(_VERIFYING)["original_size"]

    def classes_in(self, name: str) -> list[Ints]:
        """The distinct values of each sample's mask."""
        schema = Schema({name: self.source.schema[name]})
        return [np.unique(mask) for mask in self.rendered([], schema)[name]]

    def opened(self, schema: Schema | None = None) -> Plan:
        """With the headers of its pictures read."""
        return Executor(schema or self.source.schema).open(
            self.stored, len(self.indices), self.workers
        )

    def rendered(self, steps: Sequence[Step], schema: Schema | None = None) -> dict[str, Any]:
        """The fields of a batch, with images as HWC and of any size."""
        output = OutputFormat(channels_last=True, ragged=True)
        rows = BatchRows(self.indices, self.indices)
        context = BatchContext(rows, 0, 0, self.workers, self.source.locate)
        return Executor(schema or self.source.schema, Recipe(steps), output).run(
            self.stored, context
        )


class Sweep:
    """Attributes: errors: the bad samples met so far, in order."""

    def __init__(self, source: Source, title: str) -> None:
        self._source = source
        self._title = title
        self.errors: list[DataError] = []

    def map(self, work: Callable[[Part], _Result], indices: Ints) -> Iterator[_Result]:
        """Results in order. If `work` raises BadSamples, it is called again without those rows."""
        size = _IMAGES_AT_ONCE if self._source.schema._media else _ROWS_AT_ONCE
        cores = usable_cores()
        in_flight = min(cores + 1, _MOST_PARTS_IN_FLIGHT)
        parts = np.split(indices, range(size, len(indices), size)) if len(indices) else []

        def make(step: int, workers: Workers) -> tuple[_Result | None, list[DataError]]:
            def attempt(rows: BatchRows) -> _Result:
                stored = self._source.read(rows.indices, workers)
                return work(Part(self._source, rows.indices, stored, workers))

            trial = Trial(attempt, self._source, BatchRows(parts[step], parts[step]))
            return trial.run(), trial.errors()

        with (
            contextlib.closing(Shared(cache_folder(None))) as shared,
            contextlib.closing(Workers(cores, in_flight, shared)) as workers,
            _terminal.progress(self._title, len(indices)) as advance,
        ):
            made = Prefetcher(make, workers, in_flight, len(parts))
            for part, (result, errors) in zip(parts, made, strict=True):
                self.errors += errors
                if result is not None:
                    yield result
                advance(len(part))
