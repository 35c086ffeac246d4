"""Draws the images that the examples train on, so that they need no download."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

SHAPES = ("cross", "disc", "ring", "triangle")


def background(width: int, height: int, rng: np.random.Generator) -> Image.Image:
    """Blotches of light colours."""
    blotches = Image.fromarray(rng.integers(150, 256, (4, 4, 3), np.uint8))
    return blotches.resize((width, height), Image.Resampling.BICUBIC)


def add_shape(
    image: Image.Image, shape: str, left: int, top: int, side: int, rng: np.random.Generator
) -> None:
    """In a dark colour that says nothing of the shape."""
    draw, colour = ImageDraw.Draw(image), tuple(rng.integers(0, 110, 3).tolist())
    right, bottom = left + side - 1, top + side - 1
    x, y = (left + right) / 2, (top + bottom) / 2
    if shape == "cross":
        draw.line((left, y, right, y), colour, side // 4)
        draw.line((x, top, x, bottom), colour, side // 4)
    elif shape == "disc":
        draw.ellipse((left, top, right, bottom), colour)
    elif shape == "ring":
        draw.ellipse((left, top, right, bottom), None, colour, side // 6)
    else:
        draw.polygon([(left, bottom), (x, top), (right, bottom)], colour)


def portrait(person: int, rng: np.random.Generator) -> Image.Image:
    """A cartoon face of 112 x 112. The features are the person's; light and position are not."""
    own = np.random.default_rng(person)
    skin, hair, iris, lips = (tuple(own.integers(30, 240, 3).tolist()) for _ in range(4))
    width, fringe, eyes, eye, mouth = own.uniform([30, 8, 11, 5, 8], [44, 26, 20, 9, 20])
    x, y = rng.uniform(50, 62, 2)
    image = background(112, 112, rng)
    draw = ImageDraw.Draw(image)
    draw.ellipse((x - width - 7, y - 54, x + width + 7, y + fringe), hair)
    draw.ellipse((x - width, y - 48 + fringe, x + width, y + 50), skin)
    for centre in (x - eyes, x + eyes):
        draw.circle((centre, y), eye, iris, "white", 2)
    draw.chord((x - mouth, y + 18, x + mouth, y + rng.uniform(30, 42)), 0, 180, lips)
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.6, 1.1))
