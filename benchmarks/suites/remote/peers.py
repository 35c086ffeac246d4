"""What the peers share: torchvision's quickest decoder, its transforms, and PyTorch's loader."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
from torchvision.transforms import v2

from suites.photos import BATCH, MEAN, STD, with_torch  # noqa: F401 (it silences a warning)

_STEPS = v2.Compose(
    [
        v2.RandomResizedCrop(224),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32),
        v2.Normalize(MEAN, STD, inplace=True),
    ]
)


def prepared(sample: dict[str, Any]) -> tuple[torch.Tensor, int]:
    data = torch.frombuffer(bytearray(sample["jpg"]), dtype=torch.uint8)
    return _STEPS(torchvision.io.decode_image(data, mode="RGB")), int(sample["cls"])


def epoch_of(data: Any, threads: int, kind: Any = torch.utils.data.DataLoader) -> Callable[[], int]:
    torch.set_num_threads(1)
    loader = kind(data, batch_size=BATCH, num_workers=threads, persistent_workers=True)
    return lambda: sum(len(images) for images, _ in loader)
