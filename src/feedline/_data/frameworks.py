"""Hands NumPy arrays to the user's framework, without a copy."""

import copy
import functools
import sys
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline import _checks

FrameworkName: TypeAlias = Literal["numpy", "torch", "jax"]


class Framework:
    """NumPy, PyTorch or JAX, as the receiver of a loader's arrays."""

    def __init__(self, name: FrameworkName = "numpy") -> None:
        self.name: FrameworkName = _checks.choice("framework", name, ("numpy", "torch", "jax"))
        if self.name != "numpy":
            _checks.import_extra(self.name, self.name)

    def adopt(self, value: Any, bfloat16: bool = False) -> Any:
        """Returns the array as this framework's. `bfloat16` reads 16-bit integers as floats."""
        if self.name == "numpy" or not isinstance(value, np.ndarray):
            return value
        if value.dtype.kind not in "biufc":  # text, dates and objects: only NumPy has them
            return value
        if self.name == "jax":
            return _to_jax(value, bfloat16)
        torch = sys.modules["torch"]
        tensor = torch.from_numpy(value)
        return tensor.view(torch.bfloat16) if bfloat16 else tensor

    def __reduce__(self) -> tuple[type["Framework"], tuple[str]]:
        return type(self), (self.name,)


def _to_jax(array: NDArray[Any], bfloat16: bool) -> Any:
    jax = sys.modules["jax"]
    if bfloat16:
        array = array.view(jax.numpy.bfloat16)
    elif array.dtype.kind in "iu":
        narrow = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
        if narrow is not array and (narrow != array).any():
            raise OverflowError(
                f"a field holds {array[narrow != array][0]}, which JAX would cut to 32 bits; "
                'call jax.config.update("jax_enable_x64", True)'
            )
        array = narrow
    # Naming the device in device_put would tie all that is computed from the array to the CPU.
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        return jax.device_put(array)


def is_jax(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.Array)


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


@functools.cache
def torch_dtype(dtype: np.dtype[Any]) -> Any:
    return sys.modules["torch"].from_numpy(np.empty(0, dtype)).dtype


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to all that dictionaries, lists and tuples hold, at any depth."""
    if isinstance(value, dict):
        mapped = copy.copy(value)  # a subclass keeps its type
        for key, item in value.items():
            mapped[key] = map_nested(function, item)
        return mapped
    if isinstance(value, list | tuple):
        rebuild = getattr(value, "_make", list if isinstance(value, list) else tuple)
        return rebuild(map_nested(function, item) for item in value)
    return function(value)


def move(value: Any, device: Any, non_blocking: bool) -> Any:
    """Moves a tensor to a device. A NumPy array becomes a PyTorch tensor, except on the CPU."""

    def moved(leaf: Any) -> Any:
        if is_jax(leaf):
            jax = sys.modules["jax"]
            named = isinstance(device, str)
            return jax.device_put(leaf, jax.local_devices(backend=device)[0] if named else device)
        if isinstance(leaf, np.ndarray):
            if str(device) == "cpu":
                return leaf
            leaf = Framework("torch").adopt(leaf)
        return leaf.to(device, non_blocking=non_blocking) if hasattr(leaf, "to") else leaf

    return map_nested(moved, value)
