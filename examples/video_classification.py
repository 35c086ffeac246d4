"""Trains a small network to tell which way a shape moves, in videos that it films first.

python examples/video_classification.py
"""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np
import torch
from drawing import SHAPES, add_shape, background
from torch import nn

import feedline as fl
from feedline import transforms as T

EPOCHS, FRAMES, SIDE = 6, 16, 64
# No single frame shows the class.
DIRECTIONS = {"down": (0, 1), "left": (-1, 0), "right": (1, 0), "up": (0, -1)}
NORMALIZE = T.Normalize(0.7, 0.25)


def film(path: Path, direction: tuple[int, int], rng: np.random.Generator) -> None:
    scene = background(SIDE, SIDE, rng)
    add_shape(scene, rng.choice(SHAPES), *rng.integers(12, 28, 2).tolist(), 24, rng)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=SIDE, height=SIDE)
        for time in range(-FRAMES, FRAMES, 2):
            pixels = np.roll(scene, np.multiply(direction, time), axis=(1, 0))
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())


def main(folder: Path) -> float:
    """Returns the accuracy on videos that the model has not seen."""
    rng = np.random.default_rng(0)
    for name, direction in DIRECTIONS.items():
        (folder / name).mkdir(parents=True)
        for number in range(25):
            film(folder / name / f"{number}.mp4", direction, rng)
    train, held_out = fl.split(fl.VideoFolder(folder), [0.8, 0.2], stratify=True)
    # All frames of a clip get the same crop. A flip would change the class.
    augment = [T.Clip(4, stride=2), T.RandomResizedCrop(16, scale=(0.7, 1)), NORMALIZE]
    centre = [T.Clip(4, stride=2, start="center"), T.Resize(16), NORMALIZE]
    options = {"layout": "NCTHW", "framework": "torch"}
    loader = fl.Loader(train, augment, batch_size=8, shuffle=True, **options)

    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv3d(3, 16, 3), nn.BatchNorm3d(16), nn.ReLU())
    model.extend([nn.AdaptiveMaxPool3d(1), nn.Flatten(), nn.Linear(16, len(DIRECTIONS))])
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for video, labels in loader:
            loss = nn.functional.cross_entropy(model(video), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    ((video, labels),) = fl.Loader(held_out, centre, batch_size=len(held_out), **options)
    right = (model.eval()(video).argmax(1) == labels).sum().item()
    print(f"{right} of {len(held_out)} unseen videos right")
    return right / len(held_out)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
