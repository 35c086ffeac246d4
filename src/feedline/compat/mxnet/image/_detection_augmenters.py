"""MXNet's augmenters for detection. Each is called on an image and its label.

A label is a NumPy array with a row for each object: its class, then xmin, ymin, xmax and ymax in
fractions of the image, then any further numbers.
"""

import math
import random
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray as NumPyArray

from feedline.compat.mxnet.image._augmenters import (
    Augmenter,
    Described,
    ForceResizeAug,
    ResizeAug,
    colour_augmenters,
)
from feedline.compat.mxnet.image._functions import Window, copyMakeBorder, fixed_crop
from feedline.compat.mxnet.ndarray import NDArray

Label: TypeAlias = NumPyArray[Any]
Range: TypeAlias = float | Sequence[float]

_ASPECT_RATIOS = (0.75, 1.33)
# A window or an object of at most so many pixels counts for nothing.
_TINY = 2


class DetAugmenter(Described):
    """The base class. A subclass defines `__call__`, from an image and a label to both."""

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class DetBorrowAug(DetAugmenter):
    """Applies an augmenter for classification, which must leave the boxes where they are."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            raise TypeError(f"DetBorrowAug takes an Augmenter, not {augmenter!r}")
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of `aug_list` at random, or with the probability `skip_prob` none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        super().__init__(skip_prob=skip_prob)
        self.aug_list = list(aug_list) if isinstance(aug_list, list | tuple) else [aug_list]
        if not all(isinstance(each, DetAugmenter) for each in self.aug_list):
            raise ValueError(f"aug_list must hold DetAugmenters alone, but is {aug_list!r}")
        self.skip_prob = skip_prob if self.aug_list else 1

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [each.dumps() for each in self.aug_list]]

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        if random.random() >= self.skip_prob:
            random.shuffle(self.aug_list)
            src, label = self.aug_list[0](src, label)
        return src, label


class DetHorizontalFlipAug(DetAugmenter):
    """Swaps left and right with the probability `p`. The label is changed in place."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        if random.random() >= self.p:
            return src, label
        label[:, [1, 3]] = 1 - label[:, [3, 1]]
        return src.flip(1), label


class _Windowed(DetAugmenter):
    """Tries windows whose area, as a share of the image's, and aspect ratio lie in two ranges."""

    def __init__(
        self, aspect_ratio_range: Range, area_range: Range, max_attempts: int, **others: Any
    ) -> None:
        ratios, areas = _as_range(aspect_ratio_range), _as_range(area_range)
        super().__init__(
            aspect_ratio_range=ratios, area_range=areas, max_attempts=max_attempts, **others
        )
        self.aspect_ratio_range, self.area_range, self.max_attempts = ratios, areas, max_attempts
        self.enabled = 0 < ratios[0] <= ratios[1] and areas[0] <= areas[1] and self._can_change()
        if not self.enabled:
            ranges = f"area_range={areas} and aspect_ratio_range={ratios}"
            warnings.warn(f"{type(self).__name__} does nothing with {ranges}", stacklevel=3)

    def _can_change(self) -> bool:
        return self.area_range[1] > 0

    def _proposal(self, pixels: int) -> tuple[float, int, int]:
        """Returns a random aspect ratio, and the least and most height that fit the areas."""
        ratio = random.uniform(*self.aspect_ratio_range)
        least, most = (round(math.sqrt(share * pixels / ratio)) for share in self.area_range)
        return ratio, least, most


class DetRandomCropAug(_Windowed):
    """Cuts out a random window. After `max_attempts` tries the image stays as it is.

    Args:
        min_object_covered: a window must hold more than this share of each object that it touches.
        min_eject_coverage: objects of which it holds no more than this share are dropped.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Range = _ASPECT_RATIOS,
        area_range: Range = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        own = {"min_object_covered": min_object_covered, "min_eject_coverage": min_eject_coverage}
        super().__init__(aspect_ratio_range, area_range, max_attempts, **own)
        self.min_object_covered, self.min_eject_coverage = min_object_covered, min_eject_coverage

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        height, width, _ = src.shape
        boxes = label[:, 1:5].tolist()
        for _ in range(self.max_attempts if self.enabled else 0):
            if (window := self._window(width, height)) is None:
                continue
            x, y, wide, high = window
            left, top, right, bottom = (
                x / width,
                y / height,
                (x + wide) / width,
                (y + high) / height,
            )
            # Plain numbers, since an image has few objects and may take many tries.
            areas = [_extent(x1, x2) * _extent(y1, y2) for x1, y1, x2, y2 in boxes]
            shares = [
                _extent(max(x1, left), min(x2, right))
                * _extent(max(y1, top), min(y2, bottom))
                / (area or 1)
                for (x1, y1, x2, y2), area in zip(boxes, areas, strict=True)
            ]
            pairs = zip(shares, areas, strict=True)
            touched = [share for share, area in pairs if share and area * width * height > _TINY]
            kept = [share > max(self.min_eject_coverage, 0) for share in shares]
            if touched and min(touched) > self.min_object_covered and any(kept):
                label = label[kept]
                moved = (label[:, 1:5] - (left, top) * 2) / ((wide / width, high / height) * 2)
                label[:, 1:5] = moved.clip(0, 1)
                return fixed_crop(src, *window), label
        return src, label

    def _window(self, width: int, height: int) -> Window | None:
        ratio, least, most = self._proposal(width * height)
        if round(most * ratio) > width:
            most = int((width + 0.4999999) / ratio)
        high = _height_within(least, min(most, height))
        smallest, largest = (share * height * width for share in self.area_range)
        # Rounding may have taken the area just out of its range.
        high += round(high * ratio) * high < smallest
        high -= round(high * ratio) * high > largest
        wide = round(high * ratio)
        if not (smallest <= wide * high <= largest and wide <= width and 0 <= high <= height):
            return None
        y, x = random.randint(0, height - high), random.randint(0, width - wide)
        return (x, y, wide, high) if wide * high >= _TINY else None


class DetRandomPadAug(_Windowed):
    """Puts the image at a random place on a larger canvas of the colour `pad_val`."""

    def __init__(
        self,
        aspect_ratio_range: Range = _ASPECT_RATIOS,
        area_range: Range = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Range = (128, 128, 128),
    ) -> None:
        super().__init__(aspect_ratio_range, area_range, max_attempts, pad_val=pad_val)
        self.pad_val = pad_val

    def _can_change(self) -> bool:
        return self.area_range[1] > 1

    def __call__(self, src: NDArray, label: Label) -> tuple[NDArray, Label]:
        height, width, _ = src.shape
        for _ in range(self.max_attempts if self.enabled else 0):
            ratio, least, most = self._proposal(width * height)
            if round(least * ratio) < width:
                least = int((width + 0.499999) / ratio)
            high = _height_within(max(least, height), most)
            wide = round(high * ratio)
            if min(high - height, wide - width) >= _TINY:
                y, x = random.randint(0, high - height), random.randint(0, wide - width)
                label = label.copy()
                corners = label[:, 1:5] * ((width, height) * 2) + (x, y) * 2
                label[:, 1:5] = corners / ((wide, high) * 2)
                sides = y, high - height - y, x, wide - width - x
                return copyMakeBorder(src, *sides, values=self.pad_val), label
        return src, label


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = _ASPECT_RATIOS,
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """Returns a random choice among DetRandomCropAugs. A list has an entry for each of them."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    lists = [each if isinstance(each, list) else [each] for each in given]
    count = max(map(len, lists))
    if any(len(each) not in (1, count) for each in lists):
        raise ValueError(f"each list must have 1 or {count} entries; write a range as a tuple")
    rows = zip(*(each * (count // len(each)) for each in lists), strict=True)
    return DetRandomSelectAug([DetRandomCropAug(*row) for row in rows], skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = _ASPECT_RATIOS,
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Range = (127, 127, 127),
) -> list[DetAugmenter]:
    """Returns the usual list: resize, crop, flip, pad, stretch, change the colours, and normalise.

    Args:
        rand_crop, rand_pad, rand_gray: the probabilities of those steps.
        area_range: for the crop. The canvas has from 1 to its upper end times the area.
    """
    augmenters: list[DetAugmenter] = []
    if resize > 0:
        augmenters.append(DetBorrowAug(ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        limits = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage
        augmenters.append(CreateMultiRandCropAugmenter(*limits, max_attempts, 1 - rand_crop))
    if rand_mirror:
        augmenters.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = DetRandomPadAug(aspect_ratio_range, (1.0, area_range[1]), max_attempts, pad_val)
        augmenters.append(DetRandomSelectAug([pad], 1 - rand_pad))
    stretch = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    jitter = brightness, contrast, saturation
    colours = colour_augmenters(jitter, hue, pca_noise, rand_gray, mean, std)
    return [*augmenters, *map(DetBorrowAug, [stretch, *colours])]


def _as_range(value: Range) -> Sequence[float]:
    return value if isinstance(value, Sequence) else (value, value)


def _height_within(least: int, most: int) -> int:
    return random.randint(least, most) if least < most else most


def _extent(start: float, end: float) -> float:
    return max(end - start, 0)
