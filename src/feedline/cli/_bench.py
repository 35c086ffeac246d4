"""`feedline bench`."""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
import typer

from feedline import Loader, Subset
from feedline._interface.support import usable_cores
from feedline.cli import _recipes, _terminal, _torch_loader
from feedline.cli._data import Data, Options, Paths
from feedline.cli._failures import warn_of_skipped
from feedline.cli._terminal import Json, bar, counted, heading, say, table

_STAGES = ("reading", "decoding", "transforming")
_USUAL_IMAGES, _USUAL_ROWS = 4096, 1 << 20
# Each of torch's workers makes whole batches, so short epochs would leave many of them idle.
_BATCHES_PER_THREAD = 16


def bench(
    paths: Paths,
    option: Options = None,
    transforms: _recipes.Transforms = None,
    batch_size: Annotated[int, typer.Option(min=1, help="Rows in a batch.")] = 64,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Also torch's workers. By default all cores.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help="Samples in an epoch; 0 for all. By default a few thousand."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="Repeat epochs for this long.")] = 3.0,
    torch: Annotated[bool, typer.Option(help="Compare with torch's DataLoader.")] = True,
    as_json: Json = False,
) -> None:
    """Measure the speed on your data and the time of each stage, beside torch's DataLoader."""
    data = Data.open(paths, option)
    if transforms is None:
        transforms = _recipes.usual_for(data.source)
    steps, threads = _recipes.read(transforms), threads or usable_cores()
    if limit is None:
        usual = _USUAL_IMAGES if data.has_images else _USUAL_ROWS
        limit = max(usual, _BATCHES_PER_THREAD * threads * batch_size)
    indices = np.sort(data.some(limit))
    source = data.opened if len(indices) == len(data.opened) else Subset(data.opened, indices)

    # With a cache of its own, the first epoch has no seek marks, whatever has run before.
    with (
        tempfile.TemporaryDirectory(prefix="feedline-bench-") as cache,
        Loader(
            source,
            steps,
            batch_size=batch_size,
            shuffle=True,
            world_size=1,
            threads=threads,
            on_error="skip",
            max_skipped=1,
            cache_dir=cache,
        ) as loader,
    ):
        result = _measure(loader, len(indices), seconds)
        warn_of_skipped(loader.errors)
        good = np.delete(indices, [e.index for e in loader.errors if e.index is not None])

    compared: dict[str, Any] = {"samples_per_second": None, "why_not": "--no-torch was given"}
    if torch:
        try:
            with _torch_loader.built(data, good, transforms, batch_size, threads) as epoch:
                _repeat("Starting torch", epoch, len(good), 0)
                speed, _ = _repeat("Timing torch", epoch, len(good), seconds)
            compared = {"samples_per_second": speed, "why_not": None}
        except _torch_loader.NotComparable as reason:
            compared["why_not"] = str(reason)

    settings = {"samples": len(indices), "batch_size": batch_size, "threads": threads}
    result = {**settings, "transforms": transforms, **result, "torch": compared}
    if as_json:
        _terminal.emit(result)
    else:
        _show(result)


def _measure(loader: Loader, size: int, seconds: float) -> dict[str, Any]:
    def epoch() -> Iterable[int]:
        return (len(batch.indices) - batch.pad for batch in loader)

    first, _ = _repeat("First epoch", epoch, size, 0)
    before = vars(loader.stats())
    later, count = _repeat("Later epochs", epoch, size, seconds)
    after = vars(loader.stats())
    return {
        "first_epoch_samples_per_second": first,
        "samples_per_second": later,
        "seconds_per_sample": {name: (after[name] - before[name]) / count for name in _STAGES},
    }


def _repeat(
    title: str, epoch: Callable[[], Iterable[int]], size: int, seconds: float
) -> tuple[float, int]:
    """Runs whole epochs, at least one. Returns the samples a second, and their number."""
    count, shown = 0, 0.0
    with _terminal.progress(title, 1) as advance:
        start = time.perf_counter()
        for number in itertools.count():
            if number and time.perf_counter() - start >= seconds:
                break
            for rows in epoch():
                count += rows
                done = min(count / size, (time.perf_counter() - start) / seconds if seconds else 1)
                if done > shown + 0.01:
                    advance(done - shown)
                    shown = done
        return count / (time.perf_counter() - start), count


def _show(result: dict[str, Any]) -> None:
    say(
        f"{counted(result['samples'], 'sample')} in batches of {result['batch_size']}, "
        f"on {counted(result['threads'], 'thread')}"
    )
    say(f"Transforms: {result['transforms'] or 'none'}", "dim")
    speeds = {
        "feedline, first epoch": result["first_epoch_samples_per_second"],
        "feedline, later epochs": result["samples_per_second"],
    }
    if not (reason := result["torch"]["why_not"]):
        speeds["torch DataLoader"] = result["torch"]["samples_per_second"]
    heading("Samples a second")
    best = max(speeds.values())
    table([(name, f"{speed:,.0f}", bar(speed / best)) for name, speed in speeds.items()], "lrl")
    if reason:
        say(f"Not compared with torch's DataLoader: {reason}", "dim")
    stages = {name: time for name, time in result["seconds_per_sample"].items() if time}
    if stages:
        heading("Microseconds a sample in later epochs, summed over threads")
        total = sum(stages.values())
        table([(name, f"{t * 1e6:,.1f}", bar(t / total)) for name, t in stages.items()], "lrl")
