"""Saves some of the photo suite's files in other formats and sizes."""

import functools
import itertools
from pathlib import Path

from PIL import Image

from suites.photos.data import make_data as make_photos

# How many files, their extension, and how Pillow saves them.
FILES = {
    "progressive": (200, "jpg", {"quality": 90, "progressive": True}),
    "png": (200, "png", {}),
    "png2k": (32, "png", {"compress_level": 3}),
    "png32": (8000, "png", {}),
    "webp": (200, "webp", {"quality": 85}),
    "phone": (32, "jpg", {"quality": 92}),
}
# Columns and rows of photos, and the size of each.
COLLAGES = {"png2k": (4, 3, (510, 452)), "phone": (4, 4, (1000, 750))}
THUMBNAIL_SOURCES = 50


def make_data(parent: Path, photos: Path | None, workloads: list[str]) -> Path:
    source = make_photos(parent, photos)
    paths = sorted(source.glob("photos/*/*.jpg"), key=lambda path: path.name)
    for workload in workloads:
        count, extension, options = FILES[workload]
        folder = source / "formats" / workload / "all"
        if not (complete := folder.parent.with_suffix(".complete")).exists():
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(count):
                image = picture(workload, paths, number)
                image.save(folder / f"{number:04}.{extension}", icc_profile=None, **options)
            complete.touch()
    return source / "formats"


def picture(workload: str, paths: list[Path], number: int) -> Image.Image:
    if workload == "png32":
        lap, which = divmod(number, THUMBNAIL_SOURCES)
        return photo(paths[which]).resize((32, 32), box=(*divmod(lap, 13), 60, 60))
    if workload not in COLLAGES:
        return photo(paths[number])
    columns, rows, (width, height) = COLLAGES[workload]
    collage = Image.new("RGB", (columns * width, rows * height))
    for tile, (y, x) in enumerate(itertools.product(range(rows), range(columns)), 7 * number):
        collage.paste(photo(paths[tile]).resize((width, height)), (x * width, y * height))
    return collage


@functools.lru_cache(THUMBNAIL_SOURCES)
def photo(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")
