"""The requests that planning makes of the executor when it needs real pixels.

A recipe is planned by a generator that yields them, so only the executor ever renders.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from feedline._plan.layer import Layer, Role
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG, Keys
from feedline._types import Floats
from feedline.transforms._base import Node, Transform

if TYPE_CHECKING:
    from feedline.transforms._chain import Chain
    from feedline.transforms._combining import Combining
    from feedline.transforms._function import Function


class Flush(NamedTuple):
    """Asks to render the layers that need it, and to restart them from the result."""

    plan: Plan


class Call(NamedTuple):
    """Asks to apply a user's function to the plan's rows, each with its seed."""

    plan: Plan
    function: "Function"
    seeds: Keys


class Combine(NamedTuple):
    """Asks to plan `before` on partners for the plan's rows, and to put them together."""

    plan: Plan
    transform: "Combining"
    before: "Chain"
    rng: BatchRNG


class Average(NamedTuple):
    """Asks to replace the images of the plan's rows by a weighted sum with those of some forks."""

    plan: Plan
    forks: list[Plan]
    # For each row: its own weight, and then those of the forks.
    weights: Floats


PixelRequest: TypeAlias = Flush | Call | Combine | Average
Planning: TypeAlias = Generator[PixelRequest, None, None]


class Composite(Node, ABC):
    """A transform that holds others, or that needs real pixels."""

    @abstractmethod
    def _run(self, plan: Plan, rng: BatchRNG) -> Planning:
        """Plans it for the rows of `plan`, and yields a request wherever it needs real pixels."""


class Staged(Composite, Transform):
    """A transform that needs real pixels, and so is planned by `_run`."""

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        raise TypeError(f"{type(self).__name__} needs real pixels, so it must stand in a recipe")


def flushed(plan: Plan) -> Planning:
    """Asks for any pending erasing or mixing to be rendered, so that any op can follow."""
    if any(layer.needs_flush for layer in plan._layers):
        yield Flush(plan)


def run_transform(transform: Node, plan: Plan, rng: BatchRNG) -> Planning:
    """Plans one transform, for the fields that it acts on."""
    if isinstance(transform, Composite):
        yield from transform._run(plan, rng)
        return
    assert isinstance(transform, Transform)
    layers = plan._layers
    for layer in layers:
        if layer.needs_flush and transform._needs_flush(layer):
            yield Flush(plan)
            break
    is_one_image = len(layers) == 1 and layers[0].role == Role.IMAGE and plan._chosen is None
    if (
        is_one_image
        or transform.acts_on == "fields"
        or (layers and transform.acts_on == "geometry")
    ):
        transform.edit(plan, rng)
    elif transform.acts_on in ("colors", "values"):
        for layer in _subjects(transform, plan):
            transform.edit(plan._view(_layers=[layer]), copy.copy(rng))
    else:
        _subjects(transform, plan)
        transform.edit(plan, rng)


def _subjects(transform: Transform, plan: Plan) -> list[Layer]:
    """Returns the layers that a transform applies to, and applies it to any named arrays."""
    takes_values = transform.acts_on == "values" and plan._chosen is not None
    roles = (Role.IMAGE, Role.RASTER) if takes_values else (Role.IMAGE,)
    layers = [layer for layer in plan._layers if layer.role in roles]
    arrays = [name for name in plan._chosen or () if takes_values and name in plan.fields]
    for name in arrays if len(plan) else ():
        if len(plan) != plan._count:
            raise ValueError(f"{type(transform).__name__} on {name} cannot be chosen at random")
        plan.fields[name] = transform._on_array(name, plan.fields[name])
    if layers or arrays or not transform._changes_floats:
        return layers
    name, rasters = (
        type(transform).__name__,
        [each for each in plan._layers if each.role == Role.RASTER],
    )
    if not rasters:
        fields = ", ".join(plan._chosen or [*(each.name for each in plan._layers), *plan.fields])
        raise MissingField(f"{name} needs an image, and there is none among {fields}")
    remedy = f'write T.On("{rasters[0].name}", [T.{name}(...)])'
    if transform.acts_on != "values":
        remedy = "declare it as fl.Image if it is a picture, or use a function of your own in T.On"
    raise ValueError(
        f"{name} applies to images, and {rasters[0].name} is a Raster, which keeps its values; "
        + remedy
    )
