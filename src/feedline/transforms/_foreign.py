"""Runs steps that were written for torchvision, on the types that they expect."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Foreign:
    """A function from HWC array to HWC array. Floats always become a tensor."""

    steps: tuple[Any, ...]
    wants_tensor: bool

    def then(self, other: "Foreign") -> "Foreign":
        return Foreign(self.steps + other.steps, self.wants_tensor)

    def __call__(self, image: Any, target: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        torch, v2 = map(importlib.import_module, ("torch", "torchvision.transforms.v2"))
        size = image.shape[:2]
        if self.wants_tensor or image.dtype != np.uint8:
            image = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1)))
        else:
            image = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)

        annotations = _wrapped(target, size)
        for step in self.steps:
            if annotations and isinstance(step, v2.Transform) and not isinstance(step, v2.Lambda):
                image, annotations = step(image, annotations)
                size = v2.functional.get_size(image)
            else:
                image = step(image)
        if isinstance(image, torch.Tensor):
            image = image.detach().permute(1, 2, 0) if image.ndim == 3 else image.detach()
            image = image.float() if image.is_floating_point() else image
        image = np.asarray(image)
        if annotations and image.shape[:2] != tuple(size):
            raise ValueError("it changes the size of an annotated image, but is no v2 transform")
        return image, target | _unwrapped(annotations, target)

    def __repr__(self) -> str:
        return ", ".join(map(repr, self.steps))


def _wrapped(target: dict[str, Any], size: tuple[int, int]) -> dict[str, Any]:
    """The annotations as the types by which v2 transforms know them."""
    kinds = importlib.import_module("torchvision.tv_tensors")
    wrapped: dict[str, Any] = {
        name: kinds.Mask(target[name]) for name in ("masks", "segmentation") if name in target
    }
    if "boxes" in target:
        wrapped["boxes"] = kinds.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=size)
    if "keypoints" in target:
        wrapped["keypoints"] = kinds.KeyPoints(target["keypoints"][..., :2], canvas_size=size)
    return wrapped


def _unwrapped(wrapped: dict[str, Any], target: dict[str, Any]) -> dict[str, Any]:
    arrays = {name: value.numpy() for name, value in wrapped.items()}
    if "keypoints" in arrays:
        visibility = target["keypoints"][..., 2:]
        arrays["keypoints"] = np.concatenate([arrays["keypoints"], visibility], axis=-1)
    return arrays
