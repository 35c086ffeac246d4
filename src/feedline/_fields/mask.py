"""The kind for pictures whose values are classes."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._codecs.options import DecodeOptions, Undecodable
from feedline._codecs.planes import Deferred, Planes, open_planes
from feedline._codecs.png import PngHeaders
from feedline._fields.kind import Opening
from feedline._fields.objects import add_column
from feedline._fields.pictures import NO_ROWS, PictureKind, open_each, owners_of, require_one_size
from feedline._plan.layer import Layer, Role
from feedline._plan.output import DataType
from feedline._plan.plan import Plan

_LARGEST_FILL = 2**53


@dataclass(frozen=True)
class Mask(PictureKind):
    """Class numbers of any integer type, which arrive as int64 (N, H, W).

    It takes the geometry with the nearest pixel. A value is an array, or a file with grey levels or
    palette indices.

    Args:
        fill: the class that lies outside it.
        colors: for masks that are painted: the class of each (red, green, blue), or a list of the
            colours in class order. Any other colour makes a bad sample.
        dtype: "int64" or "uint8".
        per_object: a value has a mask for each object, and they are removed with their boxes. They
            arrive as a TensorBatch of (objects, H, W).
        scale: its size over that of the sample's first picture.
    """

    fill: int = 0
    colors: Mapping[tuple[int, int, int], int] | Sequence[Sequence[int]] | None = None
    _: KW_ONLY
    dtype: Any = "int64"
    per_object: bool = False

    _role = Role.MASK

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.boolean("per_object", self.per_object)
        vars(self)["dtype"] = _checks.number_type("dtype", self.dtype, ("int64", "uint8")).name
        limits = (0, 255) if self.dtype == "uint8" else (-_LARGEST_FILL, _LARGEST_FILL)
        _checks.integer("fill", self.fill, *limits)
        if self.colors is not None:
            vars(self)["colors"] = _checked_colors(self.colors)

    @property
    def _turn(self) -> int:
        return 3 if self.per_object else 0

    def _from_pillow(self, image: Any) -> NDArray[Any]:
        return np.asarray(image.convert("RGB") if self.colors else image)

    def _has_channels_first(self, shape: tuple[int, ...], from_torch: bool) -> bool:
        if self.layout is None and 1 in (shape[0], shape[2]) and shape[0] != shape[2]:
            return shape[0] == 1 and (from_torch or shape[2] > 4)
        return super()._has_channels_first(shape, from_torch)

    def _value(self, value: Any) -> Any:
        if not self.per_object:
            return super()._value(value)
        if getattr(value, "ndim", 3) < 3 and len(value):
            raise ValueError("it must have the shape (objects, height, width)")
        return [self._one(mask) for mask in value]

    def _open(self, column: Any, opening: Opening) -> Planes:
        def open_one(stored: Any) -> Any:
            if isinstance(stored, bytes):
                stored = open_planes(stored, opening.decode.max_pixels, bool(self.colors))
                stored = stored if isinstance(stored, Deferred) else self._as_hwc(stored)
            if len(stored.shape) != 3:
                raise Undecodable(f"it has the shape {stored.shape}, not (height, width)")
            if isinstance(stored, Deferred):
                return Deferred((*stored.shape[:2], 1), lambda: self._classes(stored.load()))
            if stored.shape[2] == 1 and not self.colors and np.can_cast(stored.dtype, self.dtype):
                return stored
            return Deferred((*stored.shape[:2], 1), functools.partial(self._classes, stored))

        return open_each(column, opening, open_one, self._native_bands, self._packed_colors)

    @functools.cached_property
    def _packed_colors(self) -> NDArray[np.uint32] | None:
        """Four bytes for each colour and its class, or None if a class needs more than one."""
        colors: Any = self.colors or {}
        if not all(0 <= number <= 255 for number in colors.values()):
            return None
        packed = (int.from_bytes([*color, number]) for color, number in colors.items())
        return np.array(sorted(packed), np.uint32)

    def _native_bands(self, pngs: PngHeaders) -> int:
        takes_16_bits = (pngs.channels == 1) & (self.dtype == "int64" and not self.colors)
        return int(self._packed_colors is not None and ((pngs.bits <= 8) | takes_16_bits).all())

    def _classes(self, array: NDArray[Any]) -> NDArray[Any]:
        """The class of each pixel, with an axis of one channel."""
        channels = array.shape[2]
        if self.colors:
            array = _look_up(array, self.colors)
        elif channels > 4:
            raise Undecodable(
                f"it has {channels} channels, not class numbers; for a mask of each object pass "
                "per_object=True, and for a plane of each class use fl.Raster"
            )
        elif channels > 2 and (array[..., 1:3] != array[..., :1]).any():
            raise Undecodable(
                "it holds colours; say which class each is, as in "
                "fl.Mask(colors={(0, 0, 0): 0, (128, 0, 0): 1})"
            )
        elif channels % 2 == 0 and np.ptp(array[..., -1]) and not np.ptp(array[..., 0]):
            raise Undecodable("its classes are only in its alpha channel; save them as grey levels")
        array = array[..., :1]
        if np.can_cast(array.dtype, self.dtype):
            return array
        with np.errstate(invalid="ignore"):
            classes = array.astype(self.dtype)
        if len(wrong := array[classes != array]):
            remedy = "declare it as fl.Mask, which arrives as int64, with fl.Typed"
            if wrong[0] % 1 or self.dtype == "int64":
                remedy = "declare it as fl.Raster if its values are not classes"
            limits = " from 0 to 255" if self.dtype == "uint8" else ""
            raise Undecodable(f"it holds {wrong[0]}, but must hold whole numbers{limits}; {remedy}")
        return classes

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        if not self.per_object:
            return super()._add_to(plan, name, column, opening)
        if not plan._layers:
            raise ValueError(f"{name} has a mask for each object, so the samples need a picture")
        planes, first = self._open_named(plan, name, column, opening), plan._layers[0]
        ratio = vars(self)["_ratio"] / first.scale
        high, wide = (s * ratio.numerator // ratio.denominator for s in (plan.heights, plan.widths))
        layer = Layer(name, Role.MASK, planes, high, wide, 1)
        self._describe(layer)
        layer.is_main = False
        layer.table = add_column(plan, name, np.arange(len(planes.items)), column.counts)
        plan._layers.append(layer)
        return require_one_size(first, layer, owners_of(column.counts, len(plan)))

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        super()._add_example(plan, name, decode)
        if self.per_object:
            plan._layers[-1].table = add_column(plan, name, NO_ROWS, NO_ROWS)

    def _describe(self, layer: Layer) -> None:
        super()._describe(layer)
        layer.fill, layer.dtype = self.fill, DataType[self.dtype.upper()]


def _checked_colors(given: Any) -> dict[tuple[int, ...], int]:
    pairs = given.items() if isinstance(given, Mapping) else ((c, n) for n, c in enumerate(given))
    colors = {}
    for color, number in pairs:
        if np.shape(color) != (3,):
            raise TypeError(f"colors must map (red, green, blue) to classes, but has {color!r}")
        levels = tuple(_checks.integer("a level of colors", level, 0, 255) for level in color)
        if levels in colors:
            raise ValueError(f"colors has {levels} twice")
        colors[levels] = _checks.integer("a class of colors", number, -(2**63), 2**63 - 1)
    if not colors:
        raise ValueError("colors is empty")
    return colors


def _look_up(array: NDArray[Any], colors: Any) -> NDArray[Any]:
    if array.dtype != np.uint8 or array.shape[2] > 4:
        raise Undecodable(
            f"it has {array.dtype} of shape {array.shape}, and colors needs 8-bit RGB"
        )
    pixels = array[..., :3] if array.shape[2] > 2 else array[..., [0, 0, 0]]
    wide = pixels.astype(np.int32)
    codes = (wide[..., 0] << 16 | wide[..., 1] << 8 | wide[..., 2]).ravel()
    known, classes = np.array(
        sorted((r << 16 | g << 8 | b, n) for (r, g, b), n in colors.items())
    ).T
    # Masks have long runs of one colour, so only the start of each is looked up.
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    places = known.searchsorted(codes[starts]).clip(max=len(known) - 1)
    for at in starts[known[places] != codes[starts]][:1].tolist():
        y, x = divmod(at, array.shape[1])
        color = tuple(pixels[y, x].tolist())
        raise Undecodable(f"its colour {color} at x={x}, y={y} is not in colors; add it there")
    if classes.min() >= 0 and classes.max() <= 255:
        classes = classes.astype(np.uint8)
    found: NDArray[Any] = classes[places].repeat(np.diff(starts, append=len(codes)))
    return found.reshape(*array.shape[:2], 1)
