"""Two ways to use Ray: a loader in each Ray Train worker, and decoding spread by Ray Data.

python examples/ray_cluster.py FOLDER STORAGE_FOLDER
"""

import sys
import tempfile

import ray.data
import ray.train.torch
import torch
from torch import nn

import feedline as fl
from feedline import transforms as T

TRAINING = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]
EVALUATION = [T.Resize((16, 16)), T.Normalize(0.5, 0.25)]


def train_worker(config: dict) -> None:
    model = ray.train.torch.prepare_model(config["model"])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    device = ray.train.torch.get_device()
    for batch in config["training"]:
        images, labels = batch.to(device)
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    totals = torch.zeros(2, dtype=torch.int64, device=device)
    with torch.no_grad():
        for batch in config["validation"]:
            images, labels = batch.to(device)
            real = len(labels) - batch.pad  # without padding, each image counts exactly once
            totals[0] += (model(images).argmax(1) == labels)[:real].sum()
            totals[1] += real
    torch.distributed.all_reduce(totals)
    metrics = dict(zip(["right", "count"], totals.tolist(), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        torch.save(model.state_dict(), f"{folder}/model.pt")
        ray.train.report(metrics, ray.train.Checkpoint.from_directory(folder))


def fit(source: fl.ImageFolder, storage: str) -> dict[str, int]:
    config = {
        "model": nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, len(source.classes))),
        # A loader pickles, and finds its rank in the worker where it lands.
        "training": fl.Loader(source, TRAINING, batch_size=4, shuffle=True, framework="torch"),
        "validation": fl.Loader(source, EVALUATION, batch_size=4, shard=True, framework="torch"),
    }
    trainer = ray.train.torch.TorchTrainer(
        train_worker,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=storage),
    )
    return trainer.fit().metrics


def decode(source: fl.ImageFolder) -> ray.data.Dataset:
    rows = [
        {"id": i, "path": path, "label": source.labels[i]} for i, path in enumerate(source.keys)
    ]
    files = ray.data.from_items(rows, override_num_blocks=2)
    return files.map_batches(fl.BatchTransform(TRAINING, "path", key="id"), batch_size=8)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    images = fl.ImageFolder(sys.argv[1])
    print("{right} of {count} right".format(**fit(images, sys.argv[2])))
    print(decode(images).take_batch(4)["image"].shape)
