"""The types in which torchvision holds an image. Its steps compute differently on each."""

from enum import IntEnum


class Holder(IntEnum):
    PILLOW = 0
    TENSOR = 1
    TV_IMAGE = 2  # tv_tensors.Image
