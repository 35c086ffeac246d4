"""Runs transforms that were written for torchvision, on the types that they expect."""

import contextlib
import functools
import importlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feedline import _forks
from feedline._plan.holders import Holder
from feedline._plan.objects import clear_absent
from feedline._plan.output import DataType
from feedline.transforms import _agreement
from feedline.transforms._agreement import Form, ValueRange
from feedline.transforms._equivalents import is_v2, name_of

_PILLOW_CHANNELS = {"L": 1, "LA": 2, "RGB": 3, "RGBA": 4}
_NARROW_FLOATS = {"torch.float16": DataType.FLOAT16, "torch.bfloat16": DataType.BFLOAT16}


def members(transform: Any) -> list[Any]:
    """The transforms of a Compose, a random choice or a torch.nn.Sequential."""
    return list(transform.transforms if hasattr(transform, "transforms") else transform)


def within(transform: Any) -> Iterator[Any]:
    """Yields the transform itself, or all that it holds at any depth."""
    if name_of(transform) in ("Compose", "RandomApply", "RandomChoice", "RandomOrder"):
        for member in members(transform):
            yield from within(member)
    else:
        yield transform


def leaves_annotations(transform: Any) -> bool:
    """Whether it moves pixels, but cannot take boxes or masks along."""
    name = name_of(transform)
    if name in _agreement.POLICIES or name == "AugMix":
        return True
    return not is_v2(transform) and (name in _agreement.GEOMETRY or name == "ElasticTransform")


def is_geometric(transform: Any) -> bool:
    """Whether it is a transform of torchvision's that moves pixels, or holds one."""
    moving = {*_agreement.GEOMETRY, "AugMix", "ElasticTransform", "FiveCrop", "TenCrop"}
    return any(name_of(inner) in moving for inner in within(transform))


class Roles(NamedTuple):
    """The names of a target's fields, by the type that v2 transforms know them as."""

    masks: tuple[str, ...] = ()
    boxes: tuple[str, ...] = ()
    keypoints: tuple[str, ...] = ()


@functools.cache
def _modules() -> tuple[Any, ...]:
    names = "torch", "torchvision.tv_tensors", "torchvision.transforms.v2"
    with _forks.postponed():
        return tuple(map(importlib.import_module, (*names, "feedline.transforms._seeding")))


class Sample:
    """Holds an image and its annotations while torchvision's own code works on them."""

    def __init__(
        self,
        pixels: NDArray[Any],
        target: dict[str, Any] | None,
        roles: Roles,
        holder: Holder,
        dtype: DataType,
    ) -> None:
        self._torch, self._kinds, self._v2, self._seeding = _modules()
        self._target, self._roles = target or {}, roles
        self._size = pixels.shape[:2]
        self._annotations = self._wrapped()
        self._image: Any
        if holder == Holder.PILLOW:
            self._image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
            return
        tensor = self._torch.from_numpy(np.ascontiguousarray(pixels.transpose(2, 0, 1)))
        tensor = tensor.to(getattr(self._torch, str(dtype)))
        self._image = self._kinds.Image(tensor) if holder == Holder.TV_IMAGE else tensor

    def apply(self, transform: Any, rng: np.random.Generator | None) -> None:
        """Calls a transform. With `rng`, it uses that in place of PyTorch's global generator."""
        if self._annotations and any(map(leaves_annotations, within(transform))):
            raise ValueError(
                f"{transform!r} would move the pixels of an image, but not its annotations"
            )
        drawing: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
        if rng is not None:
            drawing = self._seeding.Seeded(int(rng.integers(2**63)))
        with drawing:
            if (
                self._annotations
                and is_v2(transform)
                and not isinstance(transform, self._v2.Lambda)
            ):
                self._image, self._annotations = transform(self._image, self._annotations)
                self._size = tuple(self._v2.functional.get_size(self._image))
            else:
                self._image = transform(self._image)

    @property
    def holder(self) -> Holder:
        """The type that holds the image now."""
        if isinstance(self._image, self._kinds.Image):
            return Holder.TV_IMAGE
        return Holder.TENSOR if isinstance(self._image, self._torch.Tensor) else Holder.PILLOW

    @property
    def dtype(self) -> DataType:
        """The nearest type to the image's that a batch can have."""
        if isinstance(self._image, Image.Image):
            is_float = self._image.mode == "F"
        elif self.holder == Holder.PILLOW:
            is_float = np.asarray(self._image).dtype.kind == "f"
        else:
            is_float = self._image.is_floating_point()
        if not is_float:
            return DataType.UINT8
        return _NARROW_FLOATS.get(str(getattr(self._image, "dtype", "")), DataType.FLOAT32)

    def form(self, following: str) -> Form | None:
        """Returns the image's form, or None if `following` would misread its plain pixels."""
        image = self._image
        if isinstance(image, Image.Image):
            channels = _PILLOW_CHANNELS.get(image.mode)
            return Form(Holder.PILLOW, ValueRange.BYTES, channels) if channels else None
        if isinstance(image, np.ndarray):
            fits = image.dtype == np.uint8 and following in ("ToTensor", "ToImage")
            return (
                Form(Holder.PILLOW, ValueRange.BYTES, np.atleast_3d(image).shape[2])
                if fits
                else None
            )
        if self.holder == Holder.PILLOW or image.ndim != 3 or len(image) not in range(1, 5):
            return None
        if image.dtype == self._torch.uint8:
            return Form(self.holder, ValueRange.BYTES, len(image))
        return (
            Form(self.holder, ValueRange.FLOATS, len(image)) if image.is_floating_point() else None
        )

    def pixels(self) -> NDArray[Any]:
        """The image as an HWC array."""
        image = self._image
        if isinstance(image, self._torch.Tensor):
            image = image.detach().permute(1, 2, 0) if image.ndim == 3 else image.detach()
            image = image.float() if image.is_floating_point() else image
        pixels = np.asarray(image)
        if self._annotations and pixels.shape[:2] != self._size:
            raise ValueError("it changes the size of an annotated image, but is no v2 transform")
        return pixels

    def target(self) -> dict[str, Any]:
        """Returns the sample's other fields, with the annotations as arrays again."""
        arrays = {name: value.numpy() for name, value in self._annotations.items()}
        for name in self._roles.keypoints:
            if (visibility := self._target[name][..., 2:]).shape[-1]:
                arrays[name] = np.concatenate([arrays[name], visibility], axis=-1)
                clear_absent(arrays[name], self._size[::-1])
        return self._target | arrays

    def _wrapped(self) -> dict[str, Any]:
        """The annotations as the types by which v2 transforms know them."""
        kinds, target, size = self._kinds, self._target, self._size
        wrapped: dict[str, Any] = {name: kinds.Mask(target[name]) for name in self._roles.masks}
        for name in self._roles.boxes:
            wrapped[name] = kinds.BoundingBoxes(target[name], format="XYXY", canvas_size=size)
        for name in self._roles.keypoints:
            wrapped[name] = kinds.KeyPoints(target[name][..., :2], canvas_size=size)
        return wrapped
