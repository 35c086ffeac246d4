"""Helpers that check an operator's input and add its node."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from feedline._interface.support import Floats
from feedline.compat.rocal._arguments import DTYPES, parse_dtype, parse_layout
from feedline.compat.rocal._constants import DataType, Layout
from feedline.compat.rocal._graph import Edit, Extent, Function, Node
from feedline.compat.rocal._parameters import Parameter


class Output(TypedDict, total=False):
    """The keywords that every image operator takes. As in rocAL, `device` has no effect."""

    device: Any
    output_layout: Layout
    output_dtype: DataType


def node_of(name: str, value: Any) -> Node:
    if not isinstance(value, Node):
        raise TypeError(f"{name} takes the result of a decoder or an operator, not {value!r}")
    return value


def images_of(name: str, value: Any) -> Node:
    if not node_of(name, value).channels:
        raise TypeError(f"{name} works on 8-bit images of 1 or 3 channels, not on {value!r}")
    return node_of(name, value)


def pixels_of(name: str, value: Any) -> Node:
    """Checks that an input is images whose values still run from 0 to 255."""
    node = images_of(name, value)
    if node.normalized:
        raise ValueError(
            f"{name} works on pixels from 0 to 255, so it must come before normalising"
        )
    return node


def fixed(height: int, width: int) -> Callable[[], Extent]:
    return lambda: Extent((height, width))


def same_slot(node: Node) -> Callable[[], Extent]:
    """Returns the extent for an operator that makes images smaller."""
    return lambda: Extent(node.extent().slot)


def edited(
    name: str, images: Node, edit: Edit, output: Output, extent: Callable[[], Extent] | None = None
) -> Node:
    """Adds a node that edits the Plan of its input."""
    node = _node(name, [images], output, extent)
    node.edit, node.normalized = edit, images.normalized and node.dtype.kind == "f"
    return node


def computed(
    name: str, inputs: Sequence[Node], function: Function, output: Output, *parameters: Parameter
) -> Node:
    """Adds a NumPy step, whose function takes and returns one image as HWC pixels."""
    node = _node(name, [pixels_of(name, images) for images in inputs], output, None)
    node.function = _for_each_frame(function, len(inputs)) if node.frames else function
    node.parameters = parameters
    return node


def _for_each_frame(function: Function, inputs: int) -> Function:
    """Applies a function to the frames of a sequence, all with the same random numbers."""

    def apply(*arguments: Any) -> NDArray[Any]:
        rng, *values = arguments[inputs:]
        frames = zip(*arguments[:inputs], strict=True)
        return np.stack([function(*images, copy.deepcopy(rng), *values) for images in frames])

    return apply


def mark_normalized(node: Node, multiplier: Floats, offset: Floats) -> None:
    """Records a node's factors, so that later operators and iterators do not apply them again."""
    if offset.any() or (multiplier != 1).any():
        node.factors = multiplier.ravel(), offset.ravel()
        node.normalized |= node.dtype.kind == "f"


def _node(
    name: str, inputs: Sequence[Node], output: Output, extent: Callable[[], Extent] | None
) -> Node:
    for keyword in output.keys() - Output.__annotations__.keys():
        raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
    first = inputs[0]
    return Node(
        first.graph,
        name,
        tuple(inputs),
        parse_layout("output_layout", output.get("output_layout", Layout.NHWC), first.frames > 0),
        parse_dtype("output_dtype", output.get("output_dtype", DataType.UINT8)),
        first.channels,
        extent or first.extent,
        frames=first.frames,
    )


def like(node: Node) -> Output:
    """Returns the keywords that keep a node's layout and type."""
    constants = {dtype: constant for constant, dtype in DTYPES.items()}
    return Output(output_layout=node.layout, output_dtype=constants[node.dtype])
