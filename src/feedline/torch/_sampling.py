"""Chooses the parameters of torchvision's usual random transforms, as they do but faster.

It takes the same random numbers. Their own code takes half as long as decoding the image does.
"""

import functools
import math
from typing import Any

import numpy as np
import torch

from feedline.torch._edits import Jitter
from feedline.transforms._equivalents import is_v2

_ATTEMPTS = 10


def happens(probability: float) -> bool:
    """Returns True with this probability. It compares in float32, as torchvision does."""
    return bool(torch.rand(1).item() < float(np.float32(probability)))


def window(transform: Any, width: int, height: int) -> tuple[int, int, int, int]:
    """Returns the left, top, right and bottom of a RandomResizedCrop."""
    real, log_ratio = torch.empty(1), _logarithms(*transform.ratio)
    for _ in range(_ATTEMPTS):
        area = height * width * real.uniform_(transform.scale[0], transform.scale[1]).item()
        ratio = real.uniform_(*log_ratio).exp_().item()
        wide, high = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < wide <= width and 0 < high <= height:
            whole = torch.empty(1, dtype=torch.int64)
            top = whole.random_(0, height - high + 1).item()
            left = whole.random_(0, width - wide + 1).item()
            return left, top, left + wide, top + high
    high = round(width / min(transform.ratio)) if width / height < min(transform.ratio) else height
    wide = round(height * max(transform.ratio)) if width / height > max(transform.ratio) else width
    left, top = (width - wide) // 2, (height - high) // 2
    return left, top, left + wide, top + high


def fixed_window(transform: Any, width: int, height: int) -> tuple[int, int, int, int]:
    """Returns the left, top, right and bottom of a RandomCrop that does not pad."""
    high, wide = transform.size
    if high > height or wide > width:
        raise ValueError("the crop is larger than the image")
    spare = height - high, width - wide
    # v2 takes no number for an axis that fits exactly, and v1 none if both do.
    top, left = (
        int(torch.randint(room + 1, ())) if room or (any(spare) and not is_v2(transform)) else 0
        for room in spare
    )
    return left, top, left + wide, top + high


def jitters(transform: Any) -> list[Jitter]:
    """Returns the changes of a ColorJitter, in their order."""
    order, *amounts = transform.get_params(
        transform.brightness, transform.contrast, transform.saturation, transform.hue
    )
    return [Jitter(kind, amounts[kind]) for kind in order.tolist() if amounts[kind] is not None]


@functools.lru_cache(16)
def _logarithms(*numbers: float) -> list[float]:
    return torch.tensor(numbers).log().tolist()  # type: ignore[no-any-return]
