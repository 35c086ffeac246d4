"""PyTorch's DataLoader, Pillow's Image and torchvision's transforms, with native decoding."""

# ruff: noqa: E402
from feedline import _checks

_checks.import_extra("torchvision", "torch")

from feedline.torch import Image, transforms
from feedline.torch._dataset import NativeDataset
from feedline.torch._loader import DataLoader

__all__ = ["DataLoader", "Image", "NativeDataset", "transforms"]
