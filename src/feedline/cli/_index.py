"""`feedline index`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from feedline._interface.formats import Shards
from feedline.cli import _terminal
from feedline.cli._data import Data, Options, Paths
from feedline.cli._terminal import Json, counted, say


def index(
    paths: Paths,
    option: Options = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default feedline.index, beside the shards."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write an index, with which tar or TFRecord shards open without being read.

    Copy it with the shards, or pass it to the source as index=.
    """
    source = Data.open(paths, option).opened
    if not isinstance(source, Shards):
        raise ValueError(f"index is for tar and TFRecord shards, and this is {source!r}")
    with _terminal.progress("Indexing", None):
        written, shards, samples = source._write_index(output)
    size = written.stat().st_size
    if as_json:
        _terminal.emit(
            {"output": str(written), "samples": samples, "shards": shards, "bytes": size}
        )
    else:
        indexed = f"{counted(samples, 'sample')} in {counted(shards, 'shard')}"
        say(f"Indexed {indexed}: {decimal(size)} in {written}")
