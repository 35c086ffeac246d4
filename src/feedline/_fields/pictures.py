"""What images, masks and rasters share: their stored forms, clips, and one size for a sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._backends.cpu import place_of
from feedline._codecs.extensions import IMAGE_EXTENSIONS
from feedline._codecs.options import DecodeOptions, result_or_cause
from feedline._codecs.planes import Planes, PngFiles
from feedline._codecs.png import PngHeaders
from feedline._codecs.stored import Pictures, as_file, is_pillow
from feedline._data.frameworks import is_torch
from feedline._errors import BadSamples, FileCause
from feedline._fields.collation import as_array
from feedline._fields.kind import Kind, Opening, each_row
from feedline._plan.layer import Layer, Role
from feedline._plan.plan import Plan
from feedline._runtime.ranges import Fetched, Ranges
from feedline._types import Ints

NO_ROWS = np.empty(0, np.int64)
_FINEST_SCALE = 64


@dataclass(frozen=True)
class PictureKind(Kind, ABC):
    """A value is a file's name, its bytes or an array, or a list of those for a clip."""

    _: KW_ONLY
    scale: float = 1
    layout: Literal["HWC", "CHW"] | None = None

    _is_picture = _is_media = _follows = True
    _extensions: ClassVar[tuple[str, ...]] = (*IMAGE_EXTENSIONS, ".npy")
    _role: ClassVar[Role]
    # The stored columns that `_open` takes as they are.
    _openable: ClassVar[tuple[type, ...]] = (Pictures, Ranges)

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.choice("layout", self.layout, (None, "HWC", "CHW"))
        scale = _checks.real("scale", self.scale, 1 / _FINEST_SCALE, _FINEST_SCALE)
        if abs((ratio := Fraction(scale).limit_denominator(_FINEST_SCALE)) - scale) > 1e-6:
            raise ValueError(f"scale must be a simple fraction, such as 4 or 1/3, not {scale}")
        vars(self)["_ratio"] = ratio

    @abstractmethod
    def _open(self, column: Any, opening: Opening) -> Any:
        """Pictures whose sizes are known. Raises BadSamples, by picture."""

    def _from_pillow(self, image: Any) -> NDArray[Any]:
        return np.asarray(image)

    def _has_channels_first(self, shape: tuple[int, ...], from_torch: bool) -> bool:
        return from_torch if self.layout is None else self.layout == "CHW"

    def _checked(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.ndim != 3 or not array.size or array.dtype.kind not in "biuf":
            raise TypeError(
                "a picture must be a file name, a file's bytes or an array of numbers with a "
                f"height and a width, not {array.dtype} of shape {array.shape}"
            )
        return array

    def _value(self, value: Any) -> Any:
        is_list = isinstance(value, list | tuple) and not (value and isinstance(value[0], list))
        if not is_list and getattr(value, "ndim", 0) != 4:
            return self._one(value)
        if not len(value):
            raise ValueError("a clip needs at least one picture")
        return [self._one(frame) for frame in value]

    def _one(self, value: Any) -> Any:
        if (file := as_file(value)) is not None:
            return file
        if is_pillow(value):
            return self._checked(np.atleast_3d(self._from_pillow(value)))
        return self._checked(self._as_hwc(as_array(value), is_torch(value)))

    def _as_hwc(self, array: NDArray[Any], from_torch: bool = False) -> NDArray[Any]:
        if array.ndim == 3 and self._has_channels_first(array.shape, from_torch):
            return array.transpose(1, 2, 0)
        return array[..., None] if array.ndim == 2 else array

    def _gathered(self, values: list[Any]) -> Any:
        return Pictures.of(values)

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        if isinstance(column, self._openable):
            return column
        return Pictures.of(each_row(name, self._value, column))

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        frames = getattr(column, "frames", None)
        pictures = self._open_named(plan, name, column, opening)
        firsts = slice(None) if frames is None else frames.cumsum() - frames
        sizes = pictures.heights[firsts], pictures.widths[firsts]
        layer = Layer(name, self._role, pictures, *sizes, pictures.channels)
        layer.frames, layer.is_main = frames, not plan._layers and self._role == Role.IMAGE
        self._describe(layer)
        plan._layers.append(layer)
        if frames is not None or len(plan._layers) > 1:
            require_one_size(plan._layers[0], layer, owners_of(frames, len(plan)))

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        layer = Layer(name, self._role, None, NO_ROWS, NO_ROWS, self._channels(decode))
        self._describe(layer)
        plan._layers.append(layer)

    def _channels(self, decode: DecodeOptions) -> int:
        return 1

    def _describe(self, layer: Layer) -> None:
        layer.scale = vars(self)["_ratio"]

    def _open_named(self, plan: Plan, name: str, column: Any, opening: Opening) -> Any:
        """`_open`, with errors that name the sample, the field and the picture's own file."""
        try:
            return self._open(column, opening)
        except BadSamples as bad:
            ranges, frames = getattr(column, "ranges", column), getattr(column, "frames", None)
            owners = None if frames is None else owners_of(frames, len(plan))
            place = lambda row: ranges.place(row) if isinstance(ranges, Ranges) else ""  # noqa: E731
            raise blamed(bad, name, not plan._layers, owners, place) from bad.__cause__


def open_each(
    column: Pictures | Ranges,
    opening: Opening,
    open_one: Callable[[Any], Any],
    native_bands: Callable[[PngHeaders], int],
    colors: NDArray[np.uint32] | None = None,
) -> Planes:
    """Reads the files, and calls `open_one` on each one's bytes and on each array.

    A batch of PNG files is spared that if `native_bands` is not 0, but the bands that the native
    threads make of them all, with `colors` for a mask.
    """
    pictures = column if isinstance(column, Pictures) else Pictures(column, {})
    ranges, arrays, count = pictures.ranges, pictures.arrays, len(pictures.ranges.files)
    outcomes = {row: result_or_cause(open_one, array) for row, array in arrays.items()}

    def file_bytes(row: int) -> bytes | None:
        return None if row in arrays else fetched.blobs[row]

    if len(arrays) < count:
        fetched = Fetched(ranges, opening.workers)
        pngs = PngHeaders.of(fetched.blobs)
        if pngs.within(opening.decode.max_pixels).all() and (bands := native_bands(pngs)):
            files = PngFiles(fetched.blobs, np.arange(count), open_one, colors)
            return Planes(files, pngs.heights, pngs.widths, bands, ranges.place, file_bytes)
        outcomes |= fetched.failures()
        for row in range(count):
            if row not in outcomes:
                outcomes[row] = result_or_cause(open_one, fetched.blobs[row])
    if causes := {row: cause for row, cause in outcomes.items() if isinstance(cause, str)}:
        raise BadSamples(causes)
    planes = Planes.of([outcomes[row] for row in sorted(outcomes)])
    return replace(planes, place=ranges.place, file_bytes=file_bytes)


def owners_of(frames: Ints | None, count: int) -> Ints:
    """Each picture's row of the batch."""
    return np.arange(count).repeat(1 if frames is None else frames)


def blamed(
    bad: BadSamples, name: str, is_first: bool, owners: Ints | None, place: Callable[[int], str]
) -> BadSamples:
    """Turns the faults of a field's pictures into faults of their samples."""
    causes: dict[int, str] = {}
    for row, cause in sorted(bad.causes.items(), reverse=True):
        # A video names the frame itself, and is one file.
        if not is_first or (owners is not None and not isinstance(cause, FileCause)):
            cause = f"its field {name!r}{_in(place(row))} is bad: {cause}"
        causes[row if owners is None else int(owners[row])] = FileCause(cause, place(row))
    return BadSamples(causes)


def require_one_size(first: Layer, layer: Layer, owners: Ints) -> None:
    """Refuses the samples in which a picture of `layer` does not lie on the first picture."""
    ratio, pictures = layer.scale / first.scale, layer.pictures
    wanted = np.stack([axis.count.array()[owners] for axis in (first.track.y, first.track.x)], 1)
    found = np.stack([pictures.heights, pictures.widths], axis=1)
    wrong = (found * ratio.denominator != wanted * ratio.numerator).any(axis=1)
    causes: dict[int, str] = {}
    for at in wrong.nonzero()[0][::-1].tolist():
        row, (height, width), (high, wide) = int(owners[at]), wanted[at], found[at]
        own = place_of(
            first.pictures, row if first.frames is None else int(first.frames[:row].sum())
        )
        remedy = "resize one of them, or declare their ratio with scale="
        if (height, width) == (wide, high) and hasattr(first.pictures, "options"):
            remedy = (
                "if its EXIF orientation has turned it, begin the transforms with "
                f"T.Decode(exif={not first.pictures.options.exif})"
            )
        elif pictures.channels == 1 and layer.role == Role.MASK and wide == height:
            remedy = "give several masks as a list, or declare them with per_object=True"
        causes[row] = FileCause(
            f"its {first.name} is {width} wide and {height} high, but its field "
            f"{layer.name!r}{_in(place_of(pictures, at))} is {wide} wide and {high} high"
            f"{f', not {ratio} times that' if ratio != 1 else ''}; {remedy}",
            own,
        )
    if causes:
        raise BadSamples(causes)


def _in(file: str) -> str:
    return f" ({file})" if file else ""
