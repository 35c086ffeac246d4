"""Spells out other libraries' ready-made pipelines as steps that have native equivalents."""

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


def full_name(step: object) -> str:
    return f"{type(step).__module__}.{type(step).__name__}"


def is_compose(step: object) -> bool:
    """Whether it runs its members in order: torchvision's Compose, or that of feedline.torch."""
    return name_of(step) == "Compose" or full_name(step) in _OWN_COMPOSES


def is_preset(step: object) -> bool:
    """Whether it is what `weights.transforms()` gives for images."""
    return name_of(step) in _PRESETS


def leaves(step: Any) -> Iterator[Any]:
    """The step itself, or all that it holds at any depth."""
    for inner in within(step):
        if is_compose(inner):
            for member in members(inner):
                yield from leaves(member)
        else:
            yield inner


def conversion_of(step: object) -> str:
    """The name of torchvision's class that does the same to a Pillow image."""
    return _TIMM_CONVERSIONS.get(full_name(step)) or name_of(step)


def spelled_out(step: Any) -> Any:
    """A step with the same result on a Pillow image. It is `step` itself if there is no other."""
    flat = list(in_order(step))
    steps, is_pillow = [], True
    for each in flat:
        steps += (own := _equivalent(each, is_pillow))
        is_pillow &= all(map(_keeps_pillow, own))
    is_same = len(steps) == len(flat) and all(a is b for a, b in zip(steps, flat, strict=True))
    if is_same and not any(map(is_compose, within(step))):
        return step
    return _torchvision().Compose(steps)


def preset_steps(preset: Any) -> list[Any]:
    """What a preset does to a Pillow image."""
    v1, own = _torchvision(), vars(preset)
    steps = []
    if own.get("resize_size") is not None:
        steps.append(v1.Resize(preset.resize_size, preset.interpolation))
    if "crop_size" in own:
        steps.append(v1.CenterCrop(preset.crop_size))
    steps += [v1.PILToTensor(), v1.ConvertImageDtype(importlib.import_module("torch").float32)]
    return [*steps, v1.Normalize(preset.mean, preset.std)] if "mean" in own else steps


def in_order(step: Any) -> Iterator[Any]:
    """The step itself, or the members of nested Composes."""
    if is_compose(step):
        for member in members(step):
            yield from in_order(member)
    else:
        yield step


def _keeps_pillow(step: Any) -> bool:
    if isinstance(step, TimmRandAugment) or type(step).__module__ == "timm.data.auto_augment":
        return True
    names = set(map(name_of, within(step)))
    return names <= EQUIVALENTS.keys() and names.isdisjoint(_agreement.CONVERSIONS)


def _equivalent(step: Any, is_pillow: bool) -> list[Any]:
    name = full_name(step)
    if name == "timm.data.transforms.RandomResizedCropAndInterpolation" and is_pillow:
        return [_resized_crop(step)]
    if name == "timm.data.auto_augment.RandAugment" and is_pillow:
        return [_rand_augment(step) or step]
    if name == "timm.data.random_erasing.RandomErasing" and not is_pillow:
        return [_erasing(step) or step]
    if name in _TIMM_CONVERSIONS and is_pillow:
        return [getattr(_torchvision(), _TIMM_CONVERSIONS[name])()]
    return preset_steps(step) if is_preset(step) and is_pillow else [step]


def _resized_crop(step: Any) -> Any:
    v1, modes = _torchvision(), step.interpolation
    if not isinstance(modes, tuple | list):
        return v1.RandomResizedCrop(step.size, step.scale, step.ratio, modes)
    return v1.RandomChoice(
        [v1.RandomResizedCrop(step.size, step.scale, step.ratio, m) for m in modes]
    )


def _erasing(step: Any) -> Any:
    """None for several patches, or for one random colour."""
    if step.rand_color or (step.min_count, step.max_count) != (1, 1):
        return None
    areas, ratios = (step.min_area, step.max_area), tuple(map(math.exp, step.log_aspect_ratio))
    value = "random" if step.per_pixel else 0
    return _torchvision().RandomErasing(step.probability, areas, ratios, value)


def _rand_augment(step: Any) -> TimmRandAugment | None:
    """Looks for a configuration from which timm builds the very same operations."""
    timm, first = importlib.import_module("timm.data.auto_augment"), step.ops[0]
    if type(first) is not timm.AugmentOp or "translate_pct" in first.hparams:
        return None
    config = f"rand-m{first.magnitude:g}-n{step.num_layers}-p{first.prob}"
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
        if _settings(timm.rand_augment_transform(variant, dict(given))) == _settings(step):
            return equivalent
    return None


def _settings(rand_augment: Any) -> list[Any]:
    weights = rand_augment.choice_weights
    own = [(type(op), vars(op) | {"hparams": None}) for op in rand_augment.ops]
    return [own, None if weights is None else list(weights)]


def _torchvision() -> Any:
    return importlib.import_module("torchvision.transforms")
