"""JPEG photos with PNG masks: a random resized crop to 512, a flip and colour jitter.

segment        to normalised float32 NCHW, with int64 masks
segment_uint8  to uint8, with uint8 masks, for programs that convert on the GPU
"""

from argparse import Namespace
from pathlib import Path

WORKLOADS = ["segment", "segment_uint8"]
CONTESTANTS = ["feedline", "torch", "albumentations"]
UNIT = "image"

BATCH, SIDE = 16, 512
JITTER = (0.4, 0.4, 0.4, 0.1)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pairs_in(folder: Path) -> list[tuple[str, str]]:
    return [(str(at), str(at.with_suffix(".png"))) for at in sorted(folder.glob("*.jpg"))]


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.segment.data import make_data  # the peers' environments lack feedline

    return make_data(folder, options.photos)
