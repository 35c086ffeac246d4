"""Trains with Lightning, whose checkpoints hold the loader's position within the epoch.

python examples/lightning_trainer.py FOLDER CHECKPOINT_FOLDER [CHECKPOINT_TO_RESUME]
"""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import feedline as fl
from feedline import transforms as T

TRAINING = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.Normalize(0.5, 0.25)]
EVALUATION = [T.Resize((16, 16)), T.Normalize(0.5, 0.25)]


class Classifier(lightning.LightningModule):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self.source = fl.ImageFolder(folder)
        self.model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, len(self.source.classes)))

    # Lightning calls these once its ranks have started, so the loaders find them.
    def train_dataloader(self) -> fl.Loader:
        return fl.Loader(self.source, TRAINING, batch_size=4, shuffle=True, framework="torch")

    def val_dataloader(self) -> fl.Loader:
        return fl.Loader(self.source, EVALUATION, batch_size=4, shard=True, framework="torch")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.001, momentum=0.9)

    def training_step(self, batch: fl.Batch) -> torch.Tensor:
        images, labels = batch
        return nn.functional.cross_entropy(self.model(images), labels)

    def on_validation_epoch_start(self) -> None:
        self.totals = torch.zeros(2, dtype=torch.int64, device=self.device)

    def validation_step(self, batch: fl.Batch) -> None:
        real = len(batch.label) - batch.pad  # without padding, each image counts exactly once
        self.totals[0] += (self.model(batch.image).argmax(1) == batch.label)[:real].sum()
        self.totals[1] += real

    def on_validation_epoch_end(self) -> None:
        right, count = self.trainer.strategy.reduce(self.totals, reduce_op="sum").tolist()
        self.print(f"{right} of {count} right")


def train(folder: str, checkpoints: str, resume: str | None = None) -> Classifier:
    torch.manual_seed(0)
    classifier = Classifier(folder)
    trainer = lightning.Trainer(
        max_epochs=2,
        callbacks=[
            ModelCheckpoint(checkpoints, "{step}", every_n_train_steps=2, save_top_k=-1),
            ModelCheckpoint(checkpoints, "{epoch}", save_top_k=-1),
        ],
        logger=False,
        enable_progress_bar=False,
        num_sanity_val_steps=0,
    )
    trainer.fit(classifier, ckpt_path=resume)
    return classifier


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    train(*sys.argv[1:])
