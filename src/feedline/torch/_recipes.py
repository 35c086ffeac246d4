"""Decides whether a data set's transform can run as a native recipe, a batch at a time."""

import pickle
import warnings
from typing import Any, NamedTuple

import torch
from PIL import Image
from torchvision.transforms import Compose

from feedline._engine.executor import Executor
from feedline._engine.output import OutputFormat
from feedline._fields.schema import Schema
from feedline.torch import _conversion, _replaying
from feedline.torch._files import PillowsImage
from feedline.transforms import _agreement, _pipelines
from feedline.transforms._base import Decode, Transform
from feedline.transforms._equivalents import EQUIVALENTS, is_v2, name_of
from feedline.transforms._recipe import Recipe

_DETERMINISTIC = {
    *_agreement.CONVERSIONS,
    *("Resize", "CenterCrop", "Pad", "Grayscale", "RGB", "Normalize"),
}
_NOT_FOR_PILLOW = _agreement.FOR_ANY_VALUES - _agreement.FLIPS
# On tensors, the equivalents of these are exact, or their results are random anyway.
_FOR_TENSORS = {
    *_agreement.FLIPS,
    *("CenterCrop", "RandomCrop", "Pad", "RandomErasing", "RandomResizedCrop", "ColorJitter"),
}
_REORDER = "put geometry and colour before the transform that makes a tensor"
_MOST_RECIPES = 16
_RECYCLED_BATCHES = 12


class NativeRecipe(NamedTuple):
    """A transform as the engine runs it, into one tensor or into one for each sample."""

    stacked: Executor
    ragged: Executor
    is_random: bool
    is_wrapped: bool
    # The same recipe with torchvision's own random numbers, if there is one.
    replaying: "NativeRecipe | None" = None


class Obstacle(NamedTuple):
    """Why a transform is not native, and what would make it so."""

    cause: str
    remedy: str


class Recipes:
    """A cache of translated transforms. One that the user has changed is translated again."""

    def __init__(self) -> None:
        self._by_state: dict[tuple[Any, ...], NativeRecipe | Obstacle] = {}

    def __getitem__(self, transform: Any) -> NativeRecipe | Obstacle:
        parts = [transform, *_pipelines.in_order(transform), *_pipelines.leaves(transform)]
        if unknown := [part for part in parts if not _conversion.is_unchanged(part)]:
            return _lacks_equivalent(unknown[0])
        try:
            state = pickle.dumps(transform), Image.MAX_IMAGE_PIXELS, torch.get_default_dtype()
        except (pickle.PicklingError, AttributeError, TypeError):  # it holds a local function
            return _lacks_equivalent(transform)
        if state not in self._by_state:
            if len(self._by_state) >= _MOST_RECIPES:
                self._by_state.clear()
            # From a copy, since equal transforms share the entry and any of them may change.
            self._by_state[state] = _translated(pickle.loads(state[0]))
        return self._by_state[state]

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipes, ()


def _translated(transform: Any) -> NativeRecipe | Obstacle:
    spelled = _pipelines.spelled_out(transform)
    transforms = list(_pipelines.in_order(spelled))
    if isinstance(values := _follow(transforms), Obstacle):
        return values
    randoms = [at for at, each in enumerate(transforms) if name_of(each) not in _DETERMINISTIC]
    try:
        native = NativeRecipe(*_executors(spelled), bool(randoms), values.is_wrapped)
    except (UserWarning, TypeError, ValueError) as refusal:
        return Obstacle(str(refusal).partition(", so it runs")[0], _REORDER)
    if not randoms:
        return native
    start, stop = randoms[0], randoms[-1] + 1
    before, span, after = transforms[:start], transforms[start:stop], transforms[stop:]
    if any(map(_conversion.Conversion.made_by, before)) or not all(
        map(_replaying.can_replay, span)
    ):
        return native
    executors = _executors(Compose([*before, _replaying.Replayed(span), *after]))
    return native._replace(replaying=NativeRecipe(*executors, True, values.is_wrapped))


def _executors(transform: Any) -> tuple[Executor, Executor]:
    """Returns one that stacks its results, and a ragged one. Raises if any part needs Python."""
    # Pillow warns of a larger image, or refuses it.
    decode = Decode(exif=False, max_pixels=int(Image.MAX_IMAGE_PIXELS or 2**62))
    schema = Schema({"image": PillowsImage()})
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # that a transform would run in Python
        recipe = Recipe([decode, transform])
        stacked = Executor(schema, recipe, recycled=_RECYCLED_BATCHES)
        stacked.check()
    return stacked, Executor(schema, recipe, OutputFormat(ragged=True), recycled=_RECYCLED_BATCHES)


def _follow(transforms: list[Any]) -> _conversion.Conversion | Obstacle:
    """Returns the tensor that the transforms end in, or why a result or an error would differ."""
    values = None
    for transform in transforms:
        if values is None:
            if (values := _conversion.Conversion.made_by(transform)) is not None:
                continue
        elif (following := values.after(transform)) is not None:
            values = following
            continue
        for inner in _pipelines.leaves(transform):
            name = name_of(inner)
            if isinstance(inner, Transform):
                continue
            if name not in EQUIVALENTS or _rounds_otherwise(inner, values is not None):
                return _lacks_equivalent(inner)
            if values is None and name in _NOT_FOR_PILLOW:
                return Obstacle(f"{name} gets a Pillow image", "put ToTensor before it")
            if values and (name not in _FOR_TENSORS or (values.is_wrapped and not is_v2(inner))):
                return Obstacle(f"{name} has no exact equivalent for tensors", _REORDER)
    return values or Obstacle("the transform makes no tensor", "end it with ToTensor")


def _rounds_otherwise(transform: Any, on_tensor: bool) -> bool:
    """Whether its equivalent may be one level off, with no random parameter to hide that."""
    name, own = name_of(transform), vars(transform)
    if name == "GaussianBlur":
        ranges = [transform.sigma]
    elif name in ("RandomRotation", "RandomAffine"):
        ranges = (
            [] if str(transform.interpolation).lower().endswith("nearest") else [transform.degrees]
        )
    elif on_tensor and name in ("RandomResizedCrop", "ColorJitter"):
        names = ("scale", "brightness", "contrast", "saturation", "hue")
        ranges = [own[each] for each in names if own.get(each)]
    else:
        ranges = []
    return bool(ranges) and all(low == high for low, high in ranges)


def _lacks_equivalent(transform: Any) -> Obstacle:
    if transform is None:
        return Obstacle("there is no transform", "give the data set one that ends in ToTensor")
    name = getattr(transform, "__name__", type(transform).__name__)
    return Obstacle(
        f"{name} has no native equivalent",
        f"replace {name} by torchvision's own transforms, or apply it to the batches",
    )
