"""JPEG photos with boxes: a mosaic of 640, scale and shift, HSV jitter and a flip, to uint8 NCHW.

detect       the four photos fit half of the mosaic, which a bilinear warp then scales and shifts
detect_yolo  YOLO's sizes: each photo fits the whole mosaic, times the scale, and the point where
             they meet is shifted anywhere. Both loaders resize only what shows, and need no warp
"""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

WORKLOADS = ["detect", "detect_yolo"]
CONTESTANTS = ["feedline", "opencv"]
UNIT = "mosaic"

BATCH, SIDE = 16, 640
SCALE, SHIFT = (0.5, 1.5), 0.1
HSV = (0.015, 0.7, 0.4)
FILL = 114


def samples_in(folder: Path) -> list[tuple[str, Any, Any]]:
    """Each photo's file, boxes and labels."""
    rows = json.loads((folder / "objects.json").read_text())
    return [(str(folder / name), np.float32(boxes), np.int64(ids)) for name, boxes, ids in rows]


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.detect.data import make_data  # the peers' environments lack feedline

    return make_data(folder, options.photos)
