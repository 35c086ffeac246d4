"""The image operators of `mx.nd`, which take one image or a batch of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from feedline.compat.mxnet._absent import refusing
from feedline.compat.mxnet._failures import as_mxnet_errors
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.image._functions import imresize, require_floats, resize_short
from feedline.compat.mxnet.ndarray._arrays import NDArray
from feedline.compat.mxnet.ndarray._functions import stack

__all__ = ["crop", "flip_left_right", "flip_top_bottom", "normalize", "resize", "to_tensor"]


def to_tensor(data: NDArray) -> NDArray:
    """Converts HWC from 0 to 255 into float32 CHW from 0 to 1."""
    return NDArray(np.moveaxis(_pixels(data), -1, -3).astype(np.float32, order="C") / 255)


def normalize(
    data: NDArray, mean: float | Sequence[float] = 0, std: float | Sequence[float] = 1
) -> NDArray:
    """Returns `(data - mean) / std` for CHW floats, with one number or one for each channel."""
    require_floats("normalize", data)
    pixels = _pixels(data)
    with as_mxnet_errors("normalize"):
        means, deviations = (
            np.broadcast_to(np.asarray(each, pixels.dtype), pixels.shape[-3])[:, None, None]
            for each in (mean, std)
        )
    return NDArray((pixels - means) / deviations)


def flip_left_right(data: NDArray) -> NDArray:
    """Mirrors HWC images."""
    return data._like(_pixels(data)[..., ::-1, :])


def flip_top_bottom(data: NDArray) -> NDArray:
    """Reverses the rows of HWC images."""
    return data._like(_pixels(data)[..., ::-1, :, :])


def crop(data: NDArray, x: int, y: int, width: int, height: int) -> NDArray:
    """Cuts a window out of HWC images, which must contain it."""
    pixels = _pixels(data)
    high, wide = pixels.shape[-3:-1]
    if not (0 <= x < x + width <= wide and 0 <= y < y + height <= high):
        raise MXNetError(f"the window {(x, y, width, height)} is empty or outside {wide} x {high}")
    return data._like(pixels[..., y : y + height, x : x + width, :])


def resize(
    data: NDArray, size: int | Sequence[int], keep_ratio: bool = False, interp: int = 1
) -> NDArray:
    """Resizes HWC images to (width, height), or to a square of one number.

    With `keep_ratio`, one number is the shorter side.
    """
    if data.ndim == 4:
        return stack(*(resize(image, size, keep_ratio, interp) for image in data))
    with as_mxnet_errors("resize"):
        width, height = np.broadcast_to(size, 2).tolist()
    if keep_ratio and np.size(size) == 1:
        return resize_short(data, width, interp)
    return imresize(data, width, height, interp)


def _pixels(data: NDArray) -> np.ndarray[Any, Any]:
    if not isinstance(data, NDArray) or data.ndim not in (3, 4):
        given = data.shape if isinstance(data, NDArray) else f"a {type(data).__name__}"
        raise MXNetError(f"an image or a batch must be an NDArray of 3 or 4 axes, not {given}")
    return np.asarray(data)


if not TYPE_CHECKING:
    __getattr__ = refusing("mx.nd.image", {}, "use the augmenters of mx.image")
