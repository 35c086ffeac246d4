"""Operators on labels and boxes. Those travel beside the images, so inputs are placeholders."""

from collections.abc import Sequence
from typing import Any, TypeAlias, Unpack

import numpy as np

from feedline._interface.support import Floats, _checks
from feedline.compat.rocal._anchors import BoxEncoder, BoxMatcher
from feedline.compat.rocal._arguments import flag, length
from feedline.compat.rocal._graph import Amount, Node, current_graph
from feedline.compat.rocal._operators.nodes import Output, edited, images_of, same_slot
from feedline.compat.rocal._operators.windows import BoxWindow

Placeholder: TypeAlias = list[Any]


def one_hot(labels: Any = None, num_classes: int = 0, *, device: Any = None) -> Placeholder:
    """Makes the iterators give one-hot labels. Label k is column k."""
    current_graph().classes = _checks.integer("num_classes", num_classes, 1)
    return []


def random_bbox_crop(
    *inputs: Any,
    all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True,
    aspect_ratio: Sequence[float] | None = None,
    bbox_layout: str = "",
    threshold_type: str = "iou",
    thresholds: Sequence[float] | None = None,
    crop_shape: Sequence[int] | None = None,
    num_attempts: int = 1,
    scaling: Sequence[float] | None = None,
    seed: int = 1,
    shape_layout: str = "",
    input_shape: Any = None,
    total_num_attempts: int = 0,
    ltrb: bool = True,
    labels: Any = None,
    device: Any = None,
) -> tuple[Placeholder, Placeholder, Placeholder, Placeholder]:
    """Chooses the window that `decoders.image_slice` takes. Boxes become fractions of the image.

    The reader knows the boxes' layout and the images' sizes, and the pipeline has the seed, so
    `bbox_layout`, `ltrb`, `input_shape` and `seed` have no effect.
    """
    usual, graph, size = BoxWindow(), current_graph(), None
    if graph.supply is not None:
        raise ValueError("random_bbox_crop must come before decoders.image_slice, which applies it")
    levels = _checks.reals("thresholds", thresholds) if thresholds else usual.thresholds[1:]
    if crop_shape is not None and any(crop_shape):
        if len(crop_shape) != 2:
            raise ValueError(f"crop_shape must be (width, height), not {crop_shape!r}")
        first, second = (length("crop_shape", side) for side in crop_shape)
        order = _checks.choice("shape_layout", shape_layout or "WH", ("WH", "HW"))
        size = (second, first) if order == "HW" else (first, second)
    attempts = _checks.integer("num_attempts", num_attempts, 1)
    total = _checks.integer("total_num_attempts", total_num_attempts, 0)
    graph.box_crop = BoxWindow(
        thresholds=[*[None] * flag("allow_no_crop", allow_no_crop), *levels],
        sides=_checks.interval("scaling", scaling or usual.sides, 0, 1),
        ratio=_checks.interval("aspect_ratio", aspect_ratio or usual.ratio, 0),
        attempts=attempts,
        rounds=-(-total // attempts) or usual.rounds,
        all_boxes=flag("all_boxes_above_threshold", all_boxes_above_threshold),
        by_box=_checks.choice("threshold_type", threshold_type, ("iou", "overlap")) == "overlap",
        size=size,
    )
    graph.boxes_are_fractions = True
    return [], [], [], []


def ssd_random_crop(
    images: Node,
    *,
    p_threshold: Amount = None,
    crop_area_factor: Amount = None,
    crop_aspect_ratio: Amount = None,
    crop_pos_x: Amount = None,
    crop_pos_y: Amount = None,
    num_attempts: int = 20,
    all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True,
    ltrb: bool = True,
    **output: Unpack[Output],
) -> Node:
    """Crops decoded images as random_bbox_crop does. Arguments replace its random choices.

    The reader knows the boxes' layout, so `ltrb` has no effect.
    """
    graph = images_of("ssd_random_crop", images).graph
    if graph.supply is None or not graph.supply.has_boxes:
        raise ValueError("ssd_random_crop needs a reader that has boxes")

    def given(name: str, value: Amount) -> Any:
        return None if value is None else graph.amount(name, value)

    window = BoxWindow(
        thresholds=BoxWindow.thresholds[not flag("allow_no_crop", allow_no_crop) :],
        all_boxes=flag("all_boxes_above_threshold", all_boxes_above_threshold),
        attempts=_checks.integer("num_attempts", num_attempts, 1),
        threshold=given("p_threshold", p_threshold),
        area=given("crop_area_factor", crop_area_factor),
        shape=given("crop_aspect_ratio", crop_aspect_ratio),
        across=given("crop_pos_x", crop_pos_x),
        down=given("crop_pos_y", crop_pos_y),
    )
    return edited("ssd_random_crop", images, window, output, same_slot(images))


def box_encoder(
    *inputs: Any,
    anchors: Any = None,
    criteria: float = 0.5,
    means: Sequence[float] | None = None,
    offset: bool = False,
    scale: float = 1.0,
    stds: Sequence[float] | None = None,
    device: Any = None,
) -> tuple[Placeholder, Placeholder]:
    """Makes SSD's targets. `anchors` are left, top, right and bottom, in pixels or fractions."""
    current_graph().encoder = BoxEncoder(
        _anchors(anchors, inputs),
        _checks.real("criteria", criteria, 0, 1),
        flag("offset", offset),
        _checks.real("scale", scale, 1e-30),
        _four("means", 0 if means is None else means),
        _four("stds", 1 if stds is None else stds, least=1e-30),
    )
    return [], []


def box_iou_matcher(
    *inputs: Any,
    anchors: Any = None,
    high_threshold: float = 0.5,
    low_threshold: float = 0.4,
    allow_low_quality_matches: bool = True,
    device: Any = None,
) -> tuple[Placeholder, Placeholder]:
    """Finds each anchor's best box: -1 below the low threshold, and -2 between the two."""
    high = _checks.real("high_threshold", high_threshold, 0, 1)
    current_graph().matcher = BoxMatcher(
        _anchors(anchors, inputs),
        high,
        _checks.real("low_threshold", low_threshold, 0, high),
        flag("allow_low_quality_matches", allow_low_quality_matches),
    )
    return [], []


def _anchors(given: Any, inputs: Sequence[Any]) -> Floats:
    given = inputs[-1] if given is None and inputs else given
    values = np.array([] if given is None else np.asarray(given), np.float64).ravel()
    if not values.size or values.size % 4 or not np.isfinite(values).all():
        raise ValueError(f"anchors must be finite numbers, 4 for each, not {values.size} numbers")
    anchors = values.reshape(-1, 4)
    for row in np.flatnonzero((anchors[:, 2:] <= anchors[:, :2]).any(axis=1))[:1]:
        raise ValueError(f"anchors are left, top, right, bottom, but {row} is {anchors[row]}")
    return anchors


def _four(name: str, given: Any, least: float = -np.inf) -> Floats:
    values = _checks.reals(name, given, least)
    if len(values) not in (1, 4):
        raise ValueError(f"{name} must have 4 numbers, not {given!r}")
    return np.array(values)
