"""Trains a small one-stage detector on a data set in COCO's format, which it draws first.

python examples/detection.py
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from drawing import SHAPES, add_shape, background
from torch import nn
from torchvision.ops import box_iou, nms

import feedline as fl
from feedline import transforms as T

EPOCHS = 10
SIZE, STRIDE = 64, 8
NORMALIZE = T.Normalize(0.7, 0.25)


def draw_data_set(folder: Path) -> None:
    rng = np.random.default_rng(0)
    images, objects = [], []
    for number in range(700):
        image = background(128, 128, rng)
        for corner in rng.permutation([(0, 0), (0, 64), (64, 0), (64, 64)])[: rng.integers(1, 4)]:
            category, side = rng.integers([0, 28], [len(SHAPES), 52]).tolist()
            left, top = (corner + rng.integers(64 - side, size=2)).tolist()
            add_shape(image, SHAPES[category], left, top, side, rng)
            box = {"category_id": category + 1, "bbox": [left, top, side, side]}
            objects.append({"id": len(objects), "image_id": number, **box})
        image.save(folder / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 128, "height": 128})
    categories = [{"id": number, "name": name} for number, name in enumerate(SHAPES, 1)]
    coco = {"images": images, "annotations": objects, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(coco))


class Detector(nn.Sequential):
    """For each cell of a grid: the class of the object centred in it (0 for none), and its box."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        for inputs, outputs, stride in [(3, 8, 2), (8, 16, 2), (16, 32, 2), (32, 48, 1)]:
            convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
            self.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU()])
        self.append(nn.Conv2d(48, 1 + classes + 4, 1))

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        cells = super().forward(images).flatten(2).mT
        steps = torch.arange(STRIDE / 2, SIZE, STRIDE)
        centres = torch.cartesian_prod(steps, steps).flip(1).repeat(1, 2)
        return cells[..., :-4], centres + STRIDE * (cells[..., -4:] + torch.tensor([-1, -1, 1, 1]))


def loss_of(model: Detector, batch: fl.Batch) -> torch.Tensor:
    scores, predicted = model(batch.image)
    # Each image has its own number of objects, so boxes and labels come as TensorBatches.
    rows = torch.cat([torch.full_like(labels, row) for row, labels in enumerate(batch.labels)])
    boxes, labels = torch.cat(list(batch.boxes)), torch.cat(list(batch.labels))
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2 // STRIDE).long().T
    cells = y * (SIZE // STRIDE) + x
    wanted = torch.zeros(scores.shape[:2], dtype=torch.int64)
    wanted[rows, cells] = labels
    weights = torch.tensor([0.2] + [1.0] * (scores.shape[2] - 1))
    misplacement = nn.functional.l1_loss(predicted[rows, cells], boxes) / STRIDE
    return nn.functional.cross_entropy(scores.mT, wanted, weights) + misplacement


@torch.no_grad()
def f1_score(model: Detector, loader: fl.Loader) -> float:
    """A detection is right if it has an object's class and overlaps it by an IoU of over 0.5."""
    found = detections = objects = 0
    for images, *truth in loader:
        for scores, predicted, boxes, labels in zip(*model(images), *truth, strict=True):
            confidence, classes = scores.softmax(1)[:, 1:].max(1)
            kept = nms(predicted, confidence, 0.3)
            kept = kept[confidence[kept] > 0.5]
            overlaps = box_iou(predicted[kept], boxes) > 0.5
            found += (overlaps & (classes[kept, None] + 1 == labels)).any(0).sum().item()
            detections, objects = detections + len(kept), objects + len(boxes)
    print(f"found {found} of {objects} unseen objects, with {detections - found} false alarms")
    return 2 * found / (detections + objects)


def main(folder: Path) -> float:
    """Returns the F1 score on images that the model has not seen."""
    folder.mkdir(parents=True, exist_ok=True)
    draw_data_set(folder)
    source = fl.Coco(folder, folder / "annotations.json")
    train, held_out = fl.split(source, [600, 100])
    # The boxes follow every step.
    augment = [
        T.RandomResizedCrop(SIZE, scale=(0.8, 1)),
        T.RandomHorizontalFlip(),
        T.SanitizeBoundingBoxes(min_size=4),
        NORMALIZE,
    ]
    loader = fl.Loader(train, augment, batch_size=16, shuffle=True, framework="torch")

    torch.manual_seed(0)
    model = Detector(len(source.categories))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for batch in loader:
            loss = loss_of(model, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    test = fl.Loader(held_out, [T.Resize(SIZE), NORMALIZE], batch_size=50, framework="torch")
    return f1_score(model.eval(), test)


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
