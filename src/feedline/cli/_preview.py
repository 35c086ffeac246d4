"""`feedline preview`."""

from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from feedline import Loader, Video
from feedline._interface.engine import Recipe, contact_sheet
from feedline.cli import _recipes, _terminal
from feedline.cli._data import Data, Options, Paths, Seed
from feedline.cli._failures import warn_of_skipped
from feedline.cli._terminal import Json, counted, say
from feedline.transforms import Clip, Decode, SpreadFrames


def preview(
    paths: Paths,
    option: Options = None,
    transforms: _recipes.Transforms = None,
    output: Annotated[Path, typer.Option(help="The picture to write.")] = Path("preview.png"),
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=1024, help="Samples.")] = 24,
    columns: Annotated[int | None, typer.Option(min=1, help="Samples in a row.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Save a contact sheet of augmented samples, with their labels, boxes and masks.

    By default it shows a usual training recipe. For the images as they are: -t none
    """
    if Image.registered_extensions().get(output.suffix.lower()) not in Image.SAVE:
        raise typer.BadParameter("name a picture, such as sheet.png", param_hint="--output")
    data = Data.open(paths, option)
    if not data.medium:
        data.require_images("preview")
    data.require_outside(output, "--output")
    if transforms is None:
        transforms = _recipes.usual_for(data.source)
    steps = _recipes.read(transforms)
    is_video = isinstance(data.source.schema.get(data.medium or ""), Video)
    if is_video and not any(isinstance(step, Clip | SpreadFrames) for step in steps):
        steps.insert(0, SpreadFrames(2))  # a sheet shows two frames of a clip
    source = data.source if data.medium else data.opened
    with Loader(
        source,
        steps if steps or data.medium else [Decode()],  # which makes images of arrays too
        batch_size=count,
        shuffle=True,
        seed=seed,
        world_size=1,
        ragged=True,
        on_error="skip",
        max_skipped=1,
    ) as loader:
        batch = next(iter(loader))
        warn_of_skipped(loader.errors)
    sheet = contact_sheet(batch, source, Recipe(steps).phase_of(0), "NCHW", count, columns)
    sheet.save(output)
    indices = batch.indices[: len(batch.indices) - batch.pad]
    if as_json:
        _terminal.emit({"output": str(output), "transforms": transforms, "indices": indices})
    else:
        say(f"Saved {counted(len(indices), 'sample')} as {output}")
        say(f"Transforms: {transforms or 'none'}", "dim")
