"""Files other than small baseline JPEGs, to normalised float32 NCHW batches.

progressive  photos as progressive JPEG, random resized crop to 224
png          photos as PNG, the same
png2k        PNG files of 2040 x 1356, as in super-resolution, random crop of 256
png32        PNG files of 32 x 32, whole
webp         photos as lossy WebP, random resized crop to 224
phone        baseline JPEG files of 12 megapixels, the same
"""

from argparse import Namespace
from pathlib import Path
from types import ModuleType

BATCHES = {"progressive": 25, "png": 25, "png2k": 4, "png32": 250, "webp": 25, "phone": 4}
WORKLOADS = list(BATCHES)
CONTESTANTS = ["feedline", "pillow", "opencv"]
UNIT = "image"

SIDE, PATCH = 224, 256
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def geometry(workload: str, transforms: ModuleType) -> list[object]:
    """The steps before normalising, from feedline's or torchvision's module of transforms."""
    if workload == "png32":
        return []
    is_patch = workload == "png2k"
    return [transforms.RandomCrop(PATCH) if is_patch else transforms.RandomResizedCrop(SIDE)]


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.formats.data import make_data  # the peers' environments lack feedline

    return make_data(folder, options.photos, options.workloads or WORKLOADS)
