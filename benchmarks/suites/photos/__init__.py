"""JPEG files to normalised float32 NCHW batches.

train  random resized crop to 224, flip
eval   shorter side to 256, central 224
faces  files of 112 x 112, flip
"""

from argparse import Namespace
from pathlib import Path

WORKLOADS = ["train", "eval", "faces"]
CONTESTANTS = ["feedline", "tf", "dali", "mxnet", "torch", "ffcv", "spdl"]
UNIT = "image"

BATCH = 50
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def images_of(workload: str, folder: Path) -> Path:
    """Class folders. The same files are packed beside them as .rec and .idx."""
    return folder / ("faces" if workload == "faces" else "photos")


def prepare(folder: Path, options: Namespace) -> Path:
    # Imported here because the peers' environments, which import this module too, lack Pillow.
    from suites.photos.data import make_data

    return make_data(folder, options.photos)
