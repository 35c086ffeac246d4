"""Runs the store op alone, which turns 8-bit images into the tensor that a model takes."""

import math
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._backends.cpu import render
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import RawImages
from feedline._data.frameworks import Framework, is_torch
from feedline._data.outputs import bytes_at, inspect_output
from feedline._data.tensors import as_array, inspect
from feedline._plan.ops import MAX_CHANNELS
from feedline._plan.output import STORAGE, DataType, Format
from feedline._plan.plan import Plan
from feedline._runtime.buffers import BufferPool
from feedline._runtime.cores import usable_cores
from feedline._runtime.workers import Workers
from feedline._types import Bytes, Floats

# Starting a thread costs about as much as storing a tenth of this.
_BYTES_PER_THREAD = 8 << 20
_MOST_THREADS = 8
_LARGEST_FACTOR = float(np.finfo(np.float32).max)


def to_tensor(
    images: Any,
    out: Any = None,
    *,
    layout: Literal["NCHW", "NHWC"] = "NCHW",
    dtype: Any = None,
    multiplier: Any = 1.0,
    offset: Any = 0.0,
    reverse_channels: bool = False,
    max_roi: tuple[int, int] | None = None,
    input_layout: Literal["NCHW", "NHWC"] = "NHWC",
) -> Any:
    """Converts uint8 images to `pixel * multiplier + offset`, in any layout and float type.

    Args:
        images: a NumPy, PyTorch or DLPack array: a batch, or one image. On a GPU, the conversion is
            queued on PyTorch's current stream, and the result lies there too.
        out: a contiguous array to fill and return, flat or of the result's shape. Without it, the
            result is a new PyTorch tensor if `images` is one, and else a NumPy array.
        layout: "NCHW" or "NHWC", for the result.
        dtype: float32, float16, bfloat16, or uint8 to only rearrange. By default that of `out`, or
            else float32.
        multiplier: a number, or one for each channel of the result.
        offset: a number, or one for each channel of the result.
        reverse_channels: whether to turn RGB into BGR, before the multiplier and the offset apply.
        max_roi: (height, width) of the top-left part to convert. By default the whole image.
        input_layout: "NCHW" or "NHWC", for `images`.
    """
    channels_last = _checks.choice("layout", layout, ("NCHW", "NHWC")) == "NHWC"
    planar = _checks.choice("input_layout", input_layout, ("NCHW", "NHWC")) == "NCHW"
    reverse = _checks.boolean("reverse_channels", reverse_channels)
    given = _pixels(images)
    on_host = isinstance(given, np.ndarray)
    pixels = given if given.ndim == 4 else given[None]
    pixels = pixels.swapaxes(1, 2).swapaxes(2, 3) if planar else pixels
    count, *whole, channels = pixels.shape
    if not all(whole) or not 1 <= channels <= MAX_CHANNELS:
        raise ValueError(
            f"images must have pixels and at most {MAX_CHANNELS} channels, but have the shape "
            f"{given.shape}; is input_layout={input_layout!r} right?"
        )
    size = _window(max_roi, *whole)
    scale = _per_channel("multiplier", multiplier, channels)
    bias = _per_channel("offset", offset, channels)
    if dtype is None:
        dtype = "float32" if out is None else inspect_output("out", out).dtype
    format_ = Format(DataType.parse("dtype", dtype), channels_last)
    if format_.dtype == DataType.UINT8 and ((scale != 1).any() or bias.any()):
        raise ValueError("a multiplier or an offset needs a dtype of floats, not uint8")

    batched = (count, *size, channels) if channels_last else (count, channels, *size)
    shape = batched[-given.ndim :]
    if not on_host:
        from feedline._backends.gpu.conversion import convert, output_beside

        out = output_beside(given, shape, format_.dtype) if out is None else out
        _check_output(out, shape, format_.dtype, on_host)
        convert(pixels, out, size, channels_last, scale, bias, reverse)
        return out
    out = _new_output(shape, format_.dtype, is_torch(images)) if out is None else out
    address = _check_output(out, shape, format_.dtype, on_host)
    memory = bytes_at(address, math.prod(shape) * STORAGE[format_.dtype].itemsize)
    if count:
        pixels = pixels.copy() if np.may_share_memory(pixels, memory) else pixels
        route = _plane_by_plane if planar and not channels_last else _image_by_image
        raw, plan = route(pixels, size, scale, bias, reverse)
        threads = min(len(memory) // _BYTES_PER_THREAD, len(plan), _MOST_THREADS)
        workers = Workers(min(threads, usable_cores()) if threads > 1 else 0)
        try:
            render(raw, [OutputBuffer(plan._finish(), format_, _Lent(memory))], workers)
        finally:
            workers.close()
    return out


def reverse_colors(plan: Plan) -> None:
    """Swaps red and blue, in images of three channels."""
    plan.color_matrix([[0, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 0]])


class _Lent(BufferPool):
    """A pool that hands out the caller's own memory."""

    def __init__(self, memory: Bytes) -> None:
        self._memory = memory

    def take(self, size: int) -> Bytes:
        return self._memory


def _image_by_image(
    pixels: Bytes, size: tuple[int, int], scale: Floats, bias: Floats, reverse: bool
) -> tuple[RawImages, Plan]:
    has_colors = pixels.shape[3] == 3
    pixels = pixels[..., ::-1] if reverse and not has_colors else pixels
    raw, plan = _planned(np.ascontiguousarray(pixels), np.arange(len(pixels)), size)
    if reverse and has_colors:
        reverse_colors(plan)
    plan.rescale(list(scale), list(bias))
    return raw, plan


def _plane_by_plane(
    pixels: Bytes, size: tuple[int, int], scale: Floats, bias: Floats, reverse: bool
) -> tuple[RawImages, Plan]:
    """Plans each plane as a grey image, so that planar input is never interleaved."""
    count, height, width, channels = pixels.shape
    planes = np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)).reshape(-1, height, width, 1)
    order = np.arange(len(planes)).reshape(count, channels)[:, :: -1 if reverse else 1]
    raw, plan = _planned(planes, order.ravel(), size)
    plan.rescale([np.tile(scale, count)], [np.tile(bias, count)])
    return raw, plan


def _planned(pixels: Bytes, order: Any, size: tuple[int, int]) -> tuple[RawImages, Plan]:
    count, height, width, channels = pixels.shape
    heights, widths, corner = np.full(count, height), np.full(count, width), np.full(count, 0)
    plan = Plan._of_images(heights, widths, channels)
    if size != (height, width):
        plan.crop(corner, corner, *size)
    return RawImages(pixels.reshape(-1), order * pixels[0].size, heights, widths, channels), plan


def _pixels(images: Any) -> Any:
    """Checks the images, and returns them as a NumPy array or as a PyTorch tensor on a GPU."""
    if not isinstance(images, np.ndarray) and not hasattr(images, "__dlpack__"):
        raise TypeError(
            f"images must be a NumPy, PyTorch or DLPack array, not a {type(images).__name__}"
        )
    info = inspect(images)
    if str(info.dtype) != "uint8" or len(info.shape) not in (3, 4):
        raise TypeError(
            f"images must be uint8, with 3 or 4 dimensions, not {info.dtype} of shape {info.shape}"
        )
    if info.on_host:
        return np.asarray(as_array(images))
    tensor = (
        images if is_torch(images) else _checks.import_extra("torch", "gpu").from_dlpack(images)
    )
    if not tensor.is_cuda:
        raise ValueError(f"images must be in host memory or on a GPU, not on {tensor.device}")
    return tensor


def _window(max_roi: Any, height: int, width: int) -> tuple[int, int]:
    if max_roi is None:
        return height, width
    if np.shape(max_roi) != (2,):
        raise TypeError(f"max_roi must be (height, width), not {max_roi!r}")
    return (
        _checks.integer("max_roi's height", max_roi[0], 1, height),
        _checks.integer("max_roi's width", max_roi[1], 1, width),
    )


def _per_channel(name: str, given: Any, channels: int) -> Floats:
    values = _checks.reals(name, given, -_LARGEST_FACTOR, _LARGEST_FACTOR)
    if len(values) not in (1, channels):
        raise ValueError(f"{name} has {len(values)} values, but there are {channels} channels")
    return np.resize(values, channels)


def _new_output(shape: tuple[int, ...], dtype: DataType, for_torch: bool) -> Any:
    bfloat16 = dtype == DataType.BFLOAT16
    if bfloat16 and not for_torch:
        raise ValueError("NumPy has no bfloat16; pass a PyTorch tensor as images or as out")
    return Framework("torch" if for_torch else "numpy").adopt(
        np.empty(shape, STORAGE[dtype]), bfloat16
    )


def _check_output(out: Any, shape: tuple[int, ...], dtype: DataType, on_host: bool) -> int:
    """Checks `out`, and returns its address."""
    info, count = inspect_output("out", out), math.prod(shape)
    if str(info.dtype) != str(dtype):
        raise TypeError(f"out must hold {dtype}, not {info.dtype}")
    if info.shape not in (shape, (count,)):
        raise ValueError(f"out must have the shape {shape}, not {info.shape}")
    if info.on_host != on_host:
        raise ValueError(
            f"out must be in {'host' if on_host else 'device'} memory, like the images"
        )
    return info.address
