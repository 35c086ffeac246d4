"""`torchvision.transforms`, with a `Compose` that renders lazy images straight into tensors."""

from typing import Any

import torchvision

from feedline.torch import _compose, _forwarding
from feedline.torch.transforms import v2

__all__ = ["Compose", "v2"]


class Compose(torchvision.transforms.Compose):  # type: ignore[misc]
    """torchvision's `Compose`, with the same results and the same random numbers."""

    def __call__(self, img: Any) -> Any:
        return _compose.run(self.transforms, img)


_forwarding.forward(__name__, torchvision.transforms)
