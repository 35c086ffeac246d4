"""Rewrites other libraries' ready-made pipelines as transforms with native equivalents."""

import importlib
import math
from collections.abc import Iterator
from typing import Any

from feedline.transforms import _agreement
from feedline.transforms._equivalents import EQUIVALENTS, name_of
from feedline.transforms._foreign import members, within
from feedline.transforms._timm import TimmRandAugment

_OWN_COMPOSES = ("feedline.torch.transforms.Compose", "feedline.torch.transforms.v2.Compose")
_TIMM_CONVERSIONS = {
    "timm.data.transforms.MaybeToTensor": "ToTensor",
    "timm.data.transforms.MaybePILToTensor": "PILToTensor",
}
_PRESETS = ("ImageClassification", "SemanticSegmentation", "ObjectDetection")


def full_name(kind: type) -> str:
    """Returns the module and the name of a class."""
    return f"{kind.__module__}.{kind.__name__}"


def is_compose(transform: object) -> bool:
    """Whether it runs its members in order: torchvision's Compose, or that of feedline.torch."""
    return name_of(transform) == "Compose" or full_name(type(transform)) in _OWN_COMPOSES


def is_preset(transform: object) -> bool:
    """Whether it is what `weights.transforms()` gives for images."""
    return name_of(transform) in _PRESETS


def leaves(transform: Any) -> Iterator[Any]:
    """Yields the transform itself, or all that it holds, even in feedline.torch's Compose."""
    for inner in within(transform):
        if is_compose(inner):
            for member in members(inner):
                yield from leaves(member)
        else:
            yield inner


def conversion_of(transform: object) -> str:
    """The name of torchvision's class that does the same to a Pillow image."""
    return _TIMM_CONVERSIONS.get(full_name(type(transform))) or name_of(transform)


def spelled_out(transform: Any) -> Any:
    """Rewrites timm's transforms and the presets as torchvision's, for Pillow images.

    It returns `transform` itself if there is nothing to rewrite.
    """
    flat = list(in_order(transform))
    transforms, is_pillow = [], True
    for each in flat:
        transforms += (own := _equivalent(each, is_pillow))
        is_pillow &= all(map(_keeps_pillow, own))
    is_same = len(transforms) == len(flat) and all(
        a is b for a, b in zip(transforms, flat, strict=True)
    )
    if is_same and not any(map(is_compose, within(transform))):
        return transform
    return _torchvision().Compose(transforms)


def preset_transforms(preset: Any) -> list[Any]:
    """Returns the transforms that a preset applies to a Pillow image."""
    v1, own = _torchvision(), vars(preset)
    transforms = []
    if own.get("resize_size") is not None:
        transforms.append(v1.Resize(preset.resize_size, preset.interpolation))
    if "crop_size" in own:
        transforms.append(v1.CenterCrop(preset.crop_size))
    transforms += [v1.PILToTensor(), v1.ConvertImageDtype(importlib.import_module("torch").float32)]
    return [*transforms, v1.Normalize(preset.mean, preset.std)] if "mean" in own else transforms


def in_order(transform: Any) -> Iterator[Any]:
    """Yields the transform itself, or the members of nested Composes."""
    if is_compose(transform):
        for member in members(transform):
            yield from in_order(member)
    else:
        yield transform


def _keeps_pillow(transform: Any) -> bool:
    if (
        isinstance(transform, TimmRandAugment)
        or type(transform).__module__ == "timm.data.auto_augment"
    ):
        return True
    names = set(map(name_of, within(transform)))
    return names <= EQUIVALENTS.keys() and names.isdisjoint(_agreement.CONVERSIONS)


def _equivalent(transform: Any, is_pillow: bool) -> list[Any]:
    name = full_name(type(transform))
    if name == "timm.data.transforms.RandomResizedCropAndInterpolation" and is_pillow:
        return [_resized_crop(transform)]
    if name == "timm.data.auto_augment.RandAugment" and is_pillow:
        return [_rand_augment(transform) or transform]
    if name == "timm.data.random_erasing.RandomErasing" and not is_pillow:
        return [_erasing(transform) or transform]
    if name in _TIMM_CONVERSIONS and is_pillow:
        return [getattr(_torchvision(), _TIMM_CONVERSIONS[name])()]
    return preset_transforms(transform) if is_preset(transform) and is_pillow else [transform]


def _resized_crop(transform: Any) -> Any:
    v1, modes = _torchvision(), transform.interpolation
    if not isinstance(modes, tuple | list):
        return v1.RandomResizedCrop(transform.size, transform.scale, transform.ratio, modes)
    return v1.RandomChoice(
        [v1.RandomResizedCrop(transform.size, transform.scale, transform.ratio, m) for m in modes]
    )


def _erasing(transform: Any) -> Any:
    """Returns torchvision's RandomErasing for timm's. Several patches or a colour give None."""
    if transform.rand_color or (transform.min_count, transform.max_count) != (1, 1):
        return None
    areas, ratios = (
        (transform.min_area, transform.max_area),
        tuple(map(math.exp, transform.log_aspect_ratio)),
    )
    value = "random" if transform.per_pixel else 0
    return _torchvision().RandomErasing(transform.probability, areas, ratios, value)


def _rand_augment(transform: Any) -> TimmRandAugment | None:
    """Looks for a configuration from which timm builds the very same operations."""
    timm, first = importlib.import_module("timm.data.auto_augment"), transform.ops[0]
    if type(first) is not timm.AugmentOp or "translate_pct" in first.hparams:
        return None
    config = f"rand-m{first.magnitude:g}-n{transform.num_layers}-p{first.prob}"
    config += f"-mstd{101 if first.magnitude_std == math.inf else first.magnitude_std}"
    config += f"-mmax{first.magnitude_max}" if first.magnitude_max else ""
    resample, fill = first.kwargs["resample"], first.kwargs["fillcolor"]
    given = {"img_mean": fill, "interpolation": resample}
    # The sets with a blur are left to timm, since Pillow's blur is no true Gaussian.
    for variant in (config, f"{config}-inc1", f"{config}-tweights"):
        try:
            equivalent = TimmRandAugment(variant, resample, fill)
        except (TypeError, ValueError):
            return None
        if _settings(timm.rand_augment_transform(variant, dict(given))) == _settings(transform):
            return equivalent
    return None


def _settings(rand_augment: Any) -> list[Any]:
    weights = rand_augment.choice_weights
    own = [(type(op), vars(op) | {"hparams": None}) for op in rand_augment.ops]
    return [own, None if weights is None else list(weights)]


def _torchvision() -> Any:
    return importlib.import_module("torchvision.transforms")
