"""Frames of videos, with a random resized crop to 224, to normalised float32.

kinetics    16 frames at stride 4, from 10 s of H.264 at 340 x 256 with x264's defaults
spread      8 frames spread over 10 s of H.264 at 1280 x 720
robot_h264  one frame of 5 minutes at 640 x 480 with a keyframe every 2, as LeRobot stores them
robot_av1   the same in AV1

TorchCodec runs in its approximate mode, which is its fastest, and keeps the long files open. It
loads the system's FFmpeg libraries.
"""

from argparse import Namespace
from pathlib import Path

# For each workload: the samples in an epoch, and in a batch.
SIZES = {"kinetics": (64, 4), "spread": (8, 2), "robot_h264": (600, 30), "robot_av1": (360, 30)}
WORKLOADS = list(SIZES)
CONTESTANTS = ["feedline", "torchcodec", "decord"]
UNIT = "sample"

FRAMES, STRIDE, SPREAD, SIDE = 16, 4, 8, 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def videos_in(folder: Path, workload: str) -> list[str]:
    return sorted(map(str, (folder / workload).glob("*.mp4")))


def prepare(folder: Path, options: Namespace) -> Path:
    from suites.video.data import make_data  # the peers' environments lack feedline

    return make_data(folder, options.photos, options.workloads or WORKLOADS)
