"""Entries that shape a recipe: several outputs, other fields, and change over time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from feedline import _checks
from feedline._data.ragged import grouped, ungrouped
from feedline._data.views import views_type
from feedline._plan.pending import Pending
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline.transforms._base import Entry, Step, Transform, checked_transform, is_list


@dataclass(frozen=True, init=False)
class Views(Entry):
    """Makes several outputs of each image from one decode, so that `image` becomes a tuple.

    Transforms before Views are shared by its outputs. Those after it apply to each, with random
    numbers of its own. Boxes, masks and keypoints become tuples too.

    Args:
        *views: a transform, or a list of them, for each output.
        **named: the same with names, which give a named tuple. Pass either kind, not both.
    """

    views: tuple[Step, ...]
    names: tuple[str, ...]

    def __init__(self, /, *views: Step, **named: Step) -> None:
        if bool(views) == bool(named):
            raise ValueError("Views takes one or more lists of transforms: all named, or none")
        views_type(tuple(named))
        self._set_arguments(
            views=tuple(map(checked_transform, views or named.values())), names=tuple(named)
        )


@dataclass(frozen=True, init=False)
class ByEpoch(Entry):
    """Changes the transforms at given epochs.

    Args:
        schedule: a dict from an epoch to the transforms that apply from then on. It must have the
            key 0.
    """

    schedule: tuple[tuple[int, Step], ...]

    def __init__(self, schedule: Mapping[int, Step]) -> None:
        if not isinstance(schedule, Mapping):
            raise TypeError(f"ByEpoch takes a dict from epochs to transforms, not {schedule!r}")
        starts = sorted(_checks.integer(self._named("epoch"), epoch, 0) for epoch in schedule)
        if starts[:1] != [0]:
            raise ValueError("ByEpoch needs transforms for epoch 0; an empty list will do")
        self._set_arguments(
            schedule=tuple((start, checked_transform(schedule[start])) for start in starts)
        )


@dataclass(frozen=True, init=False)
class Map(Transform):
    """Applies functions to fields that are not pictures, as in `Map(text=tokenize)`.

    A function gets the whole batch's field, as a NumPy array, a TensorBatch or a list. One for the
    objects' boxes, labels or the like must return as many objects for each sample.

    Args:
        **functions: a function for each field to change, under the field's name.
    """

    acts_on = "fields"

    functions: tuple[tuple[str, Callable[[Any], Any]], ...]

    def __init__(self, /, **functions: Callable[[Any], Any]) -> None:
        if not functions:
            raise ValueError("Map needs a field and a function, as in Map(label=function)")
        for name, function in functions.items():
            if not callable(function):
                raise TypeError(f"{self._named(name)} must be a function, not {function!r}")
        self._set_arguments(functions=tuple(functions.items()))

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        pictures = [layer.name for layer in plan._layers]
        tables = {name: table for table in plan._tables for name in table.columns}
        for name, function in self.functions:
            if name in pictures:
                raise ValueError(f'Map cannot change {name}; use T.On("{name}", function)')
            if name not in tables and name not in plan.fields:
                known = ", ".join([*plan.fields, *tables])
                raise MissingField(f"Map has no field {name!r} to change; there are: {known}")
            if name in tables and name == tables[name].boxes_name:
                tables[name].require_unconverted(f"Map({name}=...)")
            if plan._is_check:
                continue
            if table := tables.get(name):
                result = function(grouped(table.delivered(name), table.counts))
                table.columns[name], counts = ungrouped(result)
                if counts.tolist() != table.counts.tolist():
                    raise ValueError(
                        f"{self._named(name)} must keep each sample's number of objects"
                    )
            else:
                field = plan.fields[name]
                plan.fields[name] = function(
                    field.result() if isinstance(field, Pending) else field
                )


@dataclass(frozen=True)
class Identity(Transform):
    """Changes nothing. It can be one of the choices of a `RandomChoice`."""

    acts_on = "fields"

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        pass


@dataclass(frozen=True)
class On(Entry):
    """Runs transforms or functions on the named fields, and leaves all others as they are.

    A function gets one sample's value of one field, and `rng` if it has that parameter. All of a
    sample's fields get the same random numbers.

    Args:
        fields: a name, or a list of names.
        transforms: a transform, or a list of transforms.
    """

    fields: str | Sequence[str]
    transforms: Step

    def __post_init__(self) -> None:
        names = [self.fields] if isinstance(self.fields, str) else self.fields
        if not is_list(names) or not names or not all(isinstance(name, str) for name in names):
            raise TypeError(f"On takes a field's name or a list of names, not {self.fields!r}")
        self._set_arguments(fields=tuple(names), transforms=checked_transform(self.transforms))
