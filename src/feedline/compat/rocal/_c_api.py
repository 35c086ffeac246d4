"""The functions of rocAL's C API for keypoints and sequences, which have no name in its `fn`."""

import functools
from collections.abc import Sequence

from feedline._interface.support import PathLike, _checks
from feedline.compat.rocal._context import Context
from feedline.compat.rocal._data.datasets import Reader
from feedline.compat.rocal._data.people import JointsData, People, joints_data
from feedline.compat.rocal._graph import Node
from feedline.compat.rocal._operators.labels import Placeholder
from feedline.compat.rocal._operators.nodes import computed, like, node_of
from feedline.compat.rocal._transfer import checked_context


def rocalCreateCOCOReaderKeyPoints(
    context: Context,
    source_path: PathLike,
    is_output: bool = True,
    sigma: float = 0.0,
    pose_output_width: int = 0,
    pose_output_height: int = 0,
) -> Placeholder:
    """Chooses a COCO keypoint file as the reader. A sample is one person, and a decoder follows.

    Args:
        is_output, sigma: have no effect, as in rocAL.
        pose_output_width, pose_output_height: give the aspect ratio of each person's scale.
            Without them, the scale has the shape of the person's box.
    """
    width = _checks.integer("pose_output_width", pose_output_width, 0)
    height = _checks.integer("pose_output_height", pose_output_height, 0)
    if bool(width) != bool(height):
        raise ValueError("pass both pose_output_width and pose_output_height, or neither")
    graph = checked_context(context)._graph
    graph.set_reader(Reader("COCOKeyPointsReader", functools.partial(People, source_path), None))
    graph.pose_ratio = width / height if width else None
    return []


def rocalGetJointsDataPtr(context: Context) -> JointsData:
    """Returns the people of the current batch, with their keypoints."""
    result = checked_context(context)._current
    if result.inputs.annotation_ids is None:
        raise RuntimeError("this pipeline has no keypoints; use rocalCreateCOCOReaderKeyPoints")
    return joints_data(result, context._graph.pose_ratio)


def rocalSequenceRearrange(
    context: Context, input: Node, new_order: Sequence[int], is_output: bool = False
) -> Node:
    """Adds a node whose frame i is frame `new_order[i]` of each sequence. Frames may repeat."""
    checked_context(context)
    if not node_of("rocalSequenceRearrange", input).frames:
        raise TypeError(f"rocalSequenceRearrange takes sequences of frames, not {input!r}")
    order = [_checks.integer("new_order", frame, 0, input.frames - 1) for frame in new_order]
    if not order:
        raise ValueError("new_order must name at least one frame")
    node = computed("rocalSequenceRearrange", [input], lambda frame, rng: frame, like(input))
    node.function, node.frames = lambda frames, rng: frames[order], len(order)
    if is_output:
        context.set_outputs(node)
    return node
