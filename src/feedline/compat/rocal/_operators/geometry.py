"""Operators that resize, crop and flip."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from feedline._interface.support import _checks
from feedline.compat.rocal._arguments import length, three_values
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._graph import Amount, Edit, Extent, Node
from feedline.compat.rocal._operators.nodes import (
    Output,
    edited,
    images_of,
    like,
    mark_normalized,
    same_slot,
)
from feedline.compat.rocal._operators.sizes import Resize, Resizing
from feedline.compat.rocal._operators.windows import ParameterWindow, crop_at, rounded


def resize(images: Node, **arguments: Unpack[Resizing]) -> Node:
    """Resizes images. LINEAR does not antialias; TRIANGULAR is its antialiased form."""
    step, output = Resize.parse("resize", arguments)
    source = step.source_for(images_of("resize", images))
    return edited("resize", source, step, output, lambda: step.extent(source))


def flip(
    images: Node, *, horizontal: Amount = 0, vertical: Amount = 0, **output: Unpack[Output]
) -> Node:
    """Flips each image for which the argument is not 0."""
    across = _mirror(images_of("flip", images), "horizontal", horizontal)
    down = images.graph.amount("vertical", vertical, (0, 1), whole=True)

    def edit(flow: Flow) -> None:
        across(flow)
        flow.plan.flip_vertically(flow[down] != 0)

    return edited("flip", images, edit, output)


def crop(
    images: Node,
    *,
    crop: Sequence[float] = (0, 0),
    crop_pos_x: Amount = 0.5,
    crop_pos_y: Amount = 0.5,
    crop_pos_z: float = 0.5,
    crop_w: float = 0,
    crop_h: float = 0,
    crop_d: float = 1,
    **output: Unpack[Output],
) -> Node:
    """Crops at a position from 0 to 1. Without a size, the window is random.

    Images have no depth, so `crop_pos_z` and `crop_d` have no effect.
    """
    size = _crop_size(crop, crop_h, crop_w)
    if any(size):
        return _cropped("crop", images, size, crop_pos_y, crop_pos_x, output)

    def edit(flow: Flow) -> None:
        uniform, plan = flow.rng.uniform, flow.plan
        height, width = (rounded(uniform(0.55, 0.95) * of) for of in (plan.heights, plan.widths))
        crop_at(flow, height, width, uniform(), uniform())

    return edited("crop", images_of("crop", images), edit, output, same_slot(images))


def center_crop(
    images: Node,
    *,
    crop: Sequence[float] = (0, 0),
    crop_h: float = 0,
    crop_w: float = 0,
    crop_d: float = 1,
    **output: Unpack[Output],
) -> Node:
    """Crops the centre to `crop`, which is (height, width). A side of 0 is kept whole."""
    return _cropped("center_crop", images, _crop_size(crop, crop_h, crop_w), 0.5, 0.5, output)


def crop_mirror_normalize(
    images: Node,
    *,
    crop: Sequence[float] = (0, 0),
    crop_pos_x: Amount = 0.5,
    crop_pos_y: Amount = 0.5,
    crop_w: float = 0,
    crop_h: float = 0,
    mean: Sequence[float] = (0.0,),
    std: Sequence[float] = (1.0,),
    mirror: Amount = 1,
    image_type: Any = None,
    **output: Unpack[Output],
) -> Node:
    """Crops, mirrors and computes (x - mean) / std. By default it mirrors and gives uint8."""
    name, size = "crop_mirror_normalize", _crop_size(crop, crop_h, crop_w)
    cropped = _cropped(name, images, size, crop_pos_y, crop_pos_x, output)
    return _then_normalized(cropped, mirror, mean, std)


def resize_mirror_normalize(
    images: Node,
    *,
    mean: Sequence[float] = (0.0,),
    std: Sequence[float] = (1.0,),
    mirror: Amount = 1,
    **arguments: Unpack[Resizing],
) -> Node:
    """Resizes, mirrors and computes (x - mean) / std. By default it mirrors and gives uint8."""
    return _then_normalized(resize(images, **arguments), mirror, mean, std)


def random_crop(
    images: Node,
    *,
    crop_area_factor: Amount = (0.08, 1),
    crop_aspect_ratio: Amount = (0.75, 1.333333),
    crop_pox_x: Amount = 0,
    crop_pox_y: Amount = 0,
    num_attempts: int = 20,
    all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True,
    ltrb: bool = True,
    **output: Unpack[Output],
) -> Node:
    """Crops a share of the area. The position, spelled as in rocAL, runs from 0 to 1.

    Boxes have no say in the window, so as in rocAL the last three arguments have no effect.
    """
    amount = images_of("random_crop", images).graph.amount
    window = ParameterWindow(
        amount("crop_area_factor", crop_area_factor, (0.08, 1), 0),
        amount("crop_aspect_ratio", crop_aspect_ratio, (0.75, 1.333333), 0),
        amount("crop_pox_x", crop_pox_x, (0, 1), 0, 1),
        amount("crop_pox_y", crop_pox_y, (0, 1), 0, 1),
        _checks.integer("num_attempts", num_attempts, 1),
    )
    return edited("random_crop", images, window, output, same_slot(images))


def resize_crop(
    images: Node,
    *,
    crop_area_factor: Amount = None,
    crop_aspect_ratio: Amount = None,
    x_drift: Amount = None,
    y_drift: Amount = None,
    **arguments: Unpack[Resizing],
) -> Node:
    """Crops first, as random_crop does, and then resizes."""
    amount = images_of("resize_crop", images).graph.amount
    window = ParameterWindow(
        amount("crop_area_factor", crop_area_factor, (0.08, 0.99), 0),
        amount("crop_aspect_ratio", crop_aspect_ratio, (0.75, 1.333), 0),
        amount("x_drift", x_drift, (0.01, 0.99), 0, 1),
        amount("y_drift", y_drift, (0.01, 0.99), 0, 1),
        attempts=5,
    )
    cropped = edited("resize_crop", images, window, like(images), same_slot(images))
    return resize(cropped, **arguments)


def resize_crop_mirror(
    images: Node,
    *,
    crop_w: float = 0,
    crop_h: float = 0,
    mirror: Amount = 1,
    **arguments: Unpack[Resizing],
) -> Node:
    """Takes the top-left corner, resizes it and mirrors it."""
    name, size = "resize_crop_mirror", _crop_size((), crop_h, crop_w)
    corner = _cropped(name, images, size, 0, 0, like(images_of(name, images)))
    return _then(resize(corner, **arguments), _mirror(images, "mirror", mirror))


def roi_resize(
    images: Node,
    *,
    roi_w: Amount = 0,
    roi_h: Amount = 0,
    roi_pos_x: Amount = 0,
    roi_pos_y: Amount = 0,
    **arguments: Unpack[Resizing],
) -> Node:
    """Resizes a window that is given in pixels. One that sticks out is moved into the image."""
    amount = images_of("roi_resize", images).graph.amount
    given = {"roi_h": roi_h, "roi_w": roi_w, "roi_pos_y": roi_pos_y, "roi_pos_x": roi_pos_x}
    window = [amount(name, value or 0, least=0) for name, value in given.items()]

    def edit(flow: Flow) -> None:
        height, width, top, left = (flow[part].clip(0).astype(np.int64) for part in window)
        down = top / (flow.plan.heights - height).clip(1)
        crop_at(flow, height, width, down, left / (flow.plan.widths - width).clip(1))

    return resize(edited("roi_resize", images, edit, like(images), same_slot(images)), **arguments)


def resize_crop_fixed(
    images: Node,
    *,
    crop_w: Amount = 0,
    crop_h: Amount = 0,
    crop_pos_x: Amount = 0,
    crop_pos_y: Amount = 0,
    **arguments: Unpack[Resizing],
) -> Node:
    """Does what roi_resize does, under its older name and keywords."""
    return roi_resize(
        images, roi_w=crop_w, roi_h=crop_h, roi_pos_x=crop_pos_x, roi_pos_y=crop_pos_y, **arguments
    )


def _crop_size(crop: Sequence[float], height: float, width: float) -> tuple[int, int]:
    sides = [length("crop", side) for side in np.ravel(crop).tolist()]
    if len(sides) > 3:
        raise ValueError(f"crop must be (height, width) or (depth, height, width), not {crop!r}")
    if any(sides[-2:]):
        return sides[-2:][0], sides[-1]
    return length("crop_h", height), length("crop_w", width)


def _cropped(
    name: str, images: Node, size: tuple[int, int], down: Amount, across: Amount, output: Output
) -> Node:
    amount = images_of(name, images).graph.amount
    y, x = amount("crop_pos_y", down, (0, 1), 0, 1), amount("crop_pos_x", across, (0, 1), 0, 1)

    def extent() -> Extent:
        whole = size if all(size) else images.extent().slot
        return Extent((size[0] or whole[0], size[1] or whole[1]))

    return edited(name, images, lambda flow: crop_at(flow, *size, flow[y], flow[x]), output, extent)


def _mirror(images: Node, name: str, value: Amount) -> Edit:
    chosen = images.graph.amount(name, value, (0, 1), whole=True)
    return lambda flow: flow.plan.flip_horizontally(flow[chosen] != 0)


def _then(node: Node, second: Edit) -> Node:
    """Extends a new node's edit."""
    first = node.edit
    assert first is not None

    def edit(flow: Flow) -> None:
        first(flow)
        second(flow)

    node.edit = edit
    return node


def _then_normalized(node: Node, mirror: Amount, mean: Any, std: Any) -> Node:
    means, deviations = _per_channel("mean", mean, node), _per_channel("std", std, node)
    if not deviations.all():
        raise ValueError(f"std must not be zero, but is {std!r}")
    mark_normalized(node, 1 / deviations, -means / deviations)
    mirrored = _then(node, _mirror(node, "mirror", mirror))
    return _then(mirrored, lambda flow: flow.scale(1 / deviations, -means / deviations))


def _per_channel(name: str, given: Any, node: Node) -> Any:
    # Scripts pass three values for grey images too, of which rocAL takes the first.
    return np.array(three_values(name, given)[: node.channels])[:, None]
