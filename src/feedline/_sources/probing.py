"""Reads a source's first samples, to find undeclared fields that a recipe would leave behind."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedline._codecs.options import MAX_PIXELS, Undecodable
from feedline._codecs.planes import open_planes
from feedline._codecs.stored import Pictures, as_file
from feedline._engine.executor import Executor
from feedline._errors import BadSamples, printable
from feedline._fields.objects import Boxes
from feedline._fields.placement import Sample, require_placed
from feedline._fields.schema import Schema
from feedline._fields.values import Undeclared
from feedline._runtime.files import is_remote
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.base import Source
from feedline._sources.stored_values import stored_pictures
from feedline.transforms._recipe import Recipe

_EXAMPLES = 8
_MOST_TRIED = 32
_OWN_NAMES = re.compile(r"(?i)((im(age|g)?|file)_?)?(path|file|(file_?)?name|id|url)")


def require_all_placed(source: Source, recipe: Recipe, first: int = 0) -> None:
    """Raises DataError if the recipe would leave an undeclared mask or box behind.

    The error has the line that declares them. `first` is the index of the first sample.
    """
    schema = source.schema
    is_open = schema.pictures and any(isinstance(kind, Undeclared) for kind in schema.values())
    if is_open and (recipe.moves_pixels or recipe.removes_objects):
        examples = list(itertools.islice(_examples(source, recipe, first), _EXAMPLES))
        measure = _shape_of_file if recipe.moves_pixels else None
        require_placed(schema, examples, source._origins(), measure, recipe.removes_objects)


def _examples(
    source: Source, recipe: Recipe, first: int
) -> Iterator[tuple[Sample, tuple[int, int], int | None]]:
    """Yields good samples' undeclared fields, with the picture's size and its number of boxes."""
    schema, workers = source.schema, Workers()
    image = schema.pictures[0]
    known = {name: kind for name, kind in schema.items() if name == image or type(kind) is Boxes}
    executor = Executor(Schema(known), recipe)
    for index in range(first, first + min(len(source), _MOST_TRIED)):
        try:
            columns = source.read(np.array([index]), workers)
            plan = executor.open(columns, 1, workers)
        except BadSamples:
            continue
        sample = {n: columns[n][0] for n, kind in schema.items() if isinstance(kind, Undeclared)}
        sample = {n: v for n, v in sample.items() if not _is_own_name(n, v, columns[image])}
        size = int(plan.heights[0]), int(plan.widths[0])
        yield sample, size, len(plan.objects.owners) if plan.objects else None


def _is_own_name(field: str, value: Any, image: Any) -> bool:
    """Whether it is the file name of the sample's own picture, which many data sets pass along."""
    if not isinstance(value, str | os.PathLike):
        return False
    ranges = getattr(image, "ranges", image)
    if own := isinstance(ranges, Ranges) and ranges.place(0):
        return own == printable(str(as_file(value)))
    return _OWN_NAMES.fullmatch(field) is not None


def _shape_of_file(value: Any) -> tuple[int, ...] | None:
    """The shape of the picture that a value names or encodes, or None if it is no picture."""
    with contextlib.suppress(BadSamples, Undecodable, ValueError, ImportError):
        # Nobody has asked for a URL among the data to be fetched.
        if (file := as_file(value)) is not None and not (isinstance(file, str) and is_remote(file)):
            (data,) = stored_pictures(Pictures.of([file]), Workers())
            return open_planes(bytes(data), MAX_PIXELS).shape
    return None
