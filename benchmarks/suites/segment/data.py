"""Gives some of the photo suite's files a mask each."""

import shutil
from pathlib import Path

from PIL import Image

from suites.photos.data import make_data as make_photos

PAIRS = 400
CLASSES = 8


def make_data(parent: Path, photos: Path | None) -> Path:
    source = make_photos(parent, photos)
    folder = source / "pairs"
    if not (folder / "complete").exists():
        folder.mkdir(exist_ok=True)
        for path in sorted(source.glob("photos/*/*.jpg"), key=lambda path: path.name)[:PAIRS]:
            shutil.copy(path, folder)
            mask_of(path).save(folder / f"{path.stem}.png")
        (folder / "complete").touch()
    return folder


def mask_of(path: Path) -> Image.Image:
    """Smooth regions of similar brightness, as grey levels."""
    with Image.open(path) as image:
        smooth = image.convert("L").resize((12, 9)).resize(image.size, Image.Resampling.BICUBIC)
    return smooth.point(lambda level: level * CLASSES // 256)
