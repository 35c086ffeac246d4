"""Draws one sample with its annotations."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Steps of the golden angle keep neighbouring labels far apart in hue.
_HUE_STEP = 137.5
_MASK_OPACITY = 110
# In a segmentation, the usual values for background and for "ignore".
_UNPAINTED = (0, 255)
_TAG_HEIGHT = 14


@dataclass(frozen=True)
class Tile:
    """Positions are in pixels of `picture`. `names` has an entry for each of `labels`."""

    picture: Image.Image
    caption: str
    note: str
    names: Sequence[str] = ()
    boxes: NDArray[Any] | None = None
    labels: NDArray[Any] | None = None
    masks: NDArray[Any] | None = None
    keypoints: NDArray[Any] | None = None
    segmentation: NDArray[Any] | None = None

    def drawn(self, side: int) -> Image.Image:
        """With its longer side of that length. Enlarged pixels stay square, to show them as is."""
        scale = side / max(self.picture.size)
        size = max(round(self.picture.width * scale), 1), max(round(self.picture.height * scale), 1)
        kernel = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.LANCZOS
        image = self.picture.convert("RGB").resize(size, kernel)
        if self.segmentation is not None:
            for value in np.setdiff1d(self.segmentation, _UNPAINTED).tolist():
                _tint(image, self.segmentation == value, _colour(value))
        for number, mask in enumerate(() if self.masks is None else self.masks):
            _tint(image, mask != 0, self._colour_of(number))
        draw = ImageDraw.Draw(image)
        if self.boxes is not None:
            self._draw_boxes(draw, np.clip(self.boxes.reshape(-1, 4) * scale, 0, size * 2), size[0])
        for number, points in enumerate(() if self.keypoints is None else self.keypoints):
            for x, y in (points[(points[:, 2:] > 0).all(axis=1), :2] * scale).tolist():
                draw.ellipse((x - 3, y - 3, x + 3, y + 3), self._colour_of(number), "black")
        return image

    def _draw_boxes(self, draw: ImageDraw.ImageDraw, boxes: NDArray[Any], width: int) -> None:
        """Where names would overlap, only the larger box gets one."""
        areas = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
        numbers = [number for number in (-areas).argsort().tolist() if areas[number] > 0]
        for number in numbers:
            left, top, right, bottom = boxes[number].tolist()
            corners = left, top, max(right - 1, left), max(bottom - 1, top)
            draw.rectangle(corners, None, self._colour_of(number), 2)
        tags: list[tuple[float, float, float, float]] = []
        for number in numbers if self.names else ():
            text = fitted(self.names[number], font(11), width - 4)
            length = font(11).getlength(text) + 4
            left, top = (
                min(boxes[number, 0], width - length),
                max(boxes[number, 1] - _TAG_HEIGHT, 0),
            )
            right, bottom = left + length, top + _TAG_HEIGHT
            if all(right <= t[0] or bottom <= t[1] or left >= t[2] or top >= t[3] for t in tags):
                tags.append((left, top, right, bottom))
                draw.rectangle(tags[-1], self._colour_of(number))
                draw.text((left + 2, top), text, "black", font(11))

    def _colour_of(self, number: int) -> tuple[int, ...]:
        return _colour(
            number
            if self.labels is None or number >= len(self.labels)
            else self.labels[number].item()
        )


def painted(mask: NDArray[Any]) -> Image.Image:
    """With the colour of each class, and black for the background and for what is ignored."""
    values, places = np.unique(mask, return_inverse=True)
    colours = [(0, 0, 0) if value in _UNPAINTED else _colour(value) for value in values.tolist()]
    return Image.fromarray(np.array(colours, np.uint8)[places.reshape(mask.shape)])


@functools.cache
def font(size: int) -> Font:
    try:
        # Pillow's own font has few letters beyond English.
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except (OSError, ImportError):
        return ImageFont.load_default(size)


def fitted(text: str, face: Font, width: float) -> str:
    """One line, cut short where it would be wider."""
    text = "".join(c if c.isprintable() else " " for c in text[: int(width)])
    if face.getlength(text) <= width:
        return text
    while text and face.getlength(f"{text}...") > width:
        text = text[:-1]
    return f"{text}..."


def _colour(label: float) -> tuple[int, ...]:
    return ImageColor.getrgb(f"hsl({np.nan_to_num(label) * _HUE_STEP % 360:.0f}, 100%, 62%)")


def _tint(image: Image.Image, mask: NDArray[np.bool_], colour: tuple[int, ...]) -> None:
    opacity = Image.fromarray(mask * np.uint8(_MASK_OPACITY))
    image.paste(colour, mask=opacity.resize(image.size, Image.Resampling.NEAREST))
