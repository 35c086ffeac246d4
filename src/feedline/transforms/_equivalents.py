"""Finds the native equivalent of a torchvision transform, with the same arguments."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from feedline._plan.holders import Holder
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
    _structure,
    _values,
    _warp,
)
from feedline.transforms._base import Transform

_MODULES = (_color, _crop, _detection, _erase, _flip, _jitter, _mixing, _pad, _policies, _resize)
EQUIVALENTS: dict[str, Any] = {
    name: value
    for module in (*_MODULES, _values, _warp)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, Transform)
} | {
    "ConvertImageDtype": _values.ToDtype,
    "Identity": _structure.Identity,
    **dict.fromkeys(("PILToTensor", "ToPILImage", "ToPureTensor"), _values.ToImage),
}

# The keys of a `fill` or `dtype` dict are types, of which two are called Image.
_KEYS = {
    Holder.PILLOW: ("PIL", "Image"),
    Holder.TENSOR: ("torch", "Tensor"),
    Holder.TV_IMAGE: ("torchvision", "Image"),
}


def name_of(transform: object) -> str:
    """Returns the name of a torchvision class, or "". A subclass may do anything, and has none."""
    kind = type(transform)
    if (kind.__module__, kind.__name__) == ("torch.nn.modules.container", "Sequential"):
        return "Compose"
    return kind.__name__ if kind.__module__.startswith("torchvision.") else ""


def is_v2(transform: object) -> bool:
    """Whether it comes from `torchvision.transforms.v2`."""
    return any(
        kind.__module__.startswith("torchvision.transforms.v2") for kind in type(transform).mro()
    )


def equivalents_of(transform: Any) -> dict[Holder, Transform]:
    """Returns the equivalent for each type of image, if feedline takes the same arguments."""
    name, equivalents = name_of(transform), {}
    for holder in Holder if name in EQUIVALENTS else ():
        given = vars(transform) | _by_holder(transform, holder) | _respelled(name, transform)
        names = {field.name for field in dataclasses.fields(EQUIVALENTS[name])}
        with contextlib.suppress(TypeError, ValueError):
            equivalents[holder] = EQUIVALENTS[name](
                **{key: given[key] for key in names & given.keys()}
            )
    return equivalents


def field_chosen(getter: Callable[[Any], Any], fields: Mapping[str, Any]) -> str:
    """The field that a `labels_getter` picks from a dict, or from (images, dict)."""
    if getattr(getter, "__module__", "").startswith("torchvision."):
        return "default"
    markers = {name: object() for name in fields}
    for batch in (markers, (None, markers)):
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            picked = getter(batch)
            for name, marker in markers.items():
                if picked is marker:
                    return name
    return "default"


def _by_holder(transform: Any, holder: Holder) -> dict[str, Any]:
    """The arguments whose meaning depends on the type of the image."""
    # Pillow knows no other way.
    read: dict[str, Any] = {
        "antialias": holder == Holder.PILLOW or bool(getattr(transform, "antialias", True))
    }
    if isinstance(dtype := getattr(transform, "dtype", None), dict):
        # ToDtype passes over Pillow images, so a recipe without ToImage was written for tensors.
        holders = [holder] if holder != Holder.PILLOW else [Holder.TV_IMAGE, Holder.TENSOR]
        read["dtype"] = _entry(dtype, *(_KEYS[each] for each in holders))
    fill = getattr(transform, "fill", None)
    if isinstance(fill, dict):
        read["fill"] = {
            "image": _entry(fill, _KEYS[holder]),
            "mask": _whole(_entry(fill, ("torchvision", "Mask"))),
        }
    elif is_v2(transform):
        read["fill"] = {"image": fill, "mask": _whole(fill)}
    return read


def _entry(by_type: dict[Any, Any], *keys: tuple[str, str]) -> Any:
    named = {
        (kind.__module__.partition(".")[0], kind.__name__): value
        for kind, value in by_type.items()
        if isinstance(kind, type)
    }
    return next((named[key] for key in keys if key in named), by_type.get("others"))


def _whole(fill: Any) -> int | None:
    """Returns a fill as a mask's value, or None for 0 or a colour, which leave the mask its own."""
    return int(fill) if isinstance(fill, int | float) and fill else None


def _respelled(name: str, transform: Any) -> dict[str, Any]:
    """The arguments that torchvision keeps in another form than it takes them in."""
    if name == "RandomCrop" and is_v2(transform) and transform.padding:
        left, right, top, bottom = transform.padding
        return {"padding": (left, top, right, bottom)}
    if name == "RandomErasing" and transform.value is None:
        return {"value": "random"}
    if name == "RandomIoUCrop":
        return {"sampler_options": transform.options}
    if name == "SanitizeBoundingBoxes":
        return {"labels_getter": "default"}
    if name == "ConvertImageDtype":
        return {"scale": True}
    return {}
