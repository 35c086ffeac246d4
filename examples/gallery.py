"""Draws a scene, and what each kind of transform makes of it.

usage: python examples/gallery.py docs/gallery.png
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import feedline as fl
from feedline import transforms as T

WIDTH, HEIGHT = 320, 240
CELL, CAPTION, GAP, COLUMNS = (160, 120), 20, 8, 6

HOUSE = [(40, 200), (40, 125), (28, 125), (90, 70), (152, 125), (140, 125), (140, 200)]
TREE = [(238, 210), (238, 180), (205, 180), (245, 85), (285, 180), (252, 180), (252, 210)]
# Left and right are the viewer's.
KEYPOINTS = {"left_eave": (28, 125), "ridge": (90, 70), "right_eave": (152, 125)}
KEYPOINT_COLORS = ["blue", "white", "red"]

COLORS = [
    T.ColorJitter(0.5, 0.5, 0.8, 0.3),
    T.RandomPhotometricDistort(p=1),
    T.Lighting(1.0),
    T.Grayscale(3),
    T.GaussianBlur(23, 4),
    T.RandomAdjustSharpness(8, p=1),
    T.RandomSolarize(128, p=1),
    T.RandomPosterize(2, p=1),
    T.RandomInvert(p=1),
    T.RandomAutocontrast(p=1),
    T.RandomEqualize(p=1),
    T.RandomErasing(p=1, value="random"),
    T.RandAugment(3, 20),
    T.TrivialAugmentWide(),
    T.AutoAugment(),
    T.MixUp(alpha=20, num_classes=2),
    T.CutMix(alpha=20, num_classes=2),
]
GEOMETRY = [
    T.RandomHorizontalFlip(p=1),
    T.RandomResizedCrop((HEIGHT, WIDTH), scale=(0.3, 0.5)),
    T.RandomCrop((HEIGHT, WIDTH), padding=60),
    T.Pad(40, padding_mode="edge"),
    T.Letterbox(HEIGHT),
    T.RandomRotation((25, 25), "bilinear", expand=True),
    T.RandomAffine(15, (0.1, 0.1), (0.7, 0.9), 25, "bilinear"),
    T.RandomPerspective(0.6, p=1),
    T.RandomZoomOut(114, (1.5, 2), p=1),
    T.RandomIoUCrop(sampler_options=[0.3]),
    T.RandomSizeCrop(150, 220),
]


def scene(night: bool) -> Image.Image:
    top, bottom = ((25, 30, 70), (110, 70, 120)) if night else ((70, 120, 200), (205, 215, 220))
    sky = np.linspace(top, bottom, HEIGHT)[:, None].repeat(WIDTH, axis=1)
    image = Image.fromarray(sky.astype(np.uint8))
    draw = ImageDraw.Draw(image)
    draw.ellipse((170, 22, 215, 67), (215, 215, 220) if night else (225, 200, 70))
    draw.ellipse((-120, 160, 420, 360), (40, 60, 50) if night else (110, 160, 80))
    draw.polygon(HOUSE, (215, 195, 160))
    draw.polygon(HOUSE[2:5], (170, 60, 45))
    draw.rectangle((55, 150, 80, 200), (90, 60, 40))
    draw.rectangle((98, 142, 126, 170), (120, 180, 215), (60, 50, 40), 2)
    draw.polygon(TREE, (90, 60, 40))
    draw.polygon(TREE[2:5], (35, 100, 60))
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if night else image


def write_data(folder: Path) -> tuple[fl.ImageFolder, fl.Coco]:
    for name in ("day", "night"):
        (folder / name).mkdir()
        scene(name == "night").save(folder / name / "scene.png")
    objects = []
    for outline in map(np.array, (HOUSE, TREE)):
        box = [*outline.min(axis=0).tolist(), *np.ptp(outline, axis=0).tolist()]
        polygons = [outline.ravel().tolist()]
        objects.append({"image_id": 0, "category_id": 1, "bbox": box, "segmentation": polygons})
    objects[0]["keypoints"] = [value for point in KEYPOINTS.values() for value in (*point, 2)]
    document = {
        "images": [{"id": 0, "file_name": "day/scene.png", "height": HEIGHT, "width": WIDTH}],
        "annotations": objects,
        "categories": [{"id": 1, "name": "thing", "keypoints": list(KEYPOINTS)}],
    }
    (folder / "coco.json").write_text(json.dumps(document))
    return fl.ImageFolder(folder), fl.Coco(folder, folder / "coco.json", masks=True, keypoints=True)


def tile(source: fl.ImageFolder | fl.Coco, steps: list[T.Transform]) -> Image.Image:
    if isinstance(source, fl.Coco):
        steps = [*steps, T.SanitizeBoundingBoxes()]
    steps = [*steps, T.Letterbox(CELL[::-1], fill=255)]
    batch = fl.Loader(source, steps, batch_size=2, seed=3, layout="NHWC", cache_dir=False).peek()
    pixels = batch.image[0]
    if not isinstance(source, fl.Coco):
        return Image.fromarray(pixels)
    masked = batch.masks[0].any(axis=0)
    pixels[masked] = pixels[masked] // 2 + np.uint8([127, 0, 127])
    draw = ImageDraw.Draw(image := Image.fromarray(pixels))
    for box, points in zip(batch.boxes[0], batch.keypoints[0], strict=True):
        draw.rectangle(box.tolist(), outline="yellow")
        for (x, y, visible), color in zip(points, KEYPOINT_COLORS, strict=True):
            if visible:
                draw.circle((x, y), 3, color, "black")
    return image


def main(output: str) -> None:
    tiles = []
    with tempfile.TemporaryDirectory() as folder:
        plain, annotated = write_data(Path(folder))
        for source, title, steps in (
            (plain, "Original", COLORS),
            (annotated, "Annotated", GEOMETRY),
        ):
            tiles.append((title, tile(source, [])))
            tiles += [(type(step).__name__, tile(source, [step])) for step in steps]

    across, down = CELL[0] + GAP, CELL[1] + CAPTION + GAP
    rows = -(-len(tiles) // COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * across + GAP, rows * down + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for number, (title, image) in enumerate(tiles):
        x, y = GAP + number % COLUMNS * across, GAP + number // COLUMNS * down
        sheet.paste(image, (x, y))
        draw.text((x + CELL[0] / 2, y + CELL[1] + 4), title, "black", font, anchor="ma")
    sheet.save(output, optimize=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
