"""Whole training recipes, to normalised float32 NCHW batches.

randaugment  random resized crop to 224, flip, RandAugment, erasing, MixUp
simclr       two views of 224: crop, flip, colour jitter, grey, blur
ssd          colour changes, zoom out, IoU crop, flip, resize to 300, with 7 boxes an image
cifar        arrays of 32 x 32: padded crop, flip
"""

from argparse import Namespace
from pathlib import Path
from types import ModuleType
from typing import Any

WORKLOADS = ["randaugment", "simclr", "ssd", "cifar"]
CONTESTANTS = ["feedline", "torch"]
UNIT = "image"

BATCH = {"randaugment": 50, "simclr": 50, "ssd": 50, "cifar": 250}
CLASSES = 1000
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def steps_of(workload: str, t: ModuleType, to_floats: list[Any]) -> list[Any]:
    """One sample's steps, from feedline's transforms or torchvision's."""
    flip = t.RandomHorizontalFlip()
    if workload == "randaugment":
        policy = t.RandAugment(interpolation=t.InterpolationMode.BILINEAR)
        return [t.RandomResizedCrop(224), flip, policy, *to_floats, t.RandomErasing(0.25)]
    if workload == "simclr":
        jitter = t.RandomApply([t.ColorJitter(0.8, 0.8, 0.8, 0.2)], p=0.8)
        blur = t.RandomApply([t.GaussianBlur(23)], p=0.5)
        return [t.RandomResizedCrop(224), flip, jitter, t.RandomGrayscale(0.2), blur, *to_floats]
    if workload == "ssd":
        zoom = [t.RandomZoomOut(fill=(123, 117, 104)), t.RandomIoUCrop()]
        last = [t.Resize((300, 300)), t.SanitizeBoundingBoxes(), *to_floats]
        return [t.RandomPhotometricDistort(), *zoom, flip, *last]
    return [t.RandomCrop(32, padding=4), flip, *to_floats]


def prepare(folder: Path, options: Namespace) -> Path:
    # Imported here because the peer's environment, which imports this module too, lacks feedline.
    from suites.augment.data import make_data

    return make_data(folder, options.photos)
