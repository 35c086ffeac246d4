"""What to make of each sample. Names, arguments and defaults are torchvision's."""

from feedline.transforms._base import Compose, Decode, Transform
from feedline.transforms._crop import CenterCrop, RandomCrop, RandomResizedCrop
from feedline.transforms._flip import RandomHorizontalFlip, RandomVerticalFlip
from feedline.transforms._interpolation import InterpolationMode
from feedline.transforms._resize import Resize
from feedline.transforms._values import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Normalize,
    ToDtype,
    ToImage,
    ToTensor,
)

__all__ = [
    "IMAGENET_MEAN",
    "IMAGENET_STD",
    "CenterCrop",
    "Compose",
    "Decode",
    "InterpolationMode",
    "Normalize",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Transform",
]
