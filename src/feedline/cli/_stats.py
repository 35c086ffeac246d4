"""`feedline stats`."""

import functools
from typing import Annotated, Any

import numpy as np
import typer

from feedline._interface.engine import Recipe
from feedline._interface.formats import SparseRows
from feedline.cli import _recipes, _terminal
from feedline.cli._data import Data, Options, Paths
from feedline.cli._failures import warn_of_skipped
from feedline.cli._moments import Moments
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, heading, say, table
from feedline.transforms import Normalize

_CHANNELS = {1: "grey", 2: "grey alpha", 3: "red green blue", 4: "red green blue alpha"}
_MOST_COLUMNS_SHOWN = 50


def stats(
    paths: Paths,
    option: Options = None,
    transforms: _recipes.Transforms = None,
    limit: Annotated[int, typer.Option(min=0, help="Use this many random samples; 0 for all.")] = 0,
    as_json: Json = False,
) -> None:
    """Work out the mean and deviation of each channel, or of each column of a table."""
    steps = _recipes.read(transforms or "")
    data = Data.open(paths, option)
    if steps:
        data.require_images("--transforms")
    normalised = any(isinstance(s, Normalize) for s in Recipe(steps).phase_of(0).trunk.leaves())
    if normalised:
        _terminal.warn("these figures are after Normalize; leave it out to find its arguments")
    measure = functools.partial(_of_images, steps) if data.has_images else _of_table
    indices, sweep = data.some(limit), Sweep(data.source, "Measuring")
    total = None
    for moments in sweep.map(measure, indices):
        total = moments if total is None else total.merged(moments)
    if total is None:
        raise sweep.errors[0]
    warn_of_skipped(sweep.errors)

    mean, std = total.mean_and_deviation()
    count, names = len(indices) - len(sweep.errors), _names(data, len(mean))
    if as_json:
        _terminal.emit({"samples": count, "names": names, "mean": mean, "std": std})
        return
    say(f"Of all pixels of {counted(count, 'image')}" if data.has_images else f"Of {count:,} rows")
    shown = range(min(len(names), _MOST_COLUMNS_SHOWN))
    digits = ".4f" if data.has_images else ".6g"
    rows = [(names[i], format(mean[i], digits), format(std[i], digits)) for i in shown]
    table(rows, "lrr", ("", "mean", "std"))
    if len(names) > len(shown):
        say(f"and {len(names) - len(shown):,} more columns (--json lists all)")
    if data.has_images and not normalised and std.round(4).all():
        heading("To normalise")
        say(f"T.Normalize(mean={mean.round(4).tolist()}, std={std.round(4).tolist()})")


def _of_images(steps: list[Any], part: Part) -> Moments:
    images = part.rendered(steps)["image"]
    if isinstance(images, tuple):
        raise ValueError("stats needs one image for each sample, so it cannot take Views")
    return functools.reduce(Moments.merged, map(Moments.of_image, images))


def _of_table(part: Part) -> Moments:
    name = part.source.schema.unpacked[0]
    rows = part.stored[name]
    rows = part.source.schema[name]._prepared(name, rows)
    if isinstance(rows, SparseRows):
        return Moments.of_sparse_rows(rows)
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"stats needs images or rows of numbers, and the field {name!r} is neither"
        )
    return Moments.of_rows(rows)


def _names(data: Data, count: int) -> list[Any]:
    if data.has_images:
        return _CHANNELS[count].split()
    return list(getattr(data.opened, "columns", None) or range(count))
