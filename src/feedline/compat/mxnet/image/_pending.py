"""Images whose pixels are made only when they are needed.

MXNet's augmenters are called on one image at a time. A PendingImage notes what they ask for, so
that the executor can decode and transform a whole batch at once, and only the pixels that are kept.
"""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray as NumPyArray

from feedline import BadSamples, Image, Location, Raster, Schema
from feedline._interface.engine import (
    DataType,
    Executor,
    Format,
    Pictures,
    Ranges,
    Recipe,
    Shared,
    Workers,
)
from feedline._interface.support import Floats, cache_folder
from feedline.compat.mxnet._failures import MXNetDataError
from feedline.compat.mxnet._pictures import MODES, OpenCVDecode, imdecode_turns
from feedline.compat.mxnet._resizing import resize_with
from feedline.compat.mxnet.ndarray import NDArray
from feedline.transforms import Plan

_COLOURS = 3
_UNCHANGED = np.eye(_COLOURS, 2 * _COLOURS + 1)


class Step(NamedTuple):
    """One geometric operation, with the arguments of the Plan's method."""

    name: Literal["crop", "resize", "flip", "pad"]
    numbers: tuple[int, ...] = ()
    fill: tuple[float, ...] = ()


@dataclass(frozen=True)
class Work:
    """What is still to be done to an image file.

    Attributes:
        turned: whether its orientation tag applies.
        colours: once it is float32, a matrix of 3 x 7. A pixel becomes the product of that with
            its own colour, the image's mean colour, and 1.
        planar: whether it ends with its channels first.
    """

    file: bytes
    location: Location
    turned: bool
    height: int
    width: int
    steps: tuple[Step, ...] = ()
    colours: Floats | None = None
    planar: bool = False


class PendingImage(NDArray):
    """An RGB image that is decoded when anything but an augmenter uses its values.

    Attributes:
        work: what is still to be done, or None once it is an ordinary array.
    """

    __slots__ = ("_made", "work")

    def __init__(self, work: Work) -> None:
        self.work: Work | None = work

    @property
    def _values(self) -> NumPyArray[Any]:  # type: ignore[override]
        if (work := self.work) is not None:
            dtype = DataType.UINT8 if work.colours is None else DataType.FLOAT32
            try:
                pixels = _single_renderer().render([work], Format(dtype, not work.planar))
            except BadSamples as bad:
                raise MXNetDataError.of(work.location.error(bad.causes[0])) from None
            self._made, self.work = pixels[0], None
        values: NumPyArray[Any] = self._made
        return values

    @property
    def shape(self) -> tuple[int, ...]:
        if (work := self.work) is None:
            return self._values.shape
        sides = work.height, work.width
        return (_COLOURS, *sides) if work.planar else (*sides, _COLOURS)

    @property
    def dtype(self) -> Any:
        if self.work is None:
            return self._values.dtype.type
        return np.uint8 if self.work.colours is None else np.float32

    def asnumpy(self) -> NumPyArray[Any]:
        return self._values.copy()

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        if (work := self.work) is None or np.dtype(dtype) != np.float32 or work.colours is not None:
            return super().astype(dtype, copy)
        return PendingImage(dataclasses.replace(work, colours=_UNCHANGED))

    def flip(self, axis: int | tuple[int, ...]) -> NDArray:
        if axis != 1 or (work := work_of(self)) is None:
            return super().flip(axis)
        return then(work, Step("flip"), work.height, work.width)

    def transpose(self, axes: Any = None) -> NDArray:
        if (work := work_of(self)) is None or tuple(axes or ()) != (2, 0, 1):
            return super().transpose(axes)
        return PendingImage(dataclasses.replace(work, planar=True))


def work_of(image: Any) -> Work | None:
    """Returns what is still to be done to an image, if it is pending and has its channels last."""
    work = image.work if type(image) is PendingImage else None
    return None if work is None or work.planar else work


def then(work: Work, step: Step, height: int, width: int) -> PendingImage:
    """Returns the image after one more step, which gives it this size."""
    steps = (*work.steps, step)
    return PendingImage(
        Work(work.file, work.location, work.turned, height, width, steps, work.colours)
    )


def recolour(image: NDArray, matrix: Any, of_mean: Any = 0, offset: Any = 0) -> NDArray:
    """Sets each pixel of a float image to `matrix @ pixel + of_mean @ mean + offset`, in place."""
    if (work := work_of(image)) is None or work.colours is None:
        change = np.zeros_like(_UNCHANGED)
        change[:, :3], change[:, 3:6], change[:, 6] = matrix, of_mean, offset
        _apply_colours(change, image._values.reshape(-1, _COLOURS).T)
        return image
    before, of_mean = work.colours, np.broadcast_to(of_mean, (_COLOURS, _COLOURS))
    colours = matrix @ before
    # The image's present mean is a function of its first mean alone.
    colours[:, 3:6] += of_mean @ (before[:, :3] + before[:, 3:6])
    colours[:, 6] += of_mean @ before[:, 6] + offset
    image.work = dataclasses.replace(work, colours=colours)  # type: ignore[attr-defined]
    return image


class Renderer:
    """Opens image files, and does the work of pending images on an executor."""

    def __init__(self, threads: int = 0, recycled: int = 0) -> None:
        schema = Schema({"image": Image()})
        self._executors = {
            turned: Executor(schema, Recipe([OpenCVDecode("RGB", turned)]), recycled=recycled)
            for turned in (False, True)
        }
        self._threads = threads
        self._start()

    def open(self, file: bytes, location: Location) -> PendingImage:
        """Reads an image's size from its header. Raises MXNetDataError."""
        if self._alone.inherited:
            self._start()
        turned = imdecode_turns(file)
        try:
            plan = self._executors[turned].open({"image": Ranges.of_bytes([file])}, 1, self._alone)
        except BadSamples as bad:
            raise MXNetDataError.of(location.error(bad.causes[0])) from None
        return PendingImage(Work(file, location, turned, int(plan.heights[0]), int(plan.widths[0])))

    def render(self, works: Sequence[Work], format_: Format) -> Any:
        """Returns images that agree in size and in `turned` as one array. Raises BadSamples."""
        if self._alone.inherited:
            self._start()
        files, workers = Ranges.of_bytes([work.file for work in works]), self._workers
        executor = self._executors[works[0].turned]
        plan = executor.open({"image": files}, len(works), workers)
        _plan_steps(plan, [work.steps for work in works])
        colours = np.array([_UNCHANGED if w.colours is None else w.colours for w in works])
        gains = colours[:, range(_COLOURS), range(_COLOURS)]
        # The executor multiplies and adds as it stores, but cannot mix channels without rounding.
        mixes = np.count_nonzero(colours[..., :6], axis=(1, 2)) > np.count_nonzero(gains, axis=1)
        if format_.dtype != DataType.UINT8:
            own = ~mixes[:, None]
            plan.rescale(list(np.where(own, gains, 1).T), list((colours[..., 6] * own).T))
            plan.dtype = format_.dtype
        images = executor.render([plan], [format_], workers)[0].stacked()

        def mix(row: int) -> None:
            image = images[row]
            planes = image.reshape(-1, _COLOURS).T if format_.channels_last else image
            _apply_colours(colours[row], planes.reshape(_COLOURS, -1))

        for task in [workers.samples.submit(mix, row) for row in mixes.nonzero()[0].tolist()]:
            task.result()
        return images

    def _start(self) -> None:
        """Makes the threads, which a forked child must do anew."""
        self._alone = self._workers = Workers()
        if self._threads:
            self._workers = Workers(self._threads, 0, Shared(cache_folder(None)))
            weakref.finalize(self, self._workers.stop)


@functools.cache
def _single_renderer() -> Renderer:
    return Renderer()


def open_array(values: NumPyArray[Any]) -> tuple[Plan, Callable[[], NumPyArray[Any]]]:
    """Returns a plan for an HWC array, and the function that renders it in the array's type."""
    is_image = values.dtype == np.uint8 and values.shape[2] in (1, _COLOURS)
    executor, workers = _executor_for(values.shape[2] if is_image else None), Workers()
    stored = values if is_image else values.astype(np.float32, copy=False)
    plan = executor.open({"image": Pictures.of([stored])}, 1, workers)

    def render() -> NumPyArray[Any]:
        format_ = Format(DataType.UINT8 if is_image else DataType.FLOAT32, channels_last=True)
        result = executor.render([plan], [format_], workers)[0].image(0)
        if values.dtype.kind != "f" and not is_image:
            limits = np.iinfo(values.dtype)
            result = np.rint(result).clip(limits.min, limits.max)
        return result.astype(values.dtype, copy=False)

    return plan, render


@functools.cache
def _executor_for(channels: int | None) -> Executor:
    """Takes 8-bit images with so many channels, or with None any floats."""
    kind = Raster() if channels is None else Image(mode=MODES[channels])
    return Executor(Schema({"image": kind}))


def _plan_steps(plan: Plan, rows: Sequence[Sequence[Step]]) -> None:
    """Adds each row's steps. Rows that have the same kind of step at a turn get it in one call."""
    for turn in range(max(map(len, rows))):
        groups: dict[tuple[str, tuple[float, ...]], list[int]] = {}
        for row, steps in enumerate(rows):
            if turn < len(steps):
                groups.setdefault((steps[turn].name, steps[turn].fill), []).append(row)
        for (name, fill), members in groups.items():
            chosen = np.zeros(len(rows), bool)
            chosen[members] = True
            numbers = list(np.array([rows[row][turn].numbers for row in members], np.int64).T)
            if name == "flip":
                plan.flip_horizontally(chosen)
            elif name == "crop":
                plan.where(chosen).crop(*numbers)
            elif name == "resize":
                resize_with(plan.where(chosen), *numbers)
            else:
                plan.where(chosen).pad(numbers, fill=fill)


def _apply_colours(colours: Floats, planes: NumPyArray[Any]) -> None:
    """Applies a matrix of 3 x 7 in place, to pixels of the shape (3, count)."""
    offsets = colours[:, 6]
    if colours[:, 3:6].any():
        offsets = offsets + colours[:, 3:6] @ planes.mean(axis=1, dtype=np.float64)
    mixed = colours[:, :3].astype(planes.dtype) @ planes
    np.add(mixed, offsets[:, None].astype(planes.dtype), out=planes)
