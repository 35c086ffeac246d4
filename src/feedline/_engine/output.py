"""Puts pictures and other fields into the form in which the user gets them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from feedline import _checks
from feedline._backends.base import Backend
from feedline._backends.clip_layout import put_channels_first
from feedline._backends.output_buffer import OutputBuffer
from feedline._data.frameworks import map_nested
from feedline._data.ragged import grouped
from feedline._data.tensor_batch import TensorBatch
from feedline._plan.layer import FinishedPlan, Layer, Role
from feedline._plan.objects import Objects
from feedline._plan.output import DataType, Format
from feedline._plan.trace import Trace
from feedline._runtime.workers import Workers
from feedline._types import Ints

Layout: TypeAlias = Literal["NCHW", "NHWC", "NTCHW", "NCTHW", "NTHWC"]


class OutputFormat(NamedTuple):
    """The loader's `layout`, `dtype` and `ragged`."""

    channels_last: bool = False
    dtype: DataType | None = None
    ragged: bool = False
    # Whether a clip has its channels before its frames.
    frames_inside: bool = False

    @classmethod
    def parse(cls, layout: Layout, dtype: Any, ragged: bool = False) -> "OutputFormat":
        """Checks the loader's arguments."""
        return cls(
            _checks.choice("layout", layout, get_args(Layout)).endswith("C"),
            None if dtype is None else DataType.parse("dtype", dtype),
            _checks.boolean("ragged", ragged),
            layout == "NCTHW",
        )


def format_for(layer: Layer, output: OutputFormat, backend: Backend) -> Format:
    """Returns how a layer's results are stored. The loader's `dtype` applies only to images."""
    dtype = layer.dtype if output.dtype is None or layer.role != Role.IMAGE else output.dtype
    if dtype == DataType.UINT8 and layer.dtype != DataType.UINT8:
        raise ValueError(
            "dtype is uint8, but the transforms make floats; "
            "remove dtype, or Normalize, ToTensor and ToDtype"
        )
    if dtype == DataType.BFLOAT16 and backend.name == "numpy":
        raise ValueError('NumPy has no bfloat16; pass framework="torch", or use float16')
    return Format(dtype, output.channels_last)


def require_stackable(layer: Layer, plan: FinishedPlan, place: Callable[[int], str]) -> None:
    """Refuses a batch whose samples differ in size or in their number of frames."""
    if plan.size is None:
        heights, widths = plan.heights, plan.widths
        row = int(((heights != heights[0]) | (widths != widths[0])).argmax())
        raise ValueError(
            f"the images of a batch differ in size: {place(0)} is {heights[0]} high and "
            f"{widths[0]} wide, {place(row)} is {heights[row]} high and {widths[row]} wide; add "
            "Resize((height, width)), CenterCrop or RandomResizedCrop, or pass ragged=True"
        )
    if (frames := layer.frames) is not None and (row := int((frames != frames[0]).argmax())):
        raise ValueError(
            f"the clips of a batch differ in length: {place(0)} has {frames[0]} pictures in "
            f"{layer.name}, and {place(row)} has {frames[row]}; give all as many, or pass "
            "ragged=True"
        )


def pictures_of(
    layer: Layer,
    buffer: OutputBuffer,
    sizes: FinishedPlan,
    counts: Ints | None,
    output: OutputFormat,
    backend: Backend,
    workers: Workers,
) -> Any:
    """Returns a layer's results as one array, or as a TensorBatch.

    Args:
        sizes: the plan with one program for each sample.
        counts: each sample's number of pictures, unless it has one.
    """
    bfloat16, is_mask = buffer.format.dtype == DataType.BFLOAT16, layer.role == Role.MASK
    # Where a sample's pictures have their axis.
    axis = int(output.frames_inside and counts is not None and not is_mask)
    if axis and counts is not None:
        put_channels_first(buffer, counts, workers)
    if not output.ragged and layer.table is None:
        array = buffer.stacked()
        if is_mask or counts is not None:
            shape = array.shape[1:] if not is_mask or sizes.size is None else sizes.size
            several = [] if counts is None else [-1]
            array = array.reshape(sizes.samples, *shape[:axis], *several, *shape[axis:])
        return backend.adopt(array, bfloat16)
    sides = {"H": sizes.heights, "W": sizes.widths, "C": np.full(sizes.samples, sizes.channels)}
    layout = "HW" if is_mask else buffer.format.layout
    if counts is not None:
        layout, sides["F"] = f"{layout[:axis]}F{layout[axis:]}", counts
    shapes, named = np.column_stack([sides[side] for side in layout]), None if is_mask else layout
    return TensorBatch._from_packed(backend.adopt(buffer.values, bfloat16), shapes, named)


def column_of(table: Objects, name: str) -> Any:
    """Returns a column of a table, with an entry for each sample."""
    column, counts = table.delivered(name), table.counts
    if isinstance(table, Trace):
        return column
    if name in table.points and table.points[name].single:
        column = column[:, 0]
    if column.dtype.kind in "biuf":
        return grouped(column, counts)
    return [part.tolist() for part in np.split(column, counts.cumsum()[:-1])]


def handed_over(value: Any, backend: Backend) -> Any:
    """Converts a field to the user's framework.

    Containers such as TensorBatch convert themselves.
    """
    if isinstance(value, np.ndarray):
        return backend.adopt(value)
    if convert := getattr(value, "_for_framework", None):
        return convert(backend)
    return map_nested(backend.adopt, value) if backend.on_device else value
