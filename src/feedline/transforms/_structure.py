"""Entries that shape a recipe: several outputs, other fields, and change over time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from feedline import _checks
from feedline._containers.ragged import grouped, ungrouped
from feedline._containers.views import views_type
from feedline._plan.annotations import MASK_FIELDS, OBJECT_FIELDS, Annotations
from feedline._plan.draws import Draws
from feedline._plan.plan import Plan
from feedline.transforms._base import Entry, Step, Transform, checked_step


@dataclass(frozen=True, init=False)
class Views(Entry):
    """Makes `image` a tuple with one output for each list of transforms, all from one decode.

    With keywords it is a named tuple. Transforms before Views are shared by its outputs. Those
    after it apply to each, with draws of their own. Boxes, masks and keypoints become tuples too.
    """

    views: tuple[Step, ...]
    names: tuple[str, ...]

    def __init__(self, /, *views: Step, **named: Step) -> None:
        if bool(views) == bool(named):
            raise ValueError("Views takes one or more lists of transforms: all named, or none")
        views_type(tuple(named))
        self._settle(views=tuple(map(checked_step, views or named.values())), names=tuple(named))


@dataclass(frozen=True, init=False)
class ByEpoch(Entry):
    """Stands for the transforms under the latest key that is not past the current epoch."""

    schedule: tuple[tuple[int, Step], ...]

    def __init__(self, schedule: Mapping[int, Step]) -> None:
        if not isinstance(schedule, Mapping):
            raise TypeError(f"ByEpoch takes a dict from epochs to transforms, not {schedule!r}")
        starts = sorted(_checks.integer(self._named("epoch"), epoch, 0) for epoch in schedule)
        if starts[:1] != [0]:
            raise ValueError("ByEpoch needs transforms for epoch 0; an empty list will do")
        self._settle(schedule=tuple((start, checked_step(schedule[start])) for start in starts))


@dataclass(frozen=True, init=False)
class Map(Transform):
    """Replaces fields other than the image by what functions make of them: `Map(text=tokenize)`.

    A function gets the whole batch's field, as a NumPy array, a TensorBatch or a list. One for the
    objects' boxes, labels or the like must return as many objects for each sample.
    """

    functions: tuple[tuple[str, Callable[[Any], Any]], ...]

    def __init__(self, /, **functions: Callable[[Any], Any]) -> None:
        if not functions:
            raise ValueError("Map needs a field and a function, as in Map(label=function)")
        for name, function in functions.items():
            if name in ("image", *MASK_FIELDS):
                raise ValueError(f"Map cannot change {name}; put a function in the list instead")
            if not callable(function):
                raise TypeError(f"{self._named(name)} must be a function, not {function!r}")
        self._settle(functions=tuple(functions.items()))

    @property
    def _takes_place(self) -> bool:
        return False

    @property
    def _changes_objects(self) -> bool:
        return any(name in OBJECT_FIELDS for name, _ in self.functions)

    def _edit(self, plan: Plan, draws: Draws) -> None:
        if plan.shared.fields is not None:
            self._change(plan.shared.fields, plan.shared.annotations)

    def _change(self, fields: dict[str, Any], annotations: Annotations | None = None) -> None:
        columns = annotations.columns if annotations else {}
        for name, function in self.functions:
            if annotations and name in columns:
                result = function(grouped(annotations.delivered(name), annotations.counts))
                columns[name], counts = ungrouped(result)
                if counts.tolist() != annotations.counts.tolist():
                    raise ValueError(
                        f"{self._named(name)} must keep each sample's number of objects"
                    )
            elif name in fields:
                fields[name] = function(fields[name])
            else:
                known = ", ".join(name for name in (*fields, *columns) if name[0] != "_")
                raise ValueError(f"Map has no field {name!r} to change; there are: {known}")
