"""Operators that rotate, shear and bend. What lies outside the source is black."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from feedline._interface.engine import Sampling, WarpKernel, matrices
from feedline._interface.support import Bytes, Floats, _checks
from feedline.compat.rocal._arguments import length
from feedline.compat.rocal._constants import Interpolation
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._graph import Amount, Extent, Node
from feedline.compat.rocal._operators.nodes import Output, computed, edited, pixels_of

_KERNELS = {
    Interpolation.NEAREST_NEIGHBOR_INTERPOLATION: WarpKernel.NEAREST,
    Interpolation.CUBIC_INTERPOLATION: WarpKernel.CUBIC,
    Interpolation.LANCZOS_INTERPOLATION: WarpKernel.LANCZOS4,
}


def rotate(
    images: Node,
    *,
    angle: Amount = None,
    dest_width: int = 0,
    dest_height: int = 0,
    interpolation_type: Interpolation = Interpolation.LINEAR_INTERPOLATION,
    fill_value: float | None = None,
    **output: Unpack[Output],
) -> Node:
    """Rotates counter-clockwise about the centre, by degrees. The canvas does not grow."""
    degrees = pixels_of("rotate", images).graph.amount("angle", angle, (0, 180))

    def entries(flow: Flow) -> Sequence[Any]:
        cos, sin = np.cos(np.radians(flow[degrees])), np.sin(np.radians(flow[degrees]))
        return cos, -sin, sin, cos, 0, 0

    dest = dest_height, dest_width
    return _warped("rotate", images, entries, dest, interpolation_type, _fill(fill_value), output)


def warp_affine(
    images: Node,
    *,
    dest_width: int = 0,
    dest_height: int = 0,
    matrix: Sequence[float] = (0,) * 6,
    interpolation_type: Interpolation = Interpolation.LINEAR_INTERPOLATION,
    **output: Unpack[Output],
) -> Node:
    """Applies an affine map about the centre, given as x0, x1, y0, y1, o0, o1.

    The pixel (x, y) comes from (x0 x + x1 y + o0, y0 x + y1 y + o1).
    """
    entries = _checks.reals("matrix", matrix)
    if len(entries) != 6:
        raise ValueError(f"matrix must have 6 numbers, not {matrix!r}")
    images, dest = pixels_of("warp_affine", images), (dest_height, dest_width)
    return _warped("warp_affine", images, lambda _: entries, dest, interpolation_type, 0, output)


def fish_eye(images: Node, *, fill_value: float = 0.0, **output: Unpack[Output]) -> Node:
    """Bulges the ellipse that fits the image, and fills the corners."""
    fill = _fill(fill_value)

    def bend(image: Bytes, rng: Any) -> Bytes:
        height, width, _ = image.shape
        y, x = np.ogrid[:height, :width]
        down, across = 2 * y / height - 1, 2 * x / width - 1
        radius = np.hypot(across, down)
        read = (radius + 1 - np.sqrt((1 - radius**2).clip(0))) / 2
        scale = read / radius.clip(1e-12)
        bent = _nearest(image, (down * scale + 1) * height / 2, (across * scale + 1) * width / 2)
        bent[radius > 1] = fill
        return bent

    return computed("fish_eye", [images], bend, output)


def lens_correction(
    images: Node,
    *,
    strength: Amount = None,
    zoom: Amount = None,
    camera_matrix: Sequence[float] | None = None,
    distortion_coeffs: Sequence[float] | None = None,
    **output: Unpack[Output],
) -> Node:
    """Undistorts by `strength` and `zoom`, or by (fx, cx, fy, cy) and (k1, k2, p1, p2, k3)."""
    name, amount = "lens_correction", pixels_of("lens_correction", images).graph.amount
    if camera_matrix is None and distortion_coeffs is None:
        amounts = amount("strength", strength, (0.05, 3)), amount("zoom", zoom, (1, 1.3))
        return computed(name, [images], _straighten, output, *amounts)
    camera = _checks.reals("camera_matrix", camera_matrix)
    coefficients = _checks.reals("distortion_coeffs", distortion_coeffs)
    if len(camera) != 4 or not all(camera[::2]) or len(coefficients) != 5:
        raise ValueError(f"{name} needs (fx, cx, fy, cy) with focal lengths, and 5 coefficients")
    if strength is not None or zoom is not None:
        raise ValueError(f"{name} takes strength and zoom, or a camera, and not both")
    return computed(
        name, [images], lambda image, _: _undistort(image, *camera, *coefficients), output
    )


def _straighten(image: Bytes, rng: Any, strength: float, zoom: float) -> Bytes:
    height, width, _ = image.shape
    y, x = np.ogrid[:height, :width]
    down, across = y - height / 2, x - width / 2
    reach = (np.hypot(across, down) * abs(strength) / np.hypot(height, width)).clip(1e-12)
    scale = zoom * np.arctan(reach) / reach
    return _nearest(image, height / 2 + down * scale, width / 2 + across * scale)


def _undistort(image: Bytes, fx: float, cx: float, fy: float, cy: float, *terms: float) -> Bytes:
    k1, k2, p1, p2, k3 = terms
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    y, x = (rows - cy) / fy, (columns - cx) / fx
    square = x * x + y * y
    radial = 1 + square * (k1 + square * (k2 + square * k3))
    across = x * radial + 2 * p1 * x * y + p2 * (square + 2 * x * x)
    down = y * radial + 2 * p2 * x * y + p1 * (square + 2 * y * y)
    return _nearest(image, down * fy + cy, across * fx + cx)


def _nearest(image: Bytes, down: Floats, across: Floats) -> Bytes:
    height, width, _ = image.shape
    y, x = np.rint(down.clip(-1, height)).astype(int), np.rint(across.clip(-1, width)).astype(int)
    read: Bytes = image[y.clip(0, height - 1), x.clip(0, width - 1)]
    read[(y < 0) | (y == height) | (x < 0) | (x == width)] = 0
    return read


def _fill(value: float | None) -> int:
    return round(_checks.real("fill_value", value or 0, 0, 255))


def _warped(
    name: str,
    images: Node,
    entries: Callable[[Flow], Sequence[Any]],
    dest: tuple[int, int],
    interpolation: Interpolation,
    fill: int,
    output: Output,
) -> Node:
    kind = Interpolation.parse("interpolation_type", interpolation)
    sampling = Sampling(_KERNELS.get(kind, WarpKernel.LINEAR), truncates=False)
    height, width = length("dest_height", dest[0]), length("dest_width", dest[1])

    def edit(flow: Flow) -> None:
        flow.round_to_pixels()
        plan, (a, b, c, d, across, down) = flow.plan, entries(flow)
        x, y = plan.widths / 2, plan.heights / 2
        across, down = across + x - a * x - b * y, down + y - c * x - d * y
        size = plan.heights.clip(1, height or None), plan.widths.clip(1, width or None)
        plan.warp(matrices.affine(len(plan), a, b, across, c, d, down), sampling, [fill], size=size)

    def extent() -> Extent:
        whole = (height, width) if height and width else images.extent().slot
        return Extent((height or whole[0], width or whole[1]))

    return edited(name, images, edit, output, extent if height or width else None)
