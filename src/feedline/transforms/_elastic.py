"""A smooth random distortion. It runs on Python threads, a sample at a time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._plan import geometry
from feedline._plan.layer import Layer, Role, per_channel
from feedline._plan.objects import clear_absent
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import has_trace
from feedline._types import Floats
from feedline.transforms._base import as_tuple
from feedline.transforms._fill import Fill, fills_of, parse_fill
from feedline.transforms._function import Function
from feedline.transforms._interpolation import (
    Interpolation,
    InterpolationMode,
    parse_interpolation,
)
from feedline.transforms._requests import Call, Planning, Staged

_MODES = (InterpolationMode.NEAREST, InterpolationMode.BILINEAR)


@dataclass(frozen=True)
class ElasticTransform(Staged):
    """Moves each pixel by smoothed noise, with all masks, rasters, boxes and keypoints.

    Args:
        alpha: the strength. Before it is smoothed, the noise reaches up to alpha / 2 pixels.
        sigma: the smoothness, in pixels. Like `alpha`, it may be a pair, for x and y.
        interpolation: "nearest" or "bilinear".
        fill: the colour outside the image: a number, or one for each channel. A dict with the keys
            "image" and "mask" also sets the value for masks.
    """

    alpha: float | Sequence[float] = 50.0
    sigma: float | Sequence[float] = 5.0
    interpolation: Interpolation = InterpolationMode.BILINEAR
    fill: Fill = 0

    def __post_init__(self) -> None:
        for name, most in (("alpha", 1e6), ("sigma", 1e3)):
            values = _checks.reals(self._named(name), getattr(self, name), 0, most)
            if len(values) not in (1, 2):
                raise ValueError(f"{self._named(name)} must have 1 or 2 values, not {values}")
            self._set_arguments(**{name: (values[0], values[-1])})
        mode = parse_interpolation(self._named("interpolation"), self.interpolation, _MODES)
        if mode not in _MODES:
            raise ValueError(f"{self._named('interpolation')} cannot be a list")
        self._set_arguments(interpolation=mode, fill=parse_fill(self._named("fill"), self.fill))

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        if not plan._layers:
            raise MissingField("ElasticTransform needs a picture, and the samples have none")
        if has_trace(plan._tables) or any(plan._ratio(layer) != 1 for layer in plan._layers):
            raise ValueError("ElasticTransform takes neither TrackGeometry nor fields with scale=")
        # Named, so that the function is given the first picture even if that is no image.
        names = [name for table in plan._tables for name in table.columns]
        plan = plan._view(_chosen=plan._chosen or (*names, *(each.name for each in plan._layers)))
        fills = {layer.name: self._fill_of(layer, plan) for layer in plan._layers}
        distort = functools.partial(self._distort, plan, fills)
        yield Call(plan, Function(distort, True, True), rng.bits())

    def _fill_of(self, layer: Layer, plan: Plan) -> Any:
        color, mask_fill = fills_of(self.fill)
        own = geometry.fill_of(layer, plan._rows, color, mask_fill)
        return per_channel("fill", color, layer.channels) if layer.role == Role.IMAGE else own[0]

    def _distort(
        self,
        plan: Plan,
        fills: dict[str, Any],
        picture: NDArray[Any],
        target: dict[str, Any],
        rng: np.random.Generator,
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        first = plan._layers[0]
        size = picture.shape[-2:] if first.role == Role.MASK else picture.shape[-3:-1]
        sample, places = {first.name: picture, **target}, self._places(size, rng)
        for layer in plan._layers:
            values, fill = sample[layer.name], fills[layer.name]
            if layer.role == Role.MASK:
                sample[layer.name] = _sampled(values[..., None], places, fill, False)[..., 0]
            else:
                blends = self.interpolation == InterpolationMode.BILINEAR
                sample[layer.name] = _sampled(values, places, fill, blends)
        for table in plan._tables:
            for name in (name for name in table.columns if name in (plan._chosen or ())):
                if name == table.boxes_name:
                    sample[name] = np.array([_box(box, places) for box in sample[name]])
                elif name in table.points:
                    sample[name] = _points(sample[name], places)
        return sample.pop(first.name), sample

    def _places(self, size: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.float32]:
        """Returns the x and y from which each pixel's centre reads, as (2, height, width)."""
        places = np.indices(size, np.float32)[::-1] + 0.5
        across, down = as_tuple(self.sigma)
        for own, alpha in zip(places, as_tuple(self.alpha), strict=True):
            noise = rng.uniform(-alpha / 2, alpha / 2, size).astype(np.float32)
            own += _smoothed(_smoothed(noise, across).T, down).T
        return places


def _smoothed(rows: NDArray[Any], sigma: float) -> NDArray[Any]:
    """Smooths each row with a Gaussian, and mirrors its ends for that."""
    if not (radius := int(8 * sigma + 1) // 2):
        return rows
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2).astype(np.float32)
    padded = np.pad(rows, ((0, 0), (radius, radius)), "reflect")
    length = 1 << (padded.shape[1] - 1).bit_length()
    spectrum = np.fft.rfft(padded, length) * np.fft.rfft(kernel / kernel.sum(), length)
    return np.fft.irfft(spectrum, length)[:, 2 * radius : padded.shape[1]]


def _sampled(pictures: NDArray[Any], places: NDArray[Any], fill: Any, blends: bool) -> NDArray[Any]:
    """Reads pictures of shape (..., height, width, channels) at `places`."""
    *outer, height, width, channels = pictures.shape
    framed = np.empty((*outer, height + 2, width + 2, channels), pictures.dtype)
    framed[...], framed[..., 1:-1, 1:-1, :] = fill, pictures
    flat = framed.reshape(*outer, (height + 2) * (width + 2), channels)

    def at(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        numbers = (y.clip(-1, height) + 1) * (width + 2) + x.clip(-1, width) + 1
        taken: NDArray[Any] = flat.take(numbers, axis=-2)
        return taken

    starts = np.floor(places - 0.5 * blends)
    x, y = starts.astype(np.int64)
    if not blends:
        return at(x, y)
    across, down = (places - 0.5 - starts)[..., None]
    above, below = (at(x, row) * (1 - across) + at(x + 1, row) * across for row in (y, y + 1))
    mixed: NDArray[Any] = above * (1 - down) + below * down
    return (mixed + 0.5).astype(np.uint8) if pictures.dtype == np.uint8 else mixed


def _near(area: Sequence[float], places: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """Returns the window of `places` that reads from x1, y1, x2, y2, with its left and top."""
    spans = []
    for own, axis, low, high in zip(places, (0, 1), area[:2], area[2:], strict=True):
        reached = np.flatnonzero((own.max(axis=axis) >= low) & (own.min(axis=axis) <= high))
        spans.append(slice(reached[0], reached[-1] + 1) if len(reached) else slice(0, 0))
    return places[:, spans[1], spans[0]], [span.start for span in spans]


def _box(box: Floats, places: NDArray[Any]) -> list[int]:
    """The box around the pixels that read from within `box`."""
    (x, y), (left, top) = _near(box.tolist(), places)
    rows, columns = ((x >= box[0]) & (x < box[2]) & (y >= box[1]) & (y < box[3])).nonzero()
    if not len(rows):
        return [0, 0, 0, 0]
    return [left + columns.min(), top + rows.min(), left + columns.max() + 1, top + rows.max() + 1]


def _points(points: Floats, places: NDArray[Any]) -> Floats:
    """Moves each point as far as the pixel that reads nearest to it."""
    moved, size = points.copy(), places.shape[:0:-1]
    for point in moved.reshape(-1, moved.shape[-1]):
        if len(point) == 3 and not point[2]:
            continue
        window, corner = _near([*(point[:2] - 2), *(point[:2] + 2)], places)
        if not window.size:
            window, corner = places, [0, 0]
        distances = ((window - point[:2, None, None]) ** 2).sum(axis=0)
        row, column = divmod(int(distances.argmin()), distances.shape[1])
        point[:2] += np.add(corner, (column, row)) + 0.5 - window[:, row, column]
        clear_absent(point[None], size)
    return moved
