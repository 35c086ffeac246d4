"""Films the photo suite's files, and encodes the result as each workload has it."""

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from suites.photos.data import make_data as make_photos
from suites.video import SIZES

RATE, LENGTH, SHOT = 30, 300, 150


class Encoding(NamedTuple):
    """`takes` files are filmed, and each holds its frames `laps` times."""

    size: tuple[int, int]
    codec: str
    options: dict[str, str]
    takes: int = 1
    laps: int = 1


ENCODINGS = {
    "kinetics": Encoding((340, 256), "libx264", {}, takes=4),
    "spread": Encoding((1280, 720), "libx264", {}),
    "robot_h264": Encoding((640, 480), "libx264", {"g": "2", "crf": "30"}, laps=30),
    "robot_av1": Encoding(
        (640, 480), "libsvtav1", {"g": "2", "crf": "30", "preset": "12"}, laps=30
    ),
}


def make_data(parent: Path, photos: Path | None, workloads: list[str]) -> Path:
    os.environ["SVT_LOG"] = "1"  # or the AV1 encoder prints its settings
    source = make_photos(parent, photos)
    paths = sorted(source.glob("photos/*/*.jpg"))
    for workload in workloads:
        folder, encoding = source / "videos" / workload, ENCODINGS[workload]
        if (folder / "complete").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        frames = filmed(paths, encoding.size)
        # Copies, since each file has an index of its own.
        for number in range(1 if encoding.laps > 1 else SIZES[workload][0]):
            if number < encoding.takes:
                write(folder / f"{number}.mp4", frames, encoding)
            else:
                shutil.copy(folder / f"{number % encoding.takes}.mp4", folder / f"{number}.mp4")
        (folder / "complete").touch()
    return source / "videos"


def filmed(photos: list[Path], size: tuple[int, int]) -> Iterator[np.ndarray]:
    """Shots with an unsteady pan and zoom, a second photo that moves in front, and sensor noise."""
    (width, height), rng = size, np.random.default_rng(0)
    while True:
        back, front = (Image.open(photos[at]).convert("RGB") for at in rng.choice(len(photos), 2))
        back, front = back.resize(size), front.resize((width // 3, height // 2))
        shake = rng.normal(0, 1 / 900, (SHOT, 2)).cumsum(axis=0)
        for time, offset in zip(np.linspace(0, 1, SHOT), shake, strict=True):
            share = 1 / (1.1 + 0.3 * time)
            corner = np.clip((1 - share) * np.array([time, 0.5]) + offset, 0, 0.999 - share)
            box = np.concatenate([corner, corner + share]) * (size * 2)
            image = back.resize(size, Image.Resampling.BILINEAR, tuple(box))
            place = width / 3 * (1 + np.sin(7 * time)), height / 4 * (1 + np.cos(5 * time))
            image.paste(front, tuple(map(int, place)))
            yield np.minimum(image, 251) + rng.integers(5, size=(height, width, 3), dtype=np.uint8)


def write(path: Path, frames: Iterator[np.ndarray], encoding: Encoding) -> None:
    with av.open(str(path), "w") as file:
        stream = file.add_stream(encoding.codec, RATE, dict(encoding.options))
        stream.width, stream.height = encoding.size
        stream.thread_type = "FRAME"  # as the ffmpeg command has it, with one slice for a frame
        packets = []
        for pixels in itertools.islice(frames, LENGTH):
            packets += stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24"))
        for lap, packet in itertools.product(range(encoding.laps), packets + stream.encode()):
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.duration = stream, packet.time_base, 1
            copy.pts, copy.dts = packet.pts + lap * LENGTH, packet.dts + lap * LENGTH
            copy.is_keyframe = packet.is_keyframe
            file.mux(copy)
