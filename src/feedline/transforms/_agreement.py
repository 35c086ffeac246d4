"""Decides where a native equivalent gives the same result as a torchvision transform.

The equivalents compute as Pillow does, on 8-bit pixels. On tensors torchvision has other kernels,
which agree with those exactly, or within one level, or not at all.
"""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from feedline._plan.holders import Holder
from feedline._plan.output import DataType
from feedline._plan.plan import Plan
from feedline.transforms._equivalents import is_v2, name_of
from feedline.transforms._interpolation import InterpolationMode

MAKE_TENSORS = {"ToTensor", "ToImage", "PILToTensor"}
SET_THE_TYPE = {"ToDtype", "ConvertImageDtype"}
CONVERSIONS = {*MAKE_TENSORS, *SET_THE_TYPE, "ToPILImage", "ToPureTensor"}
# Among the names of later transforms: one that turns floats, if it gets any, into bytes.
TRUNCATION = "truncation"
MIXERS = {"MixUp", "CutMix"}
FLIPS = {"RandomHorizontalFlip", "RandomVerticalFlip"}
# The equivalents that need no 8-bit pixels.
FOR_ANY_VALUES = {
    *(CONVERSIONS | MIXERS | FLIPS),
    *("Normalize", "RandomErasing", "RandomIoUCrop", "SanitizeBoundingBoxes"),
    *("ClampBoundingBoxes", "ConvertBoundingBoxFormat", "Identity"),
}
_FRAMES = {"CenterCrop", "RandomCrop", "Pad", "RandomZoomOut"}
_RESIZES = {"Resize", "RandomResizedCrop", "RandomResize", "RandomShortestSize", "ScaleJitter"}
_WARPS = {"RandomRotation", "RandomAffine", "RandomPerspective"}
POLICIES = {"RandAugment", "TrivialAugmentWide", "AutoAugment"}
GEOMETRY = FLIPS | _FRAMES | _RESIZES | _WARPS | POLICIES

_EXACT_COLORS = {
    *("RGB", "RandomChannelPermutation", "RandomInvert", "RandomSolarize", "RandomEqualize"),
}
_GRAYS = {"Grayscale", "RandomGrayscale"}
# After these, a difference of one level is still about one level.
_GENTLE = {
    *(FOR_ANY_VALUES | _FRAMES | _RESIZES | _WARPS | _GRAYS),
    *("GaussianBlur", "RGB", "RandomChannelPermutation", "RandomInvert", TRUNCATION),
}


class ValueRange(Enum):
    """What the numbers of an image are."""

    BYTES = auto()
    UNIT = auto()  # pixels over 255
    SCALED = auto()  # floats that stand for pixels in some other way
    FLOATS = auto()  # any


class Form(NamedTuple):
    """The type, values and channels of the image that torchvision has at some point of a recipe."""

    holder: Holder
    values: ValueRange
    channels: int

    @classmethod
    def of(cls, plan: Plan) -> "Form":
        """Returns the form of a plan's image, after the ops so far."""
        image = plan._image
        holder, values = image.holder, ValueRange.SCALED
        if image.dtype == DataType.UINT8:
            return cls(holder, ValueRange.BYTES, image.channels)
        if image.from_floats or image.needs_flush:
            values = ValueRange.FLOATS
        elif not image.shifted and isinstance(image.scales[0], float):
            values = ValueRange.UNIT if image.scales[0] == 1 / 255 else values
        return cls(max(holder, Holder.TENSOR), values, plan.channels)


def names_of(transforms: Iterable[Any]) -> frozenset[str]:
    """Returns the names of later transforms, as `agrees` takes them."""
    names = set()
    for transform in transforms:
        names.add(name := name_of(transform))
        if name == "ToPILImage" or (name in SET_THE_TYPE and str(transform.dtype) == "torch.uint8"):
            names.add(TRUNCATION)
    return frozenset(names)


def agrees(transform: Any, equivalent: Any, form: Form, later: Collection[str]) -> bool:
    """Whether `equivalent` can replace `transform` on such images. `later` names what follows."""
    name = name_of(transform)
    if TRUNCATION in later and (name in ("ToTensor", "Normalize") or _scales(name, equivalent)):
        return False  # the last bit of a float then decides a whole level
    if name in CONVERSIONS:
        return _converts_alike(transform, equivalent, form, later)
    if name == "Normalize":
        # v2 spreads a grey image over as many channels as there are means.
        return (
            not is_v2(transform)
            or form.channels > 1
            or len(equivalent.mean) == len(equivalent.std) == 1
        )
    if name == "RandomErasing" and equivalent.value == "random":
        # torchvision casts normal noise to bytes. v1 takes no Pillow image, so it has no result.
        return form.values != ValueRange.BYTES or not (
            is_v2(transform) or form.holder != Holder.PILLOW
        )
    if name in FOR_ANY_VALUES:
        return True
    if form.values == ValueRange.FLOATS:
        return False
    if (
        name == "RandomCrop"
        and not is_v2(transform)
        and equivalent.padding
        and equivalent.pad_if_needed
    ):
        # v1 pads twice, and so mirrors its own border.
        return equivalent.padding_mode in ("constant", "edge")
    if name in _FRAMES or (name == "RGB" and form.channels == 3):
        return True
    if form.channels not in (1, 3):  # Pillow premultiplies by alpha
        return False
    if form.holder == Holder.PILLOW or _is_exact(name, form.values):
        return True
    # A random window differs from torchvision's anyway, so its rounding cannot be told.
    is_random = name == "RandomResizedCrop" and equivalent.scale[0] < equivalent.scale[1]
    return _only_rounds(name, equivalent, form.values) and (is_random or _GENTLE.issuperset(later))


def can_paint(name: str, equivalent: Any, plan: Plan) -> bool:
    """Whether some 8-bit pixel stands for each value that the equivalent would paint."""
    if name == "CenterCrop" and plan.dtype != DataType.UINT8:
        height, width = equivalent.size
        is_small = (plan.heights < height) | (plan.widths < width)
        return not is_small.any() or _has_pixel_for(plan, (0,))
    if name == "RandomErasing":
        return (
            plan.dtype != DataType.UINT8
            or equivalent.value == "random"
            or _has_pixel_for(plan, equivalent.value)
        )
    if name == "RandomCrop" and equivalent.padding is None and not equivalent.pad_if_needed:
        return True
    if (
        hasattr(equivalent, "fill")
        and getattr(equivalent, "padding_mode", "constant") == "constant"
    ):
        return _has_pixel_for(plan, equivalent.fill.image)
    return True


def _has_pixel_for(plan: Plan, color: Sequence[float]) -> bool:
    try:
        plan._image.pixels_for(plan._rows, "fill", color)
    except ValueError:
        return False
    return True


def holder_after(transform: Any, holder: Holder) -> Holder:
    """Returns the type in which torchvision holds the image after a transform."""
    name = name_of(transform)
    if name == "ToImage":
        return Holder.TV_IMAGE
    if name in MAKE_TENSORS:
        return max(holder, Holder.TENSOR)
    return min(holder, Holder.TENSOR) if name == "ToPureTensor" else holder


def _converts_alike(transform: Any, equivalent: Any, form: Form, later: Collection[str]) -> bool:
    name, is_pillow = name_of(transform), form.holder == Holder.PILLOW
    if name == "ToPILImage":
        return is_pillow and transform.mode is None
    if name == "ToTensor":  # v2 passes over tensors
        return is_pillow or form.values != ValueRange.BYTES or not is_v2(transform)
    if name not in SET_THE_TYPE:
        return True
    if is_pillow and is_v2(transform) and not MAKE_TENSORS.isdisjoint(later):
        return False  # it passes over Pillow images
    return equivalent.dtype != "uint8" or form.values == ValueRange.BYTES


def _scales(name: str, equivalent: Any) -> bool:
    return name in SET_THE_TYPE and equivalent.scale and equivalent.dtype != "uint8"


def _is_exact(name: str, values: ValueRange) -> bool:
    if name == "RandomPosterize":
        return values == ValueRange.BYTES
    return name in _EXACT_COLORS and values != ValueRange.SCALED


def _only_rounds(name: str, equivalent: Any, values: ValueRange) -> bool:
    """Whether the equivalent is within one level of the kernel for tensors."""
    if name in _RESIZES:
        return equivalent.interpolation is InterpolationMode.BILINEAR
    if name == "GaussianBlur":
        return True
    if values == ValueRange.SCALED:
        return False
    # A blend magnifies the rounding of what it blends with, by its factor less 1.
    if name == "RandomAdjustSharpness":
        return bool(equivalent.sharpness_factor <= 2)
    if name == "ColorJitter":
        ranges = [
            ends
            for ends in (equivalent.brightness, equivalent.contrast, equivalent.saturation)
            if ends
        ]
        return equivalent.hue is None and len(ranges) <= 1 and all(most <= 2 for _, most in ranges)
    return name in _GRAYS or name == "RandomAutocontrast"
