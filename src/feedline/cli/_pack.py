"""`feedline pack`."""

import contextlib
import enum
import itertools
from collections.abc import Generator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.filesize import decimal

from feedline import DataError, WebDataset
from feedline._interface.support import amended, appearing_whole, plain
from feedline.cli import _shard_writers, _terminal
from feedline.cli._data import Data, Options, Paths, Seed
from feedline.cli._failures import described, warn_of_skipped
from feedline.cli._shard_writers import Record
from feedline.cli._sweep import Part, Sweep
from feedline.cli._terminal import Json, counted, say


class Format(enum.StrEnum):
    WEBDATASET = "webdataset"
    RECORDIO = "recordio"


_WRITERS = {Format.WEBDATASET: _shard_writers.write_tar, Format.RECORDIO: _shard_writers.write_rec}


def pack(
    *,
    # The parser gives a lone path to OUTPUT, and would call a required PATH missing.
    paths: Paths = [],  # noqa: B006
    output: Annotated[
        Path, typer.Argument(metavar="OUTPUT", help="A new or empty folder.", show_default=False)
    ],
    option: Options = None,
    format_: Annotated[Format, typer.Option("--format", help="Of the shards.")] = Format.WEBDATASET,
    shard_size: Annotated[int, typer.Option(min=1, help="Samples in a shard.")] = 10_000,
    shuffle: Annotated[bool, typer.Option(help="Mix the classes within the shards.")] = True,
    seed: Seed = 0,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave out images that do not decode.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Pack labelled images into WebDataset or RecordIO shards.

    Files are not encoded again. The folder appears whole or not at all.
    """
    if not paths:
        raise typer.BadParameter("it is missing; name a folder for the shards", param_hint="OUTPUT")
    _require_room(output)
    data = Data.open(paths, option)
    data.require_images("pack")
    data.require_outside(output, "OUTPUT")
    sweep = Sweep(data.source, "Packing")
    order = data.shuffled(seed) if shuffle else np.arange(len(data.source))

    def records() -> Generator[Record, None, None]:
        for part in itertools.chain(sweep.map(_records, order), [[]]):
            if sweep.errors and not skip_damaged:
                remedy = "nothing was packed. --skip-damaged leaves such images out"
                raise amended(sweep.errors[0], remedy)
            yield from part
        if len(sweep.errors) == len(order):
            raise sweep.errors[0]

    shards = 0
    with appearing_whole(output.resolve()) as folder, contextlib.closing(records()) as stream:
        folder.mkdir(parents=True)
        for first in stream:
            shard = itertools.chain([first], itertools.islice(stream, shard_size - 1))
            _WRITERS[format_](folder / f"shard-{shards:06}", shard)
            shards += 1
        if data.classes:
            lines = "".join(f"{plain(name)}\n" for name in data.classes.values())
            (folder / "classes.txt").write_text(lines, encoding="utf-8")
        if format_ == Format.WEBDATASET:
            with contextlib.suppress(DataError):  # labels that only `fields` can make sense of
                WebDataset(folder, index=False, cache_dir=False)._write_index(None)
        size = sum(file.stat().st_size for file in folder.iterdir())
    warn_of_skipped(sweep.errors)

    count = len(order) - len(sweep.errors)
    if as_json:
        result = {"output": str(output), "format": format_, "samples": count, "shards": shards}
        _terminal.emit({**result, "bytes": size, "skipped": list(map(described, sweep.errors))})
    else:
        packed = f"{counted(count, 'image')} into {counted(shards, 'shard')}"
        say(f"Packed {packed}, {decimal(size)} in all, in {output}")


def _require_room(output: Path) -> None:
    if output.suffix in (".rec", ".tar"):
        raise typer.BadParameter(
            "it is the folder for the shards; choose their format with --format",
            param_hint="OUTPUT",
        )
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise FileExistsError(f"{output} exists and is not an empty folder; choose another name")
    if output.is_mount() or output.resolve() == Path.cwd():
        raise FileExistsError(f"{output} is in use and cannot be replaced; name a folder inside it")


def _records(part: Part) -> list[Record]:
    fields = part.stored
    if others := [name for name in fields if name not in ("image", "label")]:
        raise ValueError(f"pack writes images and labels, and would lose {', '.join(others)}")
    images, _ = part.verified_images()
    labels = fields.get("label", np.zeros(len(images), np.int64))
    return [
        Record(index, _shard_writers.as_file(image), np.asarray(labels[row]))
        for row, (index, image) in enumerate(zip(part.indices.tolist(), images, strict=True))
    ]
