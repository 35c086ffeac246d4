import warnings
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from torchvision.transforms import v2

from suites.photos import BATCH, MEAN, STD, images_of

# Deprecated, but torchvision's own quickest decoder in the version that the harness installs.
warnings.filterwarnings("ignore", "The image decoding .* deprecated", DeprecationWarning)


def decode(path: str | Path) -> torch.Tensor:
    return torchvision.io.decode_image(str(path), mode="RGB")


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    torch.set_num_threads(1)
    steps = {
        "train": [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()],
        "eval": [v2.Resize(256), v2.CenterCrop(224)],
        "faces": [v2.RandomHorizontalFlip()],
    }[workload]
    steps += [v2.ToImage(), v2.ToDtype(torch.float32), v2.Normalize(MEAN, STD, inplace=True)]
    data = torchvision.datasets.ImageFolder(
        images_of(workload, folder), v2.Compose(steps), loader=decode
    )
    loader = torch.utils.data.DataLoader(
        data, BATCH, shuffle=workload != "eval", num_workers=threads, persistent_workers=True
    )
    return lambda: sum(len(images) for images, _ in loader)
