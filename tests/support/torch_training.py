"""Trains with each library on two ranks, with both loaders, and saves what each rank saw.

usage: python -m support.torch_training IMAGES OUT
"""

import os
import sys
from pathlib import Path

import accelerate
import lightning
import torch
import transformers
from lightning.pytorch.plugins.environments import TorchElasticEnvironment
from torchvision.datasets import ImageFolder

import feedline.torch
from support.torch_api import evaluation


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.seen = torch.nn.Linear(3 * 4 * 4, 3), []

    def forward(self, images, labels):
        self.seen.append((labels.tolist(), str(images.dtype)))
        return {"loss": torch.nn.functional.cross_entropy(self.layer(images.flatten(1)), labels)}

    def training_step(self, batch, _):
        return self(*batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)

    def outcome(self):
        return {"seen": self.seen, "weights": self.layer.weight.detach().clone()}


def with_lightning(kind, images, out):
    model, loader = Model(), kind(images, 2, shuffle=True)
    environment = TorchElasticEnvironment()
    options = {"precision": "bf16-true", "max_epochs": 2, "barebones": True, "accelerator": "cpu"}
    lightning.Trainer(devices=2, strategy="ddp", plugins=[environment], **options).fit(
        model, loader
    )
    return model.outcome() | {"weights": None}  # in 8 bits, a last bit of a pixel may show


def with_accelerate(kind, images, out):
    accelerator, model = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2), Model()
    ready, optimizer, loader, check = accelerator.prepare(
        model, model.configure_optimizers(), kind(images, 2, shuffle=True), kind(images, 2)
    )
    for batch in loader:
        with accelerator.accumulate(ready):
            accelerator.backward(ready(*batch)["loss"])
            optimizer.step()
            optimizer.zero_grad()
    gathered = torch.cat([accelerator.gather_for_metrics(labels) for _, labels in check])
    return model.outcome() | {"gathered": gathered.tolist()}


def named(samples):
    return dict(zip(["images", "labels"], torch.utils.data.default_collate(samples), strict=True))


def with_trainer(kind, images, out):
    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            data = feedline.torch.NativeDataset(images) if kind is KINDS[0] else images
            return self.accelerator.prepare(kind(data, 2, shuffle=True, collate_fn=named))

    options = {"use_cpu": True, "report_to": [], "save_strategy": "no", "disable_tqdm": True}
    arguments = transformers.TrainingArguments(out, num_train_epochs=2, optim="sgd", **options)
    Trainer(model := Model(), arguments).train()
    return model.outcome()


KINDS = feedline.torch.DataLoader, torch.utils.data.DataLoader


def run_rank(rank, root, out):
    ranks = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    os.environ.update({name: str(value) for name, value in ranks.items()})
    os.environ.update(MASTER_ADDR="127.0.0.1", OMP_NUM_THREADS="1")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{out}/store", rank=rank, world_size=2)
    images = ImageFolder(root, evaluation(side=4))
    libraries = with_lightning, with_accelerate, with_trainer
    outcomes = {run.__name__: [run(kind, images, out) for kind in KINDS] for run in libraries}
    torch.save(outcomes, Path(out, f"{rank}.pt"))
    torch.distributed.barrier()


if __name__ == "__main__":
    transformers.Trainer  # noqa: B018 (imported once, for both ranks)
    torch.multiprocessing.start_processes(run_rank, tuple(sys.argv[1:]), 2, start_method="fork")
