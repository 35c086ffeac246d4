"""Trains a small network to tell rising, falling and level whistles apart, which it writes first.

python examples/audio_classification.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import nn

import feedline as fl
from feedline import transforms as T

EPOCHS, BANDS = 6, 32
OCTAVES_A_SECOND = {"falling": -2, "level": 0, "rising": 2}


def write_whistles(root: Path, count: int, seed: int) -> Path:
    """They differ in pitch, length and rate."""
    rng = np.random.default_rng(seed)
    for name, slope in OCTAVES_A_SECOND.items():
        (root / name).mkdir(parents=True)
        for number in range(count):
            rate, seconds = int(rng.choice([8000, 22050])), rng.uniform(0.3, 0.8)
            time = np.arange(-seconds / 2, seconds / 2, 1 / rate)
            pitch = rng.uniform(700, 1800) * 2 ** (slope * time)
            wave = 0.3 * np.sin(2 * np.pi * pitch.cumsum() / rate) + rng.normal(0, 0.01, len(time))
            soundfile.write(root / name / f"{number}.flac", wave, rate)
    return root


def predict(model: nn.Module, batch: fl.Batch) -> torch.Tensor:
    """The mean of each frame's scores, without the padding."""
    scores = model(batch.audio[:, None] / 10).amax(dim=2)
    is_real = torch.arange(scores.shape[-1]) < batch.length[:, None, None]
    return (scores * is_real).sum(dim=-1) / batch.length[:, None]


def main(folder: Path) -> float:
    """Returns the accuracy on whistles that the model has not heard."""
    train = fl.AudioFolder(write_whistles(folder / "train", 40, seed=1))
    test = fl.AudioFolder(write_whistles(folder / "test", 15, seed=2), classes=train.classes)
    decode, features = T.DecodeAudio(rate=8000), T.LogMel(BANDS, hop_length=240)
    recipe = [decode, T.AudioCrop(0.6), T.RandomGain(), features, T.SpecAugment(1, 3, 1, 2)]
    loader = fl.Loader(train, recipe, batch_size=8, shuffle=True, framework="torch")

    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 16, 7, padding=3), nn.ReLU(), nn.Conv2d(16, 3, 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for _ in range(EPOCHS):
        for batch in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(predict(model, batch), batch.label).backward()
            optimizer.step()

    batches = fl.Loader(test, [decode, features], batch_size=16, framework="torch")
    right = sum(int((predict(model, batch).argmax(1) == batch.label).sum()) for batch in batches)
    print(f"{right} of {len(test)} unheard whistles right")
    return right / len(test)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
