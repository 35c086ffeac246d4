"""A batch as one picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from feedline import _checks
from feedline._data.batch import Batch
from feedline._plan.ops import MAX_CHANNELS
from feedline._preview.samples import tiles_of
from feedline._preview.tile import Tile, fitted, font
from feedline.transforms._recipe import Phase

SIDE = 224
SIDE_WITH_BOXES = 336
GAP = 8
_CAPTION_HEIGHT = 38
# Wider than high, like a screen.
_ASPECT = 1.5
_PAPER, _INK, _FAINT_INK = "#ffffff", "#1a1a1a", "#6e6e6e"


def contact_sheet(
    batch: Batch, source: object, phase: Phase, layout: str, count: int, columns: int | None
) -> Image.Image:
    """`phase` has the transforms that made the batch. The tiles of a sample stand side by side."""
    if "image" in batch and "original_size" not in batch:  # arrays that went through no transform
        layout = "NHWC" if np.shape(batch.image)[-1] <= MAX_CHANNELS else "NCHW"
    samples = list(tiles_of(batch, _checks.integer("count", count, 1), source, phase, layout))
    if not samples:
        raise ValueError("there is nothing to preview: the next batch holds only padding")
    tiles, views = [tile for own in samples for tile in own], len(samples[0])
    if columns is None:
        columns = _usual_columns(len(tiles) // views, views)
    return _laid_out(tiles, min(_checks.integer("columns", columns, 1) * views, len(tiles)))


def _laid_out(tiles: Sequence[Tile], columns: int) -> Image.Image:
    side = SIDE if tiles[0].boxes is None else SIDE_WITH_BOXES
    images = [tile.drawn(side) for tile in tiles]
    height = max(image.height for image in images)
    across, down = side + GAP, height + _CAPTION_HEIGHT + GAP
    size = columns * across + GAP, math.ceil(len(tiles) / columns) * down + GAP
    sheet = Image.new("RGB", size, _PAPER)
    draw = ImageDraw.Draw(sheet)
    for number, (tile, image) in enumerate(zip(tiles, images, strict=True)):
        left, top = GAP + number % columns * across, GAP + number // columns * down
        # Each image stands on its caption, whatever its shape.
        sheet.paste(image, (left, top + height - image.height))
        draw.text((left, top + height + 3), fitted(tile.caption, font(14), side), _INK, font(14))
        draw.text(
            (left, top + height + 21), fitted(tile.note, font(11), side), _FAINT_INK, font(11)
        )
    return sheet


def _usual_columns(samples: int, views: int) -> int:
    """A full last row is worth a slightly wider sheet."""
    least = math.ceil(math.sqrt(samples * _ASPECT / views))
    return next((count for count in (least, least + 1) if samples % count == 0), least)
