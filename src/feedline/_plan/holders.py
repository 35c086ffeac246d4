"""The types in which torchvision holds an image. It computes differently on each."""

from enum import IntEnum


class Holder(IntEnum):
    """A Pillow image, a plain tensor, or a `tv_tensors.Image`."""

    PILLOW = 0
    TENSOR = 1
    TV_IMAGE = 2  # tv_tensors.Image
