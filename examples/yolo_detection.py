"""Trains the detector of detection.py with YOLO's recipe, on a YOLO folder that it draws first.

python examples/yolo_detection.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from detection import NORMALIZE, SIZE, Detector, loss_of
from drawing import SHAPES, add_shape, background
from torchvision.ops import box_iou, nms

import feedline as fl
from feedline import transforms as T

EPOCHS, WITH_MOSAIC = 7, 4
# The detector keeps class 0 for cells without an object.
FROM_ONE = T.Map(labels=lambda rows: [labels + 1 for labels in rows])


def draw_data_set(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for split, count in (("train", 480), ("val", 100)):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number in range(count):
            width, height = rng.choice([104, 128], 2).tolist()
            image, lines = background(width, height, rng), []
            for cell in rng.permutation([(0, 0), (0, 1), (1, 0), (1, 1)])[: rng.integers(1, 4)]:
                label, side = rng.integers([0, 30], [len(SHAPES), 50]).tolist()
                room = np.array([width, height]) // 2
                left, top = (cell * room + rng.integers(room - side)).tolist()
                add_shape(image, SHAPES[label], left, top, side, rng)
                box = np.divide([left + side / 2, top + side / 2, side, side], [width, height] * 2)
                lines.append(f"{label} {' '.join(f'{value:.5f}' for value in box)}\n")
            image.save(folder / f"images/{split}/{number}.jpg")
            (folder / f"labels/{split}/{number}.txt").write_text("".join(lines))
    names = ", ".join(SHAPES)
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{names}]\n")


@torch.no_grad()
def f1_score(model: Detector, source: fl.Yolo) -> float:
    """Compares the detections with the stored boxes, in pixels of the original pictures."""
    recipe = [T.TrackGeometry(), T.Letterbox(SIZE), NORMALIZE]
    found = detections = objects = 0
    for batch in fl.Loader(source, recipe, batch_size=50, framework="torch"):
        scores, predicted = model.eval()(batch.image)
        in_originals = map(torch.from_numpy, T.boxes_to_original(predicted, batch))
        for index, own, boxes in zip(batch.indices.tolist(), scores, in_originals, strict=True):
            true_boxes, labels = map(torch.tensor, source[index][1:])
            confidence, classes = own.softmax(1)[:, 1:].max(1)
            kept = nms(boxes, confidence, 0.3)
            kept = kept[confidence[kept] > 0.5]
            overlaps = box_iou(boxes[kept], true_boxes) > 0.5
            found += (overlaps & (classes[kept, None] == labels)).any(0).sum().item()
            detections, objects = detections + len(kept), objects + len(labels)
    return 2 * found / (detections + objects)


def main(folder: Path) -> float:
    """Returns the F1 score on images that the model has not seen."""
    draw_data_set(folder)
    train, held_out = (fl.Yolo(folder / "data.yaml", split) for split in ("train", "val"))
    mosaic = T.Mosaic(SIZE, scale=(0.8, 1.2), center=(0.2, 0.8), min_visibility=0.5)
    recipe = [
        # As in YOLO, the last epochs show the pictures as they will be at test time.
        T.ByEpoch({0: mosaic, WITH_MOSAIC: T.Letterbox(SIZE)}),
        T.RandomHSV(),
        T.RandomHorizontalFlip(),
        NORMALIZE,
        FROM_ONE,
    ]
    loader = fl.Loader(train, recipe, batch_size=16, shuffle=True, framework="torch")

    torch.manual_seed(0)
    model = Detector(len(train.classes))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        model.train()
        for batch in loader:
            loss = loss_of(model, batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        if epoch % 3 == 0:
            score = f1_score(model, held_out)
            print(f"epoch {epoch}: loss {loss.item():.3f}, F1 on unseen images {score:.2f}")
    return score


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
