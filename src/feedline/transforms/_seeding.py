"""Gives torchvision's transforms a private random generator.

It imports PyTorch, so import it late.
"""

from collections.abc import Callable
from typing import Any

import torch

_DRAWING = {
    *(torch.rand, torch.randint, torch.randperm, torch.multinomial),
    *(torch.Tensor.uniform_, torch.Tensor.normal_),
}


class Seeded(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A context in which this thread's random numbers come from a private generator.

    Seeding the global one would race with the other workers, and disturb the user's training loop.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        own = {"generator": self._generator} if function in _DRAWING else {}
        return function(*args, **(kwargs or {}) | own)
