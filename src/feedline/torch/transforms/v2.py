"""`torchvision.transforms.v2`, with a `Compose` that renders lazy images straight into tensors."""

from typing import Any

import torchvision.transforms.v2

from feedline.torch import _compose, _forwarding

__all__ = ["Compose"]


class Compose(torchvision.transforms.v2.Compose):  # type: ignore[misc]
    """torchvision's `Compose`, with the same results and the same random numbers."""

    def forward(self, *inputs: Any) -> Any:
        if len(inputs) != 1:
            return super().forward(*inputs)
        return _compose.run(self.transforms, inputs[0])


_forwarding.forward(__name__, torchvision.transforms.v2)
