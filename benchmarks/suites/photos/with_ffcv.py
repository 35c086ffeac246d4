"""FFCV reads its own copy of the data, re-encoded at quality 90: not the user's pixels."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torchvision
from ffcv import DatasetWriter, Loader, fields, transforms
from ffcv.fields import decoders
from ffcv.loader import OrderOption

from suites.photos import BATCH, MEAN, STD, images_of


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    torch.set_num_threads(1)
    root = images_of(workload, folder)
    if not (converted := root.with_suffix(".beton")).exists():
        columns = {"image": fields.RGBImageField("jpg"), "label": fields.IntField()}
        writer = DatasetWriter(str(converted), columns, num_workers=threads)
        writer.from_indexed_dataset(torchvision.datasets.ImageFolder(root))

    if workload == "eval":
        steps = [decoders.CenterCropRGBImageDecoder((224, 224), 224 / 256)]
    elif workload == "train":
        steps = [
            decoders.RandomResizedCropRGBImageDecoder((224, 224)),
            transforms.RandomHorizontalFlip(),
        ]
    else:
        steps = [decoders.SimpleRGBImageDecoder(), transforms.RandomHorizontalFlip()]
    steps.append(transforms.NormalizeImage(np.array(MEAN), np.array(STD), np.float32))
    steps += [transforms.ToTensor(), transforms.ToTorchImage()]
    order = OrderOption.SEQUENTIAL if workload == "eval" else OrderOption.RANDOM
    loader = Loader(
        str(converted), BATCH, num_workers=threads, pipelines={"image": steps}, order=order
    )
    return lambda: sum(len(images) for images, _ in loader)
