"""Draws a small labelled data set, loads it with the training recipe and saves one batch.

usage: demo.py FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import feedline as fl
from feedline import transforms as T

CORNERS = {"triangle": 3, "square": 4, "hexagon": 6, "disc": 64}
IMAGES_PER_CLASS = 64


def draw_shape(corners: int, rng: np.random.Generator) -> Image.Image:
    width, height = rng.integers(350, 550), rng.integers(300, 450)
    colours = Image.fromarray(rng.integers(130, 256, (3, 4, 3), np.uint8))
    image = colours.resize((width, height), Image.Resampling.BICUBIC)
    circle = (width * rng.uniform(0.4, 0.6), height * rng.uniform(0.4, 0.6), height * 0.3)
    fill = tuple(rng.integers(0, 150, 3).tolist())
    ImageDraw.Draw(image).regular_polygon(circle, corners, rng.uniform(0, 360), fill)
    # Grain gives the files about the size of photos, and so about their cost to decode.
    grain = rng.normal(0, 7, (height, width, 1))
    pixels = np.asarray(image.filter(ImageFilter.SMOOTH)) + grain
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def draw_data_set(root: Path) -> None:
    rng = np.random.default_rng(0)
    for name, corners in CORNERS.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for number in range(IMAGES_PER_CLASS):
            draw_shape(corners, rng).save(root / name / f"{number:03}.jpg", quality=92)


def contact_sheet(batch: fl.Batch, classes: list[str], columns: int = 8) -> Image.Image:
    pixels = (batch.image.transpose(0, 2, 3, 1) * T.IMAGENET_STD + T.IMAGENET_MEAN) * 255
    cell = pixels.shape[1] + 4
    sheet = Image.new("RGB", (columns * cell, -(-len(pixels) // columns) * cell), "white")
    for row, (image, label) in enumerate(zip(pixels, batch.label, strict=True)):
        tile = Image.fromarray(image.round().astype(np.uint8))
        ImageDraw.Draw(tile).text(
            (6, 4), classes[label], "white", font_size=18, stroke_width=2, stroke_fill="black"
        )
        sheet.paste(tile, (row % columns * cell + 2, row // columns * cell + 2))
    return sheet


def main(folder: Path) -> None:
    draw_data_set(folder / "shapes")
    source = fl.ImageFolder(folder / "shapes")
    print(f"Drew {len(source)} JPEG files in {folder / 'shapes'}")

    recipe = [
        T.RandomResizedCrop(224),
        T.RandomHorizontalFlip(),
        T.Normalize(T.IMAGENET_MEAN, T.IMAGENET_STD),
    ]
    loader = fl.Loader(source, recipe, batch_size=32, shuffle=True)
    for epoch in range(3):
        start = time.perf_counter()
        count = sum(len(images) for images, _ in loader)
        print(f"Epoch {epoch}: {count / (time.perf_counter() - start):,.0f} images a second")

    contact_sheet(loader.peek(), source.classes).save(folder / "batch.png")
    print(f"Saved one batch as {folder / 'batch.png'}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
