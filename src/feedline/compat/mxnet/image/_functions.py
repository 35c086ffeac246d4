"""Decodes, resizes, crops and pads single images. Sizes are (width, height), as in MXNet.

Random choices come from Python's `random` in MXNet's order, so that a seed gives the same ones.
"""

import math
import random
import warnings
from collections.abc import Sequence
from numbers import Number
from typing import Any, TypeAlias

import numpy as np

from feedline import DataError
from feedline._interface.engine import Sampling, WarpKernel
from feedline._interface.support import PathLike, _checks, files
from feedline.compat.mxnet import _pictures
from feedline.compat.mxnet._failures import MXNetDataError, as_mxnet_errors
from feedline.compat.mxnet._resizing import Method, resize_with
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.image._pending import Step, open_array, recolour, then, work_of
from feedline.compat.mxnet.ndarray._arrays import NDArray, delivered

Size: TypeAlias = Sequence[int]
# The left, top, width and height of a crop.
Window: TypeAlias = tuple[int, int, int, int]

# OpenCV's border types, by the names that NumPy has for them.
_BORDERS: dict[int, Any] = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}
_BORDER_ISOLATED = 16
_CROP_ATTEMPTS = 10


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None) -> NDArray:
    """Decodes a file's bytes into uint8 of (height, width, channels).

    As in MXNet, an orientation tag turns a camera's JPEG upright, but not one with a JFIF header.

    Args:
        flag: 1 for three channels, 0 for one.
        to_rgb: False gives BGR.
        out: an array of the result's shape, to be filled and returned.
    """
    if isinstance(buf, NDArray | np.ndarray):
        buf = np.asarray(buf, np.uint8).tobytes()
    if not isinstance(buf, bytes | bytearray | memoryview):
        raise ValueError(f"buf must be bytes or an array of them, not a {type(buf).__name__}")
    with as_mxnet_errors("imdecode"):
        pixels = _pictures.decode(file := bytes(buf), flag, exif=_pictures.imdecode_turns(file))
    return delivered(NDArray(pixels if to_rgb else _pictures.swap_red_and_blue(pixels)), out)


def imread(
    filename: PathLike, flag: int = 1, to_rgb: bool = True, out: NDArray | None = None
) -> NDArray:
    """Reads an image file, and decodes it as `imdecode` does."""
    data = read_file(location := files.locate("filename", filename))
    try:
        return imdecode(data, flag, to_rgb, out)
    except DataError as error:
        raise MXNetDataError(error.cause, location) from None


def read_file(location: str) -> bytes:
    with as_mxnet_errors(location), files.reading(location) as file:
        return file.read()


def imresize(src: NDArray, w: int, h: int, interp: int = 1, out: NDArray | None = None) -> NDArray:
    """Stretches an image to a width and a height with one of OpenCV's methods."""
    with as_mxnet_errors("imresize"):
        w, h = _checks.integer("w", w, 1), _checks.integer("h", h, 1)
        method = _method(interp, src, w, h)
    if (work := work_of(src)) and work.colours is None:
        return delivered(then(work, Step("resize", (h, w, method)), h, w), out)
    plan, render = open_array(np.asarray(src))
    resize_with(plan, h, w, np.array([method]))
    return delivered(NDArray(render()), out)


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """Resizes an image so that its shorter side is `size`."""
    width, height = _size_of(src)
    shorter = min(width, height)
    return imresize(src, size * width // shorter, size * height // shorter, interp)


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """Shrinks `size` until it fits into `src_size`, keeping its aspect ratio."""
    width: float = size[0]
    height: float = size[1]
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def fixed_crop(
    src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> NDArray:
    """Cuts out a window, and resizes it to `size` if that is given."""
    width, height = _size_of(src)
    if not (0 <= x0 < min(x0 + w, width) and 0 <= y0 < min(y0 + h, height)):
        raise MXNetError(f"the window {(x0, y0, w, h)} is empty or outside {width} x {height}")
    # Like a slice, a window ends at the edge.
    high, wide = min(h, height - y0), min(w, width - x0)
    if (work := work_of(src)) and (work.colours is None or not work.colours[:, 3:6].any()):
        window: NDArray = then(work, Step("crop", (y0, x0, high, wide)), high, wide)
    else:
        window = src[y0 : y0 + high, x0 : x0 + wide]
    if size is None or tuple(size) == (wide, high):
        return window
    return imresize(window, size[0], size[1], interp)


def center_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Window]:
    """Cuts out the centre, and returns it with its window. A small image is enlarged."""
    width, height = _size_of(src)
    wide, high = _fitting(src, size)
    window = (width - wide) // 2, (height - high) // 2, wide, high
    return fixed_crop(src, *window, size, interp), window


def random_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Window]:
    """Cuts out a random place, and returns it with its window. A small image is enlarged."""
    return _crop_anywhere(src, *_fitting(src, size), size, interp)


def random_size_crop(
    src: NDArray,
    size: Size,
    area: float | Sequence[float],
    ratio: Sequence[float],
    interp: int = 2,
    *,
    min_area: float | None = None,
) -> tuple[NDArray, Window]:
    """Resizes a window of a random area and aspect ratio, and returns it with that window.

    Args:
        area: the range of its share of the image, or the least share.
        ratio: the range of its width over its height.
        min_area: the old name of `area`.
    """
    shares: Any = area if min_area is None else renamed_area(min_area)
    least, most = shares if np.ndim(shares) else (shares, 1.0)
    width, height = _size_of(src)
    for _ in range(_CROP_ATTEMPTS):
        pixels = random.uniform(least, most) * (width * height)
        aspect = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        wide, high = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < wide <= width and 0 < high <= height:
            return _crop_anywhere(src, wide, high, size, interp)
    return center_crop(src, size, interp)


def renamed_area(min_area: float) -> float:
    warnings.warn("min_area is now called area", DeprecationWarning, stacklevel=3)
    return min_area


def copyMakeBorder(
    src: NDArray,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: float | Sequence[float] = (),
    out: NDArray | None = None,
) -> NDArray:
    """Adds a border of one of OpenCV's types: 0 constant, 1 replicate, 2 and 4 reflect, 3 wrap.

    The constant is `values`, with one number for all channels or one for each, or else `value`.
    """
    (width, height), channels = _size_of(src), src.shape[2]
    with as_mxnet_errors("copyMakeBorder"):
        mode = _BORDERS[_checks.choice("type", type & ~_BORDER_ISOLATED, _BORDERS)]
        sides = tuple(_checks.integer("a side", side, 0) for side in (left, top, right, bot))
        colour = np.broadcast_to(
            np.ravel(values if np.size(values) else value)[:channels], channels
        )
    if src.dtype == np.uint8:
        colour = np.rint(colour).clip(0, 255)
    size = height + top + bot, width + left + right
    if mode == "constant" and (work := work_of(src)) and work.colours is None:
        return delivered(then(work, Step("pad", sides, tuple(colour.tolist())), *size), out)
    if mode == "constant":
        padded = np.full((*size, channels), colour, src.dtype)
        padded[top : top + height, left : left + width] = np.asarray(src)
    else:
        padded = np.pad(np.asarray(src), ((top, bot), (left, right), (0, 0)), mode)
    return delivered(NDArray(padded), out)


def color_normalize(src: NDArray, mean: Any, std: Any = None) -> NDArray:
    """Subtracts `mean` from a float image and divides it by `std`, in place. Either may be None."""
    require_floats("color_normalize", src)
    means, deviations = (
        np.asarray(0 if mean is None else mean),
        np.asarray(1 if std is None else std),
    )
    if work_of(src) and all(each.shape in ((), (1,), (3,)) for each in (means, deviations)):
        gains = np.ones(3) / deviations
        return recolour(src, np.diag(gains), offset=-means * gains)
    values = np.asarray(src)
    with as_mxnet_errors("color_normalize"):
        values -= means.astype(values.dtype)
        values /= deviations.astype(values.dtype)
    return src


def require_floats(who: str, src: NDArray) -> None:
    if np.dtype(src.dtype).kind != "f":
        raise MXNetError(
            f"{who} needs floats, not {np.dtype(src.dtype)}; put CastAug() or astype before it"
        )


def imrotate(
    src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Turns a float32 image of CHW counter-clockwise, or a batch of them by an angle each.

    Args:
        zoom_in: enlarges it so that no border shows.
        zoom_out: shrinks it so that all of it shows.
    """
    if zoom_in and zoom_out:
        raise ValueError("zoom_in and zoom_out exclude each other")
    if src.dtype != np.float32 or (src.ndim == 3 and not isinstance(rotation_degrees, Number)):
        raise TypeError("imrotate takes float32, and for a single image one number as its angle")
    if src.ndim not in (3, 4):
        raise ValueError(f"src must have the shape (C, H, W) or (N, C, H, W), not {src.shape}")
    images = np.asarray(src).reshape(-1, *src.shape[-3:])
    angles = np.broadcast_to(np.radians(np.asarray(rotation_degrees, float)), len(images))
    height, width = src.shape[-2:]
    turned = np.empty_like(images)
    for row, angle in enumerate(angles.tolist()):
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        # How many times as large the upright box around the turned image is.
        growth = (abs(turn) @ (width, height) / (width, height)).max()
        turn *= growth if zoom_out else 1 / growth if zoom_in else 1
        centre, matrix = np.array([width, height]) / 2, np.eye(3)
        matrix[:2, :2], matrix[:2, 2] = turn, centre - turn @ centre
        plan, render = open_array(images[row].transpose(1, 2, 0))
        plan.warp(matrix[None], Sampling(WarpKernel.LINEAR, soft_edge=True))
        turned[row] = render().transpose(2, 0, 1)
    return NDArray(turned.reshape(src.shape))


def random_rotate(
    src: NDArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """Turns each image as `imrotate` does, by an angle from NumPy's global random state."""
    low, high = angle_limits
    angles = np.random.uniform(low, high, None if src.ndim == 3 else len(src))  # noqa: NPY002
    return imrotate(src, angles, zoom_in, zoom_out)


def _size_of(src: NDArray) -> tuple[int, int]:
    if not isinstance(src, NDArray) or len(shape := src.shape) != 3 or not all(shape):
        given = src.shape if isinstance(src, NDArray) else f"a {type(src).__name__}"
        raise MXNetError(f"an image must be an NDArray of (height, width, channels), not {given}")
    return shape[1], shape[0]


def _method(interp: int, src: NDArray, width: int, height: int) -> int:
    """Returns one of OpenCV's methods. 9 chooses by the change of size, and 10 at random."""
    old_width, old_height = _size_of(src)
    if _checks.choice("interp", interp, [int(method) for method in Method]) == Method.RANDOM:
        return random.randint(Method.NEAREST, Method.LANCZOS)
    if interp != Method.AUTO:
        return interp
    if width > old_width and height > old_height:
        return Method.CUBIC
    return Method.AREA if width < old_width and height < old_height else Method.LINEAR


def _fitting(src: NDArray, size: Size) -> tuple[int, int]:
    wide, high = scale_down(_size_of(src), size)
    return max(wide, 1), max(high, 1)


def _crop_anywhere(
    src: NDArray, wide: int, high: int, size: Size, interp: int
) -> tuple[NDArray, Window]:
    width, height = _size_of(src)
    window = random.randint(0, width - wide), random.randint(0, height - high), wide, high
    return fixed_crop(src, *window, size, interp), window
