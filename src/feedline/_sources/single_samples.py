"""Looks at a source's samples without a loader."""

from typing import TYPE_CHECKING, Any

import numpy as np

from feedline._arrays import pairs
from feedline._codecs.images import jpeg_sizes
from feedline._engine.batches import BatchContext, BatchRows, Readable
from feedline._engine.executor import Executor
from feedline._engine.output import OutputFormat
from feedline._engine.skipping import first_error
from feedline._errors import BadSamples
from feedline._fields.image import Image
from feedline._fields.schema import Schema
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.indexing import all_cores
from feedline._types import Ints

if TYPE_CHECKING:
    from feedline._sources.base import Source

_SIZES_AT_ONCE = 64
_USUAL_HEADER_BYTES = 16 << 10


def sample_of(source: "Source", index: int) -> tuple[Any, ...]:
    """One decoded sample, as the tuple that `source[index]` gives."""
    schema, workers = source.schema, Workers()
    rows = BatchRows(np.zeros(1, np.int64), np.array([index], np.int64))
    try:
        stored = source.read(rows.indices, workers)
        if schema._media:
            executor = Executor(schema, output=OutputFormat(channels_last=True, ragged=True))
            columns = executor.run(stored, BatchContext(rows, 0, 0, workers, source.locate))
        else:  # in the source's own forms, which no framework has to be able to hold
            columns = {name: schema[name]._prepared(name, stored[name]) for name in schema.unpacked}
    except BadSamples as bad:
        raise first_error(source, rows, bad) from bad.__cause__
    values = (columns[name][0] for name in schema.unpacked)
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)


def sizes_of(source: "Source") -> Ints:
    """The (height, width) of each sample's first picture."""
    if not source.schema.pictures:
        raise TypeError("this source has no images")
    name = source.schema.pictures[0]
    executor = Executor(Schema({name: source.schema[name]}))
    parts = np.array_split(np.arange(len(source)), len(source) // _SIZES_AT_ONCE + 1)
    with all_cores() as workers:
        return np.concatenate([_sizes(source, executor, part, workers) for part in parts])


def _sizes(source: Readable, executor: Executor, indices: Ints, workers: Workers) -> Ints:
    ((name, kind),), sizes = executor.schema.items(), np.zeros((len(indices), 2), np.int64)
    unknown = np.full(len(indices), True)
    try:
        stored = source.read(indices, workers) if len(indices) else {}
        if isinstance(stored.get(name), Ranges) and isinstance(kind, Image):
            sizes = pairs(*jpeg_sizes(Fetched(stored[name], workers, _USUAL_HEADER_BYTES), True))
            indices = indices[unknown := sizes[:, 0] == 0]
            stored = source.read(indices, workers) if len(indices) else {}
        if len(indices):
            plan = executor.open(stored, len(indices), workers)
            sizes[unknown] = pairs(plan.heights, plan.widths)
    except BadSamples as bad:
        raise first_error(source, BatchRows(indices, indices), bad) from None
    return sizes
