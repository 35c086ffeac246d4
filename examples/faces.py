"""Learns face embeddings with CosFace from a .rec in InsightFace's layout, which it draws first.

python examples/faces.py
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
import torch
from drawing import portrait
from torch import nn

import feedline as fl
from feedline import transforms as T
from feedline.compat.mxnet import recordio

EPOCHS = 5
PHOTOS_EACH = 6
EMBEDDING, SCALE, MARGIN = 32, 16, 0.2
PREPARE = [T.Resize(32), T.Normalize(0.5, 0.5)]


def write_rec(path: Path, people: range) -> Path:
    """Record 0 says where the records of the identities lie. Each gives its range of photos."""
    rng = np.random.default_rng(people.start)
    end = 1 + len(people) * PHOTOS_EACH
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w") as writer:
        writer.write_idx(0, recordio.pack((0, [end, end + len(people)], 0, 0), b""))
        for identity, person in enumerate(people):
            first = 1 + identity * PHOTOS_EACH
            for key in range(first, first + PHOTOS_EACH):
                portrait(person, rng).save(photo := io.BytesIO(), "JPEG", quality=95)
                writer.write_idx(key, recordio.pack((0, identity, key, 0), photo.getvalue()))
            photos = [first, first + PHOTOS_EACH]
            writer.write_idx(end + identity, recordio.pack((0, photos, end + identity, 0), b""))
    return path


@torch.no_grad()
def identified(model: nn.Module, source: fl.RecordIO) -> float:
    """The share of photos that are nearer to their own person's first photo than to any other's."""
    loader = fl.Loader(source, PREPARE, batch_size=128, framework="torch")
    embeddings = nn.functional.normalize(torch.cat([model(images) for images, _ in loader]))
    nearest = (embeddings @ embeddings[::PHOTOS_EACH].T).argmax(1).numpy()
    probes = np.arange(len(source)) % PHOTOS_EACH > 0
    return float((nearest == source.labels)[probes].mean())


def main(folder: Path) -> float:
    """Returns the share of photos identified among people whom the model has not seen."""
    folder.mkdir(parents=True, exist_ok=True)
    train = fl.RecordIO(write_rec(folder / "train.rec", range(200)))
    strangers = fl.RecordIO(write_rec(folder / "test.rec", range(200, 250)))
    augment = [T.RandomHorizontalFlip(), *PREPARE]
    loader = fl.Loader(train, augment, batch_size=48, shuffle=True, framework="torch")

    torch.manual_seed(0)
    model = nn.Sequential()
    for inputs, outputs in [(3, 16), (16, 32), (32, 32)]:
        model.extend([nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()])
    model.extend([nn.Flatten(), nn.Linear(32 * 4 * 4, EMBEDDING), nn.BatchNorm1d(EMBEDDING)])
    centres = nn.Parameter(torch.randn(train.labels.max() + 1, EMBEDDING) / 10)
    print(f"untrained: {identified(model.eval(), strangers):.1%} of strangers' photos identified")

    model.train()
    optimizer = torch.optim.AdamW([*model.parameters(), centres])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for images, identities in loader:
            cosines = nn.functional.normalize(model(images)) @ nn.functional.normalize(centres).T
            margins = MARGIN * nn.functional.one_hot(identities, len(centres))
            loss = nn.functional.cross_entropy(SCALE * (cosines - margins), identities)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

    share = identified(model.eval(), strangers)
    print(f"trained: {share:.1%} of strangers' photos identified")
    return share


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
