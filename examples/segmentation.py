"""Trains a small segmenter on a folder of images and one of masks, which it draws first.

python examples/segmentation.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from drawing import SHAPES, add_shape, background
from PIL import Image
from torch import nn

import feedline as fl
from feedline import transforms as T

EPOCHS, SIZE = 5, 48
CLASSES = 1 + len(SHAPES)
# The class of what lies outside a mask. The loss leaves it out.
IGNORED = 255
NORMALIZE = T.Normalize(0.7, 0.25)


def draw_data_set(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for number in range(380):
        image, mask = background(96, 96, rng), np.zeros((96, 96), np.uint8)
        for corner in rng.permutation([(0, 0), (0, 48), (48, 0), (48, 48)])[: rng.integers(2, 5)]:
            shape, side = rng.integers([0, 30], [len(SHAPES), 44]).tolist()
            left, top = (corner + rng.integers(48 - side, size=2)).tolist()
            before = np.array(image)
            add_shape(image, SHAPES[shape], left, top, side, rng)
            mask[(np.array(image) != before).any(axis=2)] = 1 + shape
        image.save(folder / f"images/{number:04}.jpg")
        Image.fromarray(mask).save(folder / f"masks/{number:04}_mask.png")


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Segmenter(nn.Module):
    """Coarse features say what a shape is, and fine ones where it ends."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Conv2d(3, CLASSES, 1)
        layers = [(3, 8, 2), (8, 16, 2), (16, 32, 2), (32, 32, 1)]
        self.coarse = nn.Sequential(
            *(block(*sizes) for sizes in layers),
            nn.Conv2d(32, CLASSES, 1),
            nn.Upsample(scale_factor=8, mode="bilinear"),
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.fine(images) + self.coarse(images)


@torch.no_grad()
def mean_iou(model: Segmenter, loader: fl.Loader) -> float:
    counts = torch.zeros(CLASSES * CLASSES)
    for images, masks in loader:
        pairs = masks * CLASSES + model.eval()(images).argmax(1)
        counts += pairs.flatten().bincount(minlength=len(counts))
    confusion = counts.view(CLASSES, CLASSES)
    right = confusion.diag()
    return (right / (confusion.sum(0) + confusion.sum(1) - right)).mean().item()


def main(folder: Path) -> float:
    """Returns the mean intersection over union on images that the model has not seen."""
    draw_data_set(folder)
    source = fl.Files(
        folder,
        image=fl.Image("images/{id}.jpg"),
        mask=fl.Mask("masks/{id}_mask.png", fill=IGNORED),
    )
    train, held_out = fl.split(source, [320, 60])
    # The masks follow the geometry, and keep their classes under the colour steps.
    augment = [
        T.RandomResizedCrop(SIZE, scale=(0.7, 1)),
        T.RandomRotation(10, "bilinear", fill=200),
        T.RandomHorizontalFlip(),
        T.ColorJitter(0.1, 0.1),
        NORMALIZE,
    ]
    loader = fl.Loader(train, augment, batch_size=8, shuffle=True, framework="torch")
    test = fl.Loader(held_out, [T.Resize(SIZE), NORMALIZE], batch_size=60, framework="torch")

    torch.manual_seed(0)
    model = Segmenter()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        model.train()
        for images, masks in loader:
            loss = nn.functional.cross_entropy(model(images), masks, ignore_index=IGNORED)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        score = mean_iou(model, test)
        print(f"epoch {epoch}: loss {loss.item():.3f}, mean IoU on unseen images {score:.2f}")
    return score


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
