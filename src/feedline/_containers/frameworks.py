"""Hands NumPy arrays to the user's framework, without a copy."""

import sys
from typing import Any, Literal, TypeAlias

import numpy as np

from feedline import _checks

FrameworkName: TypeAlias = Literal["numpy", "torch"]


class Framework:
    def __init__(self, name: FrameworkName) -> None:
        self.name = _checks.choice("framework", name, ("numpy", "torch"))
        if self.name == "torch":
            _checks.import_extra("torch", "torch")

    def adopt(self, value: Any, bfloat16: bool = False) -> Any:
        """`bfloat16` says that the array's 16-bit integers hold such floats."""
        if self.name == "numpy" or not isinstance(value, np.ndarray):
            return value
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(value)
        return tensor.view(torch.bfloat16) if bfloat16 else tensor


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def move(value: Any, device: Any, non_blocking: bool) -> Any:
    """NumPy arrays stay as they are on the CPU, and become tensors on any other device."""
    if isinstance(value, np.ndarray):
        if str(device) == "cpu":
            return value
        value = Framework("torch").adopt(value)
    if isinstance(value, tuple):
        return tuple(move(item, device, non_blocking) for item in value)
    return value.to(device, non_blocking=non_blocking) if hasattr(value, "to") else value
