"""Operators that take any array, and not only images."""

import builtins
import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import Floats, _checks
from feedline.compat.rocal._arguments import parse_dtype, require_float
from feedline.compat.rocal._constants import DataType, Layout, OutOfBounds
from feedline.compat.rocal._graph import Amount, BadSample, Node
from feedline.compat.rocal._operators.nodes import Output, edited, like, mark_normalized, node_of
from feedline.compat.rocal._parameters import Parameter


def copy(data: Node, **output: Unpack[Output]) -> Node:
    """Returns its input. Images may change their layout and type."""
    if node_of("copy", data).channels:
        return edited("copy", data, lambda flow: None, like(data) | output)
    if output.keys() - {"device"}:
        raise TypeError(f"only images can change their layout or type, and this is {data!r}")
    return data


def transpose(
    data: Node,
    *,
    perm: Sequence[int] = (),
    output_layout: Layout = Layout.NONE,
    output_dtype: DataType = DataType.UINT8,
    device: Any = None,
) -> Node:
    """Reorders each sample's axes, by default in reverse. `output_layout` names the result.

    As in rocAL, the type stays whatever `output_dtype` is.
    """
    rank = node_of("transpose", data).rank
    axes = list(perm) or list(range(rank))[::-1]
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"perm must be an order of the axes 0 to {rank - 1}, not {perm!r}")
    return data.array_step(
        "transpose",
        lambda array, rng: array.transpose(axes),
        dtype=data.dtype,
        layout=Layout.parse("output_layout", output_layout),
        slot=lambda shape: tuple(shape[axis] for axis in axes),
    )


def log1p(data: Node, *, output_datatype: DataType = DataType.FLOAT, device: Any = None) -> Node:
    """Computes ln(1 + |x|). As in rocAL, the result is float32 whatever `output_datatype` is."""
    return node_of("log1p", data).array_step(
        "log1p", lambda array, _: np.log1p(np.abs(array, dtype="f4"))
    )


def tensor_add_tensor_float(
    first: Node | Parameter, second: Node | Amount, *, output_datatype: DataType = DataType.FLOAT
) -> Node | Parameter:
    """Computes first + second, as float32. `second` may have one number for each sample."""
    require_float("output_datatype", output_datatype)
    return _operand("tensor_add_tensor_float", first) + second


def tensor_mul_scalar_float(
    data: Node | Parameter, *, scalar: Amount = 1.0, output_datatype: DataType = DataType.FLOAT
) -> Node | Parameter:
    """Computes data * scalar, as float32."""
    require_float("output_datatype", output_datatype)
    return _operand("tensor_mul_scalar_float", data) * scalar


def normalize(
    data: Node,
    *,
    axes: Sequence[int] = (),
    mean: Sequence[float] = (),
    stddev: Sequence[float] = (),
    scale: float = 1.0,
    shift: float = 0.0,
    output_datatype: DataType = DataType.FLOAT,
    device: Any = None,
) -> Node:
    """Computes scale * (x - mean) / stddev + shift. A deviation of 0 counts as 1.

    Args:
        axes: the axes of a sample over which a missing mean or deviation is computed; by default
            all of them.
        mean, stddev: repeated over the positions of the other axes.
    """
    rank = node_of("normalize", data).rank
    reduced = {_checks.integer("axes", axis, -rank, rank - 1) % rank for axis in axes}
    means, deviations = (
        np.array(_checks.reals("mean", mean)),
        np.array(_checks.reals("stddev", stddev)),
    )
    scale, shift = _checks.real("scale", scale), _checks.real("shift", shift)
    dtype = parse_dtype("output_datatype", output_datatype)
    if not means.size or not deviations.size:
        reduced = reduced or set(range(rank))
    elif data.channels and _are_per_channel(data, reduced, {means.size, deviations.size}):
        # The executor applies these as it stores the pixels, and image operators can follow.
        multiplier = np.resize(scale / np.where(deviations, deviations, 1), (data.channels, 1))
        offset = shift - means[:, None] * multiplier
        output = like(data) | Output(output_dtype=output_datatype)
        node = edited("normalize", data, lambda flow: flow.scale(multiplier, offset), output)
        mark_normalized(node, multiplier, offset)
        return node

    def compute(array: NDArray[Any], rng: Any) -> NDArray[Any]:
        if not array.size:
            return array.astype(dtype)
        left = tuple(1 if axis in reduced else side for axis, side in enumerate(array.shape))
        over = tuple(reduced)
        centre = (
            _repeated("mean", means, left) if means.size else array.mean(over, "f8", keepdims=True)
        )
        # The subtraction is in float64, since a large mean would swallow a small variation.
        centred = np.subtract(array, centre, out=np.empty(array.shape, "f4"), casting="same_kind")
        if deviations.size:
            spread = _repeated("stddev", deviations, left)
        else:
            spread = np.sqrt(np.square(centred).mean(over, "f8", keepdims=True))
        centred *= (scale / np.where(spread, spread, 1)).astype(np.float32)
        centred += shift
        return _as_type(centred, dtype)

    return data.array_step("normalize", compute, dtype=dtype)


def slice(
    data: Node,
    *,
    anchor: Sequence[Node | int] = (),
    shape: Sequence[Node | int] = (),
    fill_values: Sequence[float] = (0.0,),
    out_of_bounds_policy: OutOfBounds = OutOfBounds.ERROR,
    rocal_tensor_output_type: DataType = DataType.FLOAT,
) -> Node:
    """Cuts a window out of each sample, along its first axes.

    Args:
        anchor, shape: the window's start and size: a list of one node, as nonsilent_region gives
            them, or a list of integers.
        fill_values: for `types.PAD`: one number, or one for each position of the last axis.
        out_of_bounds_policy: for a window that does not lie within its sample: `PAD` fills the
            rest, `TRIMTOSHAPE` shortens it, and `ERROR` makes a bad sample.
    """
    policy = OutOfBounds.parse("out_of_bounds_policy", out_of_bounds_policy)
    dtype = parse_dtype("rocal_tensor_output_type", rocal_tensor_output_type)
    fill = np.array(_checks.reals("fill_values", fill_values) or [0])
    starts = _integers("anchor", node_of("slice", data), anchor)
    sizes = _integers("shape", data, shape)
    known = () if isinstance(shape[0], Node) else _checks.reals("shape", shape, 0)

    def cut(array: NDArray[Any], start: NDArray[Any], size: NDArray[Any], rng: Any) -> NDArray[Any]:
        if start.size != size.size or start.size > array.ndim or (size < 0).any():
            raise BadSample(f"slice cannot cut the shape {size} at {start} out of {array.shape}")
        start, size = start.ravel().astype(np.int64), size.ravel().astype(np.int64)
        first, end = (ends.clip(0, array.shape[: len(start)]) for ends in (start, start + size))
        inside = array[tuple(map(builtins.slice, first, end))]
        if policy == OutOfBounds.TRIMTOSHAPE or (end - first == size).all():
            return _as_type(inside, dtype)
        if policy == OutOfBounds.ERROR:
            raise BadSample(
                f"slice's window of {size.tolist()} at {start.tolist()} does not lie within its "
                f"shape {array.shape}; pass out_of_bounds_policy=types.PAD or types.TRIMTOSHAPE"
            )
        padded = np.empty((*size, *array.shape[len(size) :]), dtype)
        padded[...] = _as_type(_repeated("fill_values", fill, padded.shape[-1:]), dtype)
        if inside.size:
            padded[tuple(map(builtins.slice, first - start, end - start))] = _as_type(inside, dtype)
        return padded

    node = data.array_step(
        "slice",
        cut,
        starts,
        sizes,
        dtype=dtype,
        slot=lambda own: (*map(int, known), *own[len(known) :]),
    )
    if known:  # padding may have made a sound longer than any in the data
        extent = node.extent
        node.extent = lambda: extent()._replace(seconds=None)
    return node


def _operand(name: str, value: Any) -> Node | Parameter:
    return value if isinstance(value, Parameter) else node_of(name, value)


def _are_per_channel(images: Node, reduced: set[int], lengths: set[int]) -> bool:
    """Returns whether lists of these lengths, repeated, give each channel one value."""
    if lengths == {1} or not lengths <= {1, images.channels}:
        return lengths == {1}
    last = images.rank - 1
    axis = last if images.layout == Layout.NHWC else last - 2
    if axis in reduced or not reduced.issuperset(range(axis + 1, images.rank)):
        others = [other for other in range(images.rank) if other != axis]
        raise ValueError(
            f"for a mean and a stddev of each channel of {images!r}, pass axes={others}"
        )
    return True


def _repeated(name: str, values: Floats, shape: tuple[int, ...]) -> Floats:
    if math.prod(shape) % values.size:
        raise BadSample(f"the {values.size} values of {name} do not fill the shape {shape}")
    return np.resize(values, shape) if values.size > 1 else values


def _integers(name: str, data: Node, given: Sequence[Node | int]) -> Node:
    """Returns the node of slice's anchor or shape."""
    if not isinstance(given, list | tuple) or not given:
        raise TypeError(f"{name} must be a list of one node or of integers, not {given!r}")
    if len(given) == 1 and isinstance(given[0], Node):
        return given[0]
    numbers = np.array([_checks.integer(name, number, -(2**31), 2**31) for number in given])
    return data.array_step(name, lambda array, rng: numbers, dtype=numbers.dtype)


def _as_type(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype == np.uint8 and values.dtype != dtype:
        values = np.rint(values).clip(0, 255)
    return values.astype(dtype, copy=False)
