"""Saves samples as pictures, for `display=True`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

FOLDER = Path("OUTPUT_IMAGES_PYTHON", "PYTORCH")


def save(images: NDArray[Any], is_planar: bool, boxes: Sequence[NDArray[Any]] | None) -> None:
    """Saves each image in the working directory, and with its boxes in FOLDER."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for row, image in enumerate(images):
        pixels = _visible(image.transpose(1, 2, 0) if is_planar else image)
        picture = Image.fromarray(pixels.repeat(3 // pixels.shape[2], axis=2))
        picture.save(f"{row}_train.png")
        for box in [] if boxes is None else boxes[row].tolist():
            ImageDraw.Draw(picture).rectangle(box, outline=(255, 0, 0), width=2)
        picture.save(FOLDER / f"{row}_train.png")


def _visible(image: NDArray[Any]) -> NDArray[np.uint8]:
    if image.dtype == np.uint8:
        return image
    values = image.astype(np.float32)
    low, high = values.min(), values.max()
    if low < 0:  # normalised
        values = (values - low) / max(high - low, 1e-12) * 255
    elif high <= 1:
        values = values * 255
    return np.rint(values).clip(0, 255).astype(np.uint8)
