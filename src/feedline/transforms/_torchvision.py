"""Translates torchvision's transforms, v1 and v2, into ours."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from feedline.transforms import (
    _color,
    _crop,
    _detection,
    _erase,
    _flip,
    _jitter,
    _mixing,
    _pad,
    _policies,
    _resize,
    _values,
    _warp,
)
from feedline.transforms._base import Decode, Entry, Step, Transform
from feedline.transforms._branches import RandomApply, RandomChoice, RandomOrder
from feedline.transforms._foreign import Foreign
from feedline.transforms._function import Function

_MODULES = (_color, _crop, _detection, _erase, _flip, _jitter, _mixing, _pad, _policies, _resize)
_TWINS: dict[str, Any] = {
    name: value
    for module in (*_MODULES, _values, _warp)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Transform)
} | {"ConvertImageDtype": _values.ToDtype, "PILToTensor": _values.ToImage}
_MAKE_TENSORS = ("ToTensor", "ToImage", "PILToTensor")
_MAKE_FLOATS = ("ToTensor", "ToDtype", "ConvertImageDtype")
# The twins that need no 8-bit pixels.
_ANY_VALUES = (
    *(*_MAKE_TENSORS, *_MAKE_FLOATS, "Normalize", "RandomErasing", "MixUp", "CutMix"),
    *("RandomHorizontalFlip", "RandomVerticalFlip", "RandomIoUCrop", "SanitizeBoundingBoxes"),
)


class _Kind(IntEnum):
    """What torchvision has at some point of a recipe."""

    PILLOW = 0
    BYTES = 1
    FLOATS = 2  # that still stand for 8-bit pixels
    ANY_FLOATS = 3


def is_torchvisions(step: object) -> bool:
    return any(kind.__module__.startswith("torchvision.") for kind in type(step).__mro__)


class Translator:
    """Follows a recipe from its start, to know what type torchvision would have at each step."""

    def __init__(self) -> None:
        self._kind = _Kind.PILLOW
        self._warned: set[int] = set()

    def restart(self) -> None:
        self._kind = _Kind.PILLOW

    @contextlib.contextmanager
    def branch(self) -> Iterator[None]:
        before = self._kind
        yield
        self._kind = before

    def translate(self, step: Any) -> Step:
        if isinstance(step, Entry | Decode):
            return step
        # A subclass may behave in any way.
        name = type(step).__name__ if type(step).__module__.startswith("torchvision.") else ""
        if name == "Compose":
            return self._list(step.transforms)
        if name == "RandomApply":
            return RandomApply(self._list(step.transforms), step.p)
        if name == "RandomChoice":
            return RandomChoice(self._branches(step.transforms), step.p)
        if name == "RandomOrder":
            return RandomOrder(self._branches(step.transforms))
        if name == "ToPureTensor" or (name == "ToPILImage" and not (self._kind or step.mode)):
            return ()
        translated = self._twin(name, step) or self._foreign(step)
        if name == "ToPILImage":
            self._kind = _Kind.PILLOW
        elif self._kind >= _Kind.FLOATS:
            if _is_foreign(translated) or name in ("RandomErasing", "MixUp", "CutMix"):
                self._kind = _Kind.ANY_FLOATS
        elif name in _MAKE_FLOATS and getattr(translated, "dtype", None) != "uint8":
            self._kind = _Kind.FLOATS
        elif name in _MAKE_TENSORS:
            self._kind = _Kind.BYTES
        return translated

    def _branches(self, steps: Any) -> list[Step]:
        branches = []
        for step in steps:
            with self.branch():
                branches.append(self.translate(step))
        return branches

    def _list(self, steps: Any) -> list[Step]:
        """Neighbours without a twin run as one, and so hand each other whatever they like."""
        translated: list[Any] = []
        for step in map(self.translate, steps):
            translated.append(step)
            if len(translated) > 1 and all(map(_is_foreign, translated[-2:])):
                earlier, later = translated[-2:]
                translated[-2:] = [Function.of(earlier.function.then(later.function))]
        return translated

    def _twin(self, name: str, step: Any) -> Transform | None:
        if name not in _TWINS or (self._kind == _Kind.ANY_FLOATS and name not in _ANY_VALUES):
            return None
        given = vars(step) | _respelled(name, step)
        if self._kind == _Kind.PILLOW:
            given["antialias"] = True  # Pillow knows no other way
        elif given.get("antialias", True) is None:
            given["antialias"] = False
        names = [field.name for field in dataclasses.fields(_TWINS[name])]
        try:
            twin: Transform = _TWINS[name](**{key: given[key] for key in names if key in given})
        except (TypeError, ValueError):  # an argument that only torchvision takes
            return None
        return twin

    def _foreign(self, step: Any) -> Transform:
        if id(step) not in self._warned:
            self._warned.add(id(step))
            warnings.warn(
                f"{getattr(step, '__name__', type(step).__name__)} has no native twin here, "
                "so it runs in Python: more slowly, and with random numbers that the loader's seed "
                "does not fix",
                stacklevel=1,
            )
        return Function.of(Foreign((step,), self._kind != _Kind.PILLOW))


def _is_foreign(step: Step) -> bool:
    return isinstance(step, Function) and isinstance(step.function, Foreign)


def _respelled(name: str, step: Any) -> dict[str, Any]:
    """The arguments that torchvision keeps in another form than it takes them in."""
    if name == "RandomCrop" and ".v2." in type(step).__module__ and step.padding:
        left, right, top, bottom = step.padding
        return {"padding": (left, top, right, bottom)}
    if name == "RandomErasing" and step.value is None:
        return {"value": "random"}
    if name == "RandomIoUCrop":
        return {"sampler_options": step.options}
    if name == "SanitizeBoundingBoxes":
        return {"labels_getter": "default"}
    if name == "ConvertImageDtype":
        return {"scale": True}
    if name == "ToDtype" and isinstance(step.dtype, dict):
        kinds = {getattr(kind, "__name__", kind): dtype for kind, dtype in step.dtype.items()}
        return {"dtype": kinds.get("Image", kinds.get("others"))}
    return {}
