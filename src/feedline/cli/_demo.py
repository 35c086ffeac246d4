"""`feedline demo`."""

import shlex
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageFilter

from feedline import ImageFolder, Loader
from feedline.cli import _recipes, _terminal
from feedline.cli._terminal import Json, heading, say

_CORNERS = {"triangle": 3, "square": 4, "hexagon": 6, "disc": 64}
_IMAGES_PER_CLASS = 64
_EPOCHS = 3


def demo(
    folder: Annotated[Path, typer.Argument(help="A new folder to write to.")] = Path(
        "feedline-demo"
    ),
    as_json: Json = False,
) -> None:
    """Draw a small data set, load it with the training recipe, and save a batch as a picture."""
    shapes, picture = folder / "shapes", folder / "batch.png"
    # Among the user's own images, the shapes would become a class.
    if folder.is_dir() and set(folder.iterdir()) - {shapes, picture}:
        raise FileExistsError(
            f"{folder} holds other files, and the demo draws its own data; name a new folder, or "
            f"try: feedline preview {shlex.quote(str(folder))}"
        )
    _draw_data_set(shapes)
    source = ImageFolder(shapes)
    speeds, steps = [], _recipes.read(_recipes.NAMED["train"])
    with Loader(source, steps, batch_size=32, shuffle=True, world_size=1) as loader:
        for _ in range(_EPOCHS):
            start = time.perf_counter()
            count = sum(len(images) for images, _ in loader)
            speeds.append(count / (time.perf_counter() - start))
        loader.preview().save(picture)

    if as_json:
        places = {"folder": str(shapes), "preview": str(picture)}
        _terminal.emit({**places, "samples": len(source), "samples_per_second": speeds})
        return
    say(f"Drew {len(source)} JPEG files in {shapes}")
    for epoch, speed in enumerate(speeds):
        say(f"Epoch {epoch}: {speed:,.0f} images a second")
    say(f"Saved one batch as {picture}")
    heading("Next, on this folder or your own")
    for command in ("info", "check", "bench"):
        say(f"feedline {command} {shlex.quote(str(shapes))}")


def _draw_data_set(root: Path) -> None:
    rng = np.random.default_rng(0)
    with _terminal.progress("Drawing", len(_CORNERS) * _IMAGES_PER_CLASS) as advance:
        for name, corners in _CORNERS.items():
            (root / name).mkdir(parents=True, exist_ok=True)
            for number in range(_IMAGES_PER_CLASS):
                _draw_shape(corners, rng).save(root / name / f"{number:03}.jpg", quality=92)
                advance(1)


def _draw_shape(corners: int, rng: np.random.Generator) -> Image.Image:
    width, height = rng.integers([350, 300], [550, 450]).tolist()
    colours = Image.fromarray(rng.integers(130, 256, (3, 4, 3), np.uint8))
    image = colours.resize((width, height), Image.Resampling.BICUBIC)
    circle = (width * rng.uniform(0.4, 0.6), height * rng.uniform(0.4, 0.6), height * 0.3)
    fill = tuple(rng.integers(0, 150, 3).tolist())
    ImageDraw.Draw(image).regular_polygon(circle, corners, rng.uniform(0, 360), fill)
    # Grain gives the files about the size of photos, and so about their cost to decode.
    grain = rng.integers(-12, 13, (height, width, 1), np.int16)
    pixels = np.asarray(image.filter(ImageFilter.SMOOTH)) + grain
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
