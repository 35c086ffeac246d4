"""The transfer functions of rocAL's C API. `context` is a Pipeline, and errors are raised."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import to_tensor
from feedline._interface.support import _checks
from feedline.compat.rocal._arguments import DTYPES, LAYOUT_NAMES, flag, parse_layout
from feedline.compat.rocal._buffers import fill, filling, is_address
from feedline.compat.rocal._constants import DataType, ExternalMode, Layout, MemoryType, Status
from feedline.compat.rocal._context import Context
from feedline.compat.rocal._data.external import Feed
from feedline.compat.rocal._graph import Node
from feedline.compat.rocal._memory import beside, dtype_of
from feedline.compat.rocal._tensor import Tensor


def rocalCopyToOutput(context: Context, out_ptr: Any, out_size: int | None = None) -> Status:
    """Copies the only output to host memory, byte for byte.

    `out_size` is in bytes, and must equal the batch's. An array may go without it.
    """
    values, _ = _only_output(context)
    if out_size != values.nbytes and (out_size is not None or is_address(out_ptr)):
        raise ValueError(f"out_size must be the batch's {values.nbytes:,} bytes, not {out_size}")
    fill(out_ptr, values, MemoryType.HOST_MEMORY, None, takes_bytes=True)
    return Status.OK


def rocalToTensor(
    context: Context,
    out_ptr: Any,
    tensor_format: Layout,
    tensor_output_type: DataType,
    multiplier0: float = 1.0,
    multiplier1: float = 1.0,
    multiplier2: float = 1.0,
    offset0: float = 0.0,
    offset1: float = 0.0,
    offset2: float = 0.0,
    reverse_channels: bool = False,
    output_mem_type: MemoryType | None = None,
    max_roi_height: int = 0,
    max_roi_width: int = 0,
) -> Status:
    """Writes `pixel * multiplier + offset` of the only output, which must be uint8.

    Channels are reversed first. If both of `max_roi_*` are given, only that corner is written.
    """
    pixels, node = _only_output(context)
    if dtype_of(pixels) != np.uint8 or not node.channels:
        raise TypeError(f"rocalToTensor converts uint8 images, not {node!r}; use copy_data")
    layout = parse_layout("tensor_format", tensor_format, is_sequence=node.frames > 0)
    dtype = DataType.parse(
        "tensor_output_type", tensor_output_type, DataType.FLOAT, DataType.FLOAT16
    )
    pixels = pixels.reshape(-1, *pixels.shape[-3:])  # the frames of sequences, one after another
    height, width = pixels.shape[1:3] if node.layout == Layout.NHWC else pixels.shape[2:]
    roi = (
        _checks.integer("max_roi_height", max_roi_height, 0, height),
        _checks.integer("max_roi_width", max_roi_width, 0, width),
    )
    size, channels = roi if all(roi) else (height, width), node.channels
    shape = (len(pixels), *((*size, channels) if layout == Layout.NHWC else (channels, *size)))
    with filling(out_ptr, shape, DTYPES[dtype], output_mem_type, context._devices) as out:
        to_tensor(
            beside(out, pixels),
            out,
            layout=LAYOUT_NAMES[layout],
            multiplier=(multiplier0, multiplier1, multiplier2)[:channels],
            offset=(offset0, offset1, offset2)[:channels],
            reverse_channels=flag("reverse_channels", reverse_channels),
            max_roi=size,
            input_layout=LAYOUT_NAMES[node.layout],
        )
    return Status.OK


def rocalSetOutputs(context: Context, num_of_outputs: int, output_images: Sequence[Node]) -> None:
    """Appends to the outputs. As in rocAL, the list decides how many there are."""
    checked_context(context).set_outputs(*output_images)


def rocalGetOutputTensors(context: Context) -> list[Tensor]:
    """Returns the current batch's outputs, without copying or advancing."""
    return checked_context(context).get_output_tensors()


def rocalExternalSourceFeedInput(
    context: Context,
    input_images_names: Sequence[Any] | None,
    is_labels: Any,
    input_buffer: Sequence[Any] | None,
    roi_xywh: Sequence[Any] | None,
    max_width: int,
    max_height: int,
    channels: int,
    mode: ExternalMode,
    layout: Layout,
    eos: bool,
    *,
    labels: Any = None,
) -> Status:
    """Queues copies of some samples for `fn.external_source`. Any thread may call it.

    Args:
        is_labels: the labels themselves, as in rocAL's Python binding; or a flag, with `labels`.
        roi_xywh: for each buffer, a ROIxywh or (x, y, w, h). Only `w` and `h` count.
        max_width, max_height, channels, layout: the form of raw buffers.
        eos: whether these samples are the last of the epoch.
    """
    feed = checked_context(context)._graph.supply
    if not isinstance(feed, Feed):
        raise RuntimeError("this pipeline cannot be fed: it has no fn.external_source")
    mode = ExternalMode.parse("mode", mode, feed.mode)
    if mode == ExternalMode.EXTSOURCE_RAW_UNCOMPRESSED:
        feed.require_block(max_height, max_width, channels)
        layout = parse_layout("layout", layout)
    if np.ndim(is_labels):
        if labels is not None:
            raise TypeError("the labels were passed twice, as is_labels and as labels")
        labels = is_labels if len(is_labels) else None
    items = input_images_names if mode == ExternalMode.EXTSOURCE_FNAME else input_buffer
    if isinstance(items, str | bytes):
        raise TypeError("the names or buffers must be a list; write [item] for one")
    regions = () if roi_xywh is None else roi_xywh
    feed.add(() if items is None else items, labels, regions, layout, flag("eos", eos))
    return Status.OK


def checked_context(context: Any) -> Context:
    if not isinstance(context, Context):
        raise TypeError(f"context must be a Pipeline or its get_handle(), not {context!r}")
    return context


def _only_output(context: Context) -> tuple[Any, Node]:
    outputs = checked_context(context)._current.outputs
    if len(outputs) != 1:
        raise ValueError(
            f"this needs a pipeline with one output, not {len(outputs)}; use each one's copy_data"
        )
    return outputs[0].values(), context._graph.outputs[0]
