"""Trains with DistributedDataParallel. After a crash, the same command goes on where it was.

torchrun --nproc-per-node 2 examples/torch_ddp.py FOLDER CHECKPOINT
"""

import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import feedline as fl
from feedline import transforms as T

EPOCHS = 2
TRAINING = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]
EVALUATION = [T.Resize((16, 16)), T.Normalize(0.5, 0.25)]


def train(source: fl.ImageFolder, checkpoint: Path) -> nn.Module:
    # The loader finds its rank, and its share of the cores, by itself.
    loader = fl.Loader(source, TRAINING, batch_size=2, shuffle=True, framework="torch")
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, len(source.classes)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    parallel = nn.parallel.DistributedDataParallel(model)
    for _ in range(loader.state_dict()["epoch"], EPOCHS):
        for batch in loader:
            losses = nn.functional.cross_entropy(
                parallel(batch.image), batch.label, reduction="none"
            )
            optimizer.zero_grad()
            (losses[: len(losses) - batch.pad].sum() / loader.batch_size).backward()
            optimizer.step()
            if dist.get_rank() == 0:  # the loader's state is the same on all ranks
                unfinished = checkpoint.with_suffix(".tmp")
                torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
                unfinished.replace(checkpoint)
    return model


@torch.no_grad()
def validate(source: fl.ImageFolder, model: nn.Module) -> list[int]:
    totals = torch.zeros(2, dtype=torch.int64)
    for batch in fl.Loader(source, EVALUATION, batch_size=4, shard=True, framework="torch"):
        real = len(batch.label) - batch.pad  # without padding, each image counts exactly once
        right = (model(batch.image).argmax(1) == batch.label)[:real].sum()
        totals += torch.tensor([right, real])
    dist.all_reduce(totals)
    return totals.tolist()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    dist.init_process_group("gloo")
    images = fl.ImageFolder(sys.argv[1])
    right, count = validate(images, train(images, Path(sys.argv[2])))
    if dist.get_rank() == 0:
        print(f"{right} of {count} right")
    dist.destroy_process_group()
