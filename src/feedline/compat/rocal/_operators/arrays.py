"""Operators that take any array, and not only images."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._graph import Amount, Extent, Node
from feedline.compat.rocal._operators.nodes import Output, edited, like, node_of


def copy(data: Node, **output: Unpack[Output]) -> Node:
    """Keeps the layout and the type, unless told otherwise."""
    if node_of("copy", data).channels:
        return edited("copy", data, lambda flow: None, like(data) | output)
    if output.keys() - {"device"}:
        raise TypeError(f"only images can change their layout or type, and this is {data!r}")
    return data


def transpose(
    data: Node, *, perm: Sequence[int] = (), output_layout: Layout = Layout.NONE, device: Any = None
) -> Node:
    """Reorders each sample's axes, by default in reverse. `output_layout` names the result."""
    rank = 3 if node_of("transpose", data).channels else len(data.slot_shape)
    axes = list(perm) or list(range(rank))[::-1]
    if sorted(axes) != list(range(rank)):
        raise ValueError(f"perm must be an order of the axes 0 to {rank - 1}, not {perm!r}")
    node = data.array_step("transpose", lambda array, rng: array.transpose(axes), dtype=data.dtype)
    node.layout = Layout.parse("output_layout", output_layout)
    node.extent = lambda: Extent(tuple(np.array(data.slot_shape)[axes].tolist()))
    return node


def log1p(data: Node, *, device: Any = None) -> Node:
    """ln(1 + |x|), as float32."""
    return node_of("log1p", data).array_step(
        "log1p", lambda array, _: np.log1p(np.abs(array, dtype="f4"))
    )


def tensor_add_tensor_float(first: Node, second: Node) -> Node:
    """first + second, as float32."""
    return node_of("tensor_add_tensor_float", first) + second


def tensor_mul_scalar_float(data: Node, *, scalar: Amount = 1.0) -> Node:
    """data * scalar, as float32."""
    return node_of("tensor_mul_scalar_float", data) * scalar
