"""The kinds that have an entry for each object of a sample: boxes, keypoints and all else."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline import _checks
from feedline._codecs.options import DecodeOptions
from feedline._data.ragged import spans, ungrouped
from feedline._data.tensor_batch import TensorBatch
from feedline._errors import BadSamples
from feedline._fields.collation import as_array
from feedline._fields.kind import Kind, Opening, each_row
from feedline._plan.objects import Objects, Points
from feedline._plan.plan import Plan
from feedline._types import Bools, Floats, Ints

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class StoredBoxes:
    """The boxes of some samples, one after another, as x1, y1, x2, y2.

    Attributes:
        relative: for each sample, whether its boxes are fractions of its picture's size.
        drawn_on: for each sample, the (height, width) on record, or zeros if there is none.
    """

    corners: Floats
    counts: Ints
    relative: Bools
    drawn_on: Ints

    @classmethod
    def of(
        cls, corners: Any, counts: Ints, relative: bool = False, drawn_on: Ints | None = None
    ) -> "StoredBoxes":
        sizes = np.zeros((len(counts), 2), np.int64) if drawn_on is None else drawn_on
        corners = np.array(corners, np.float64).reshape(-1, 4)
        return cls(corners, counts, np.full(len(counts), relative), sizes)

    @classmethod
    def concatenate(cls, parts: Sequence["StoredBoxes"]) -> "StoredBoxes":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: Ints) -> "StoredBoxes":
        chosen = spans((self.counts.cumsum() - self.counts)[rows], self.counts[rows])
        return StoredBoxes(
            self.corners[chosen], self.counts[rows], self.relative[rows], self.drawn_on[rows]
        )

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, row: int) -> Floats:
        return self.take(np.array([row])).corners


@dataclass(frozen=True)
class Boxes(Kind):
    """A box for each object, which arrives as x1, y1, x2, y2 in pixels of the delivered picture.

    Args:
        format: what is stored: "xyxy", "xywh" (corner and size) or "cxcywh" (centre and size).
        relative: whether the stored numbers are fractions of the picture's width and height.
    """

    format: Literal["xyxy", "xywh", "cxcywh"] = "xyxy"
    relative: bool = False

    _follows = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.choice("format", self.format, ("xyxy", "xywh", "cxcywh"))
        _checks.boolean("relative", self.relative)

    @property
    def _turn(self) -> int:
        return 1

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Any:
        if isinstance(column, StoredBoxes):
            if self.relative or self.format != "xyxy":
                raise ValueError(f"the source knows the format of {name}; write plain fl.Boxes()")
            return column
        boxes = each_row(name, self._corners, column)
        return StoredBoxes.of(np.concatenate(boxes), np.array(list(map(len, boxes))), self.relative)

    def _corners(self, value: Any) -> Floats:
        boxes = _numbers(value)
        if boxes.size % 4 or (boxes.size and boxes.shape[1:] not in ((), (4,))):
            raise ValueError(f"boxes must have the shape (objects, 4), not {boxes.shape}")
        if not np.isfinite(boxes).all():
            raise ValueError("a box has a number that is not finite")
        # torchvision's BoundingBoxes know their own format.
        stated = getattr(getattr(value, "format", None), "name", self.format).lower()
        if stated != self.format:
            raise ValueError(f'it is in the format {stated}, and not "{self.format}" as declared')
        starts, ends = np.split(boxes.reshape(-1, 4), 2, axis=1)
        if self.format != "xyxy":
            starts = starts - ends / 2 * (self.format == "cxcywh")
            ends = starts + ends
        if self.relative and (ends > 2).any():
            raise ValueError(f"relative boxes are fractions, and one reaches to {ends.max():g}")
        return np.hstack([starts, ends])

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        owners, corners = np.arange(len(plan)).repeat(column.counts), column.corners.copy()
        if column.relative.any():
            if not plan._layers:
                raise ValueError(f"{name} are relative, so the samples need a picture")
            sizes = np.stack([plan.widths, plan.heights] * 2, axis=1)
            corners *= np.where(column.relative[:, None], sizes, 1)[owners]
        plan._tables.append(Objects(len(plan), owners, {name: corners}, name))

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        plan._tables.append(Objects(0, _NO_ROWS, {name: np.empty((0, 4))}, name))


@dataclass(frozen=True)
class Keypoints(Kind):
    """Points in pixels, as x and y or as x, y and visibility, which move with the picture.

    A value has the shape (objects, points, 2 or 3), and is removed with its boxes; or it has the
    shape (points, 2 or 3), and belongs to the whole picture.

    Args:
        flip_pairs: the positions of the points that change places in a mirror image, such as the
            left and the right eye.
    """

    flip_pairs: Sequence[Sequence[int]] = ()
    _: KW_ONLY
    # Why the pairs are not certain, which then makes a flip an error.
    _doubt: str = field(default="", repr=False, compare=False)

    _follows = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(np.shape(pair) != (2,) for pair in self.flip_pairs):
            raise TypeError(f"flip_pairs must hold pairs of positions, not {self.flip_pairs!r}")
        pairs = [[_checks.integer("flip_pairs", at, 0) for at in pair] for pair in self.flip_pairs]
        if len({at for pair in pairs for at in pair}) != 2 * len(pairs):
            raise ValueError("flip_pairs gives a keypoint two partners")
        vars(self)["flip_pairs"] = tuple(map(tuple, pairs))

    @property
    def _turn(self) -> int:
        return 2

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        arrays = each_row(name, self._points, column)
        single = any(array.ndim == 2 and array.shape[1] in (2, 3) for array in arrays)
        arrays = [array[:, None] if single and array.ndim == 2 else array for array in arrays]
        shapes = [array.shape[1:] for array in arrays if array.size or array.ndim == 3]
        shape = max(shapes, key=shapes.count, default=(0, 3))
        cause = f"its {name} have the shape {{}} for an object, and others of its batch {shape}"
        odd = {
            r: cause.format(a.shape[1:])
            for r, a in enumerate(arrays)
            if a.size and a.shape[1:] != shape
        }
        if odd:
            raise BadSamples(odd)
        points = np.concatenate([array.reshape(len(array), *shape) for array in arrays])
        counts = np.array(list(map(len, arrays)))
        self._place(plan, name, points, counts, single)

    def _points(self, value: Any) -> Floats:
        points = _numbers(value)
        if not points.size:
            return points if points.ndim == 3 or points.shape[1:] in ((2,), (3,)) else np.empty(0)
        if points.ndim not in (2, 3) or points.shape[-1] not in (2, 3):
            raise ValueError(
                "keypoints must have the shape (objects, points, 2 or 3) or (points, 2 or 3), "
                f"not {points.shape}"
            )
        if points.shape[-2] <= np.max(self.flip_pairs or -1):
            raise ValueError(f"it has {points.shape[-2]} points, which is too few for flip_pairs")
        return points

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        self._place(plan, name, np.empty((0, 0, 3)), _NO_ROWS, False)

    def _place(self, plan: Plan, name: str, points: Floats, counts: Ints, single: bool) -> None:
        if single:
            owners = np.arange(len(plan)).repeat(counts)
            plan._tables.append(table := Objects(len(plan), owners, {name: points}))
        else:
            table = plan._tables[add_column(plan, name, points, counts)]
        table.points[name] = Points(vars(self)["flip_pairs"], self._doubt, single)


@dataclass(frozen=True)
class PerObject(Kind):
    """An entry for each object, such as its class or area, which is removed with its box.

    Numbers arrive as a TensorBatch, and anything else as a list of lists.
    """

    _follows = True

    @property
    def _turn(self) -> int:
        return 3

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        members = column if isinstance(column, TensorBatch) else each_row(name, _entries, column)
        add_column(plan, name, *ungrouped(members))

    def _add_example(self, plan: Plan, name: str, decode: DecodeOptions) -> None:
        add_column(plan, name, _NO_ROWS, _NO_ROWS)


def add_column(plan: Plan, name: str, entries: NDArray[Any], counts: Ints) -> int:
    """Adds to the table of the first boxes, or of whatever came first. Returns its number."""
    for number, table in enumerate(plan._tables):
        if not any(points.single for points in table.points.values()):
            wanted, first = table.counts, next(iter(table.columns))
            if wrong := (counts != wanted).nonzero()[0].tolist():
                raise BadSamples(
                    {r: f"it has {wanted[r]} {first} but {counts[r]} {name}" for r in wrong}
                )
            table.columns[name] = entries
            return number
    plan._tables.append(Objects(len(plan), np.arange(len(plan)).repeat(counts), {name: entries}))
    return len(plan._tables) - 1


def _numbers(value: Any) -> Floats:
    if value is None:
        raise ValueError("it is missing; a sample without objects has an empty list")
    return as_array(value).astype(np.float64)


def _entries(value: Any) -> NDArray[Any]:
    if value is None:
        raise ValueError("it is missing; a sample without objects has an empty list")
    if not isinstance(value, list | tuple):
        return np.atleast_1d(as_array(value))
    if not value:  # most such lists hold classes
        return _NO_ROWS
    try:
        array = np.asarray(value)
    except ValueError:  # entries of different lengths, such as outlines
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf":
        return np.fromiter(value, object, len(value))
    return array.astype(np.float32) if type(value[0]) is float else array
