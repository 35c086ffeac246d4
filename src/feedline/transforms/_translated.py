"""Runs a torchvision transform: natively where the results agree, and else in Python."""

import dataclasses
import itertools
import warnings
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feedline._plan.holders import Holder
from feedline._plan.layer import Role
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.trace import has_trace
from feedline.transforms import _agreement, _foreign
from feedline.transforms._agreement import Form
from feedline.transforms._base import Node
from feedline.transforms._equivalents import EQUIVALENTS, field_chosen, is_v2, name_of
from feedline.transforms._function import Function
from feedline.transforms._mixing import Mixing
from feedline.transforms._requests import Call, Composite, PixelRequest, Planning, run_transform

CHOOSERS = {"RandomApply", "RandomChoice", "RandomOrder"}


@dataclass(frozen=True, eq=False)
class Translated(Composite):
    """One torchvision transform with its equivalents, or some neighbours that have none."""

    transforms: tuple[Any, ...]
    equivalents: Mapping[Holder, Node] = field(default_factory=dict)
    # The names of the transforms that follow in its Compose.
    later: frozenset[str] = frozenset()
    # The ids of the transforms that the user knows to run in Python. A recipe has one such set.
    announced: set[int] = field(default_factory=set)
    # Whether it is not expected to change a pixel.
    is_idle: bool = False

    @property
    def _whole_batch(self) -> bool:
        return any(equivalent._whole_batch for equivalent in self.equivalents.values())

    @property
    def _takes_place(self) -> bool:
        return not self.is_idle

    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        yield from self.run_ahead(plan, rng, ())

    def run_ahead(
        self, plan: Plan, rng: BatchRNG, following: Sequence[Node]
    ) -> Generator[PixelRequest, None, int]:
        """Plans the transform, and returns how many of the following ones ran along with it."""
        transform, images = (
            self.transforms[0],
            [each for each in plan._layers if each.role == Role.IMAGE],
        )
        # torchvision would get only one image, with its masks and objects.
        leaves_some = _has_further_pictures(plan) and any(
            map(_foreign.is_geometric, self.transforms)
        )
        if leaves_some or not images:
            if (equivalent := next(iter(self.equivalents.values()), None)) is None:
                raise ValueError(
                    f"{transform!r} has no native equivalent, so it can take only one image with "
                    "its masks and boxes; confine it with T.On, or use feedline's transforms"
                )
        elif (equivalent := self.equivalent_for(form := Form.of(plan), plan)) is None:
            return (yield from self._call(plan, rng, form, following))
        if isinstance(equivalent, Mixing) and not plan._is_check:
            chosen = field_chosen(transform._labels_getter, plan.fields)
            equivalent = dataclasses.replace(equivalent, labels_getter=chosen)
        yield from run_transform(equivalent, plan, rng)
        for image in images:
            image.holder = _agreement.holder_after(transform, image.holder)
        return 0

    def equivalent_for(self, form: Form, plan: Plan | None = None) -> Node | None:
        """Returns the equivalent if it agrees on such images. A plan lets it check fills too."""
        equivalent, transform = self.equivalents.get(form.holder), self.transforms[0]
        if equivalent is None or equivalent._whole_batch:
            return equivalent
        name = name_of(transform)
        if name in CHOOSERS:
            return None if _is_uneven(transform, form.channels) else equivalent
        if plan is not None and any(_roles(plan)) and _foreign.leaves_annotations(transform):
            return equivalent  # torchvision has no result to agree with
        if not _agreement.agrees(transform, equivalent, form, self.later):
            return None
        return equivalent if plan is None or _agreement.can_paint(name, equivalent, plan) else None

    def announce(self) -> None:
        """Warns, once for each transform, that it runs in Python."""
        for transform in self.transforms:
            if id(transform) not in self.announced:
                self.announced.add(id(transform))
                name = getattr(transform, "__name__", type(transform).__name__)
                unseeded = ", and with random numbers that the loader's seed does not fix"
                warnings.warn(
                    f"{name} has no native equivalent here, so it runs in Python: more slowly"
                    + ("" if _is_seeded(transform) else unseeded),
                    stacklevel=1,
                )

    def _call(
        self, plan: Plan, rng: BatchRNG, form: Form, following: Sequence[Node]
    ) -> Generator[Call, None, int]:
        self.announce()
        alone = _has_further_pictures(plan)
        ahead = [self]
        if (is_traced := has_trace(plan._tables)) and any(
            map(_foreign.is_geometric, self.transforms)
        ):
            raise ValueError(
                f"TrackGeometry cannot follow {self.transforms[0]!r}, which runs in Python here; "
                "use feedline's transforms"
            )
        for entry in () if alone or is_traced else following:
            if not isinstance(entry, Translated) or entry._whole_batch:
                break
            ahead.append(entry)
        roles = _foreign.Roles() if alone else _roles(plan)
        stretch = _PythonRun(ahead, form, plan.dtype, roles)
        yield Call(plan, Function(stretch, True, any(roles)), rng.bits())
        if not stretch.ends:
            return 0
        counts, holders, dtypes = map(set, zip(*stretch.ends, strict=True))
        if len(counts) > 1 or (len(holders) > 1 and Holder.PILLOW in holders):
            raise ValueError(f"after {stretch!r} all images must have one type")
        for image in (layer for layer in plan._layers if layer.role == Role.IMAGE):
            image.holder, image.dtype = min(holders), min(dtypes)
        return int(counts.pop()) - 1


@dataclass
class _PythonRun:
    """Runs torchvision's own transforms on each image, until one has an equivalent for its type.

    Only then can it become pixels again: a function may return any type, or any mode of Pillow.
    """

    entries: list[Translated]
    form: Form
    dtype: DataType
    roles: _foreign.Roles
    # For each image: how many entries it went through, and what it came out as.
    ends: list[tuple[int, Holder, DataType]] = field(default_factory=list)

    def __call__(self, image: Any, rng: np.random.Generator, target: Any = None) -> Any:
        sample = _foreign.Sample(image, target, self.roles, self.form.holder, self.dtype)
        count, is_uneven = 0, False
        for entry, following in itertools.zip_longest(self.entries, self.entries[1:]):
            for transform in entry.transforms:
                is_uneven |= name_of(transform) in CHOOSERS and _is_uneven(
                    transform, self.form.channels
                )
                sample.apply(transform, rng if _is_seeded(transform) else None)
            count += 1
            if following is None or is_uneven:
                continue
            form = sample.form(name_of(following.transforms[0]))
            if form is not None and following.equivalent_for(form) is not None:
                break
        self.ends.append((count, sample.holder, sample.dtype))
        return sample.pixels() if target is None else (sample.pixels(), sample.target())

    def __repr__(self) -> str:
        return ", ".join(map(repr, self.entries[0].transforms))


def _has_further_pictures(plan: Plan) -> bool:
    layers = [layer for layer in plan._layers if layer.role != Role.MASK]
    return len(layers) > 1 or any(layer.frames is not None for layer in plan._layers)


def _roles(plan: Plan) -> _foreign.Roles:
    return _foreign.Roles(
        tuple(layer.name for layer in plan._layers if layer.role == Role.MASK),
        tuple(table.boxes_name for table in plan._tables if table.boxes_name),
        tuple(name for table in plan._tables for name in table.points),
    )


def _is_uneven(chooser: Any, channels: int) -> bool:
    """Whether a random choice may give images of several types or numbers of channels."""
    for transform in _foreign.within(chooser):
        name = name_of(transform)
        made = (
            transform.num_output_channels
            if name == "Grayscale"
            else 3
            if name == "RGB"
            else channels
        )
        if name in _agreement.CONVERSIONS or made != channels:
            return True
    return False


def _is_seeded(transform: Any) -> bool:
    """Whether it follows the loader's seed even in Python, as those with equivalents do."""
    # v1 chooses with Python's `random`.
    choosers = CHOOSERS if is_v2(transform) else {"RandomApply"}
    known = name_of(transform) in EQUIVALENTS or name_of(transform) in choosers
    return known and all(name_of(inner) in EQUIVALENTS for inner in _foreign.within(transform))
