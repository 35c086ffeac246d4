"""The nodes at which data enters a graph."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from feedline._interface.engine import reverse_colors
from feedline._interface.support import _checks
from feedline.compat.rocal._constants import Color, ExternalMode, LastBatch, Layout
from feedline.compat.rocal._data.external import Feed
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._graph import Edit, Extent, Graph, Node, current_graph
from feedline.compat.rocal._operators.nodes import edited, fixed, like, same_slot
from feedline.compat.rocal._operators.sizes import SMOOTH
from feedline.compat.rocal._operators.windows import rounded


def channels_of(color: Color) -> int:
    return 1 if color == Color.GRAY else 3


def decoded(
    graph: Graph,
    color: Color,
    extent: Callable[[], Extent],
    window: Edit | None = None,
    frames: int = 0,
) -> Node:
    """Adds the node of the decoded images, or of sequences of `frames` images."""
    layout = Layout.NCHW if color in (Color.GRAY, Color.RGB_PLANAR) else Layout.NHWC
    node = Node(
        graph, "the decoder", (), layout, np.dtype("u1"), channels_of(color), extent, frames=frames
    )
    if window is not None:
        node = edited(node.name, node, window, like(node), same_slot(node))
    if color == Color.BGR:
        node = edited(node.name, node, lambda flow: reverse_colors(flow.plan), like(node))
    return node


def fitted(images: Node, height: int, width: int) -> Node:
    """Scales down the images that are larger, and keeps their shape."""

    def edit(flow: Flow) -> None:
        heights, widths = flow.plan.heights, flow.plan.widths
        scale = np.minimum(height / heights, width / widths)
        if (large := scale < 1).any():
            size = rounded(heights * scale)[large], rounded(widths * scale)[large]
            flow.plan.where(large).resize(*size, SMOOTH)

    node = edited(images.name, images, edit, like(images), fixed(height, width))
    node.only_fits = True
    return node


def external_source(
    source: Iterable[Any] | None = None,
    device: Any = None,
    color_format: Color = Color.RGB,
    random_shuffle: bool = False,
    mode: ExternalMode = ExternalMode.EXTSOURCE_FNAME,
    max_width: int = 2000,
    max_height: int = 2000,
    last_batch_policy: LastBatch = LastBatch.LAST_BATCH_FILL,
    pad_last_batch_repeated: bool = False,
    stick_to_shard: bool = True,
    shard_size: int = -1,
) -> tuple[Node, list[Any]]:
    """Decodes images from a script's own iterator, or else from rocalExternalSourceFeedInput.

    An epoch has the source's `n` samples, in whole batches. Without an `n`, it ends with the
    iterator. The source decides the order, so the shuffle and shard arguments have no effect.
    """
    graph, color = current_graph(), Color.parse("color_format", color_format)
    mode = ExternalMode.parse("mode", mode)
    size = _checks.integer("max_height", max_height, 1), _checks.integer("max_width", max_width, 1)
    graph.set_supply(Feed(source, mode, (*size, channels_of(color)), graph))
    if mode == ExternalMode.EXTSOURCE_RAW_UNCOMPRESSED:
        # Raw pixels are taken as they come.
        return decoded(graph, Color.RGB if color == Color.BGR else color, fixed(*size)), []
    return fitted(decoded(graph, color, fixed(*size)), *size), []
