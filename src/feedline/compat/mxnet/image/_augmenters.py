"""MXNet's augmenters for classification. Each is called on one image of (height, width, 3)."""

import json
import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.compat.mxnet._colours import EIGENVALUES, EIGENVECTORS, LUMA
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.image import _functions
from feedline.compat.mxnet.image._functions import Size
from feedline.compat.mxnet.image._pending import PendingImage, recolour, work_of
from feedline.compat.mxnet.ndarray import NDArray, array

_IDENTITY = np.eye(3)
_TO_GREY = np.tile(LUMA.T, (3, 1))
# RandomGrayAug has weights of its own.
_TO_RANDOM_GREY = np.tile([0.21, 0.72, 0.07], (3, 1))
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])
_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)


class Described:
    """Keeps the keywords of a constructor for `dumps`."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = {
            name: np.asarray(value).tolist() if isinstance(value, NDArray | np.ndarray) else value
            for name, value in kwargs.items()
        }

    def dumps(self) -> Any:
        """Returns the class's name and the arguments, as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])


class Augmenter(Described):
    """The base class of augmenters. A subclass defines `__call__`, from an image to an image."""

    def __call__(self, src: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Applies the augmenters `ts` in order."""

    def __init__(self, ts: list[Any]) -> None:
        super().__init__()
        self.ts = ts

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [each.dumps() for each in self.ts]]

    def __call__(self, src: NDArray) -> NDArray:
        for augmenter in self.ts:
            src = augmenter(src)
        return src


class RandomOrderAug(SequentialAug):
    """Applies the augmenters `ts` in a random order."""

    def __call__(self, src: NDArray) -> NDArray:
        random.shuffle(self.ts)
        return super().__call__(src)


class _Sized(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp


class ResizeAug(_Sized):
    """Resizes the shorter side to `size`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Stretches to a (width, height)."""

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.imresize(src, self.size[0], self.size[1], self.interp)


class CenterCropAug(_Sized):
    """Cuts a (width, height) from the centre."""

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.center_crop(src, self.size, self.interp)[0]


class RandomCropAug(_Sized):
    """Cuts a (width, height) from a random place."""

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.random_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Resizes a window of a random area and aspect ratio, as `random_size_crop` does."""

    def __init__(
        self,
        size: Size,
        area: Any,
        ratio: Sequence[float],
        interp: int = 2,
        *,
        min_area: float | None = None,
    ) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)
        self.size, self.ratio, self.interp = size, ratio, interp
        self.area = area if min_area is None else _functions.renamed_area(min_area)

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class HorizontalFlipAug(Augmenter):
    """Swaps left and right with the probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray) -> NDArray:
        return src.flip(1) if random.random() < self.p else src


class CastAug(Augmenter):
    """Converts to another type. The augmenters that change colours need floats."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


class BrightnessJitterAug(Augmenter):
    """Multiplies by a factor of 1 ± `brightness`, in place."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: NDArray) -> NDArray:
        _functions.require_floats(type(self).__name__, src)
        if work_of(src):
            return recolour(src, _factor(self.brightness) * _IDENTITY)
        src *= _factor(self.brightness)
        return src


class ContrastJitterAug(Augmenter):
    """Scales the distance from the mean grey by a factor of 1 ± `contrast`, in place."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: NDArray) -> NDArray:
        factor = _factor(self.contrast)
        return recolour(_colour(self, src), factor * _IDENTITY, of_mean=(1 - factor) * _TO_GREY)


class SaturationJitterAug(Augmenter):
    """Scales each pixel's distance from its grey by a factor of 1 ± `saturation`, in place."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: NDArray) -> NDArray:
        factor = _factor(self.saturation)
        return recolour(_colour(self, src), factor * _IDENTITY + (1 - factor) * _TO_GREY)


class ColorJitterAug(RandomOrderAug):
    """Changes brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        limits = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(limit) for kind, limit in limits if limit > 0])


class HueJitterAug(Augmenter):
    """Turns the hue in YIQ by up to `hue` half turns."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: NDArray) -> NDArray:
        angle = random.uniform(-self.hue, self.hue) * math.pi
        cos, sin = math.cos(angle), math.sin(angle)
        turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
        return recolour(_copy(_colour(self, src)), _FROM_YIQ @ turn @ _TO_YIQ)


class LightingAug(Augmenter):
    """Adds principal components, with normal weights from NumPy's global random state, in place."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)
        self.alphastd, self.eigval, self.eigvec = alphastd, eigval, eigvec

    def __call__(self, src: NDArray) -> NDArray:
        weights = np.random.normal(0, self.alphastd, 3)  # noqa: NPY002
        offset = np.asarray(self.eigvec) @ (weights * np.asarray(self.eigval))
        return recolour(_colour(self, src), _IDENTITY, offset=offset)


class RandomGrayAug(Augmenter):
    """Makes all three channels grey with the probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray) -> NDArray:
        src = _colour(self, src)
        return recolour(_copy(src), _TO_RANDOM_GREY) if random.random() < self.p else src


class ColorNormalizeAug(Augmenter):
    """Subtracts `mean` and divides by `std`, in place. Either may be None."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = (None if each is None else array(each) for each in (mean, std))

    def __call__(self, src: NDArray) -> NDArray:
        return _functions.color_normalize(src, self.mean, self.std)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """Returns the usual list: resize, crop, flip, cast, change the colours, and normalise.

    Args:
        rand_resize: with `rand_crop`, resizes a window of 8% to 100% of the area.
        mean, std: a value for each channel, or True for ImageNet's.
    """
    if rand_resize and not rand_crop:
        raise MXNetError("rand_resize needs rand_crop=True")
    size = data_shape[2], data_shape[1]
    augmenters: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize:
        augmenters.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        augmenters.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        augmenters.append(HorizontalFlipAug(0.5))
    jitter = brightness, contrast, saturation
    return augmenters + colour_augmenters(jitter, hue, pca_noise, rand_gray, mean, std)


def colour_augmenters(
    jitter: Sequence[float], hue: float, pca_noise: float, rand_gray: float, mean: Any, std: Any
) -> list[Augmenter]:
    """Returns the end of the usual lists, from the cast on."""
    augmenters: list[Augmenter] = [CastAug()]
    if any(jitter):
        augmenters.append(ColorJitterAug(*jitter))
    if hue:
        augmenters.append(HueJitterAug(hue))
    if pca_noise > 0:
        augmenters.append(LightingAug(pca_noise, EIGENVALUES.copy(), EIGENVECTORS.copy()))
    if rand_gray > 0:
        augmenters.append(RandomGrayAug(rand_gray))
    mean, std = _by_channel("mean", mean, _IMAGENET_MEAN), _by_channel("std", std, _IMAGENET_STD)
    if mean is not None or std is not None:
        augmenters.append(ColorNormalizeAug(mean, std))
    return augmenters


def _by_channel(name: str, value: Any, usual: Sequence[float]) -> Any:
    if value is None or isinstance(value, bool):
        return np.array(usual) if value else None
    if np.shape(value)[:1] not in ((1,), (3,)):
        raise MXNetError(f"{name} must be True, or have 1 or 3 values, not {value!r}")
    return value


def _factor(limit: float) -> float:
    return 1 + random.uniform(-limit, limit)


def _colour(augmenter: Augmenter, src: NDArray) -> NDArray:
    """Returns the image, after checking that it has three channels of floats."""
    _functions.require_floats(name := type(augmenter).__name__, src)
    if src.shape[-1] != 3:
        raise MXNetError(f"{name} needs three channels at the end, but the shape is {src.shape}")
    return src


def _copy(src: NDArray) -> NDArray:
    return PendingImage(work) if (work := work_of(src)) else src.copy()
