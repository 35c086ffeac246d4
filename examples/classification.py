"""Trains a small convolutional network on a folder of JPEG files, which it draws first.

python examples/classification.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from drawing import SHAPES, add_shape, background
from torch import nn

import feedline as fl
from feedline import transforms as T

EPOCHS = 6
NORMALIZE = T.Normalize(0.7, 0.25)


def draw_data_set(root: Path) -> None:
    rng = np.random.default_rng(0)
    for shape in SHAPES:
        (root / shape).mkdir(parents=True, exist_ok=True)
        for number in range(250):
            width, height, side = rng.integers([80, 80, 30], [110, 110, 56]).tolist()
            image = background(width, height, rng)
            left, top = rng.integers(8, [width - side - 8, height - side - 8]).tolist()
            add_shape(image, shape, left, top, side, rng)
            image.save(root / shape / f"{number}.jpg")


def new_model(classes: int) -> nn.Module:
    model = nn.Sequential()
    for inputs, outputs in [(3, 8), (8, 16), (16, 32)]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        model.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)])
    return model.extend([nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(32, classes)])


def main(folder: Path) -> float:
    """Returns the accuracy on images that the model has not seen."""
    draw_data_set(folder)
    train, held_out = fl.split(fl.ImageFolder(folder), [0.8, 0.2])
    augment = [T.RandomResizedCrop(32, scale=(0.7, 1)), T.RandomHorizontalFlip(), NORMALIZE]
    loader = fl.Loader(train, augment, batch_size=32, shuffle=True, framework="torch")

    torch.manual_seed(0)
    model = new_model(len(train.classes))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    model.eval()
    test = fl.Loader(held_out, [T.Resize((32, 32)), NORMALIZE], batch_size=100, framework="torch")
    with torch.no_grad():
        right = sum((model(images).argmax(1) == labels).sum().item() for images, labels in test)
    print(f"{right} of {len(held_out)} unseen images right")
    return right / len(held_out)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
