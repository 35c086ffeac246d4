"""Where results go. This is the only file that knows of GPUs."""

import importlib
import importlib.util
import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._containers.frameworks import Framework
from feedline._containers.tensors import TensorInfo


def has_gpu() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    return bool(importlib.import_module("torch").cuda.is_available())


class Devices:
    """Pixels are always made on the CPU. Results are uploaded for a script that asks."""

    def __init__(self) -> None:
        self.fell_back = False

    def grant_gpu(self) -> bool:
        """Warns the first time that there is none."""
        if has_gpu():
            return True
        if not self.fell_back:
            self.fell_back = True
            # From this line and not the caller's, so that Python shows it once for all pipelines.
            warnings.warn(
                "the script asks for a GPU, and there is none, so it runs on the CPU; "
                'pass rocal_cpu=True and device="cpu" to say so',
                stacklevel=1,
            )
        return False

    def torch_device(self, device: Any, device_id: int) -> str:
        return f"cuda:{device_id}" if str(device) != "cpu" and self.grant_gpu() else "cpu"


def upload(values: NDArray[Any], info: TensorInfo) -> None:
    """Fills contiguous device memory."""
    interface = {
        "data": (info.address, False),
        "shape": (values.nbytes,),
        "typestr": "|u1",
        "version": 2,
    }
    source = Framework("torch").adopt(np.ascontiguousarray(values).reshape(-1).view(np.uint8))
    memory = SimpleNamespace(__cuda_array_interface__=interface)
    importlib.import_module("torch").as_tensor(memory).copy_(source)
