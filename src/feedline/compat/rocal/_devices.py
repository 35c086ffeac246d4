"""Chooses the device that makes a pipeline's pixels, and the memory of its outputs."""

import contextlib
import importlib
import importlib.util
import warnings
from collections.abc import Callable
from typing import Any

from feedline._interface.engine import Backend, BackendName, emulating, open_backend
from feedline._interface.support import _checks
from feedline.compat.rocal._constants import MemoryType
from feedline.compat.rocal._memory import as_numpy, as_pinned

# Makes the caller's stream wait for a batch.
Handover = Callable[[], None]


def has_gpu() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    return emulating() or bool(importlib.import_module("torch").cuda.is_available())


class Devices:
    """A pipeline's back end and memory type. Without a GPU it warns once, and uses the CPU."""

    def __init__(
        self, on_cpu: bool, device_id: int, memory_type: MemoryType | None, backend: BackendName
    ) -> None:
        use_kernels = _checks.choice("backend", backend, ("auto", "cpu", "gpu")) == "gpu"
        if use_kernels and on_cpu:
            raise ValueError('backend="gpu" contradicts rocal_cpu=True; leave out one of them')
        if memory_type is None:
            memory_type = MemoryType.HOST_MEMORY if on_cpu else MemoryType.DEVICE_MEMORY
        self.memory_type = MemoryType.parse("output_memory_type", memory_type)
        self._fell_back = False
        self._gpu: Any = None
        if not on_cpu or self.memory_type == MemoryType.DEVICE_MEMORY:
            self._gpu = self.open(device_id, use_kernels)
            if self._gpu is None:
                self.memory_type = MemoryType.HOST_MEMORY
        elif self.memory_type == MemoryType.PINNED_MEMORY and has_gpu():
            self._gpu = self.open(device_id)
        self.backend: Backend = self._gpu or open_backend("cpu", "cpu", None)

    @property
    def device_is_host(self) -> bool:
        """Whether what the script takes for device memory is the host's."""
        return self._fell_back or emulating()

    def open(self, device_id: int, use_kernels: bool = False) -> Backend | None:
        if has_gpu():
            name = f"cuda:{_checks.integer('device_id', device_id, 0)}"
            gpu = open_backend(name, "gpu" if use_kernels else "cpu", "torch")
            gpu.check()
            return gpu
        if not self._fell_back:
            self._fell_back = True
            # From this line and not the caller's, so that Python shows it once for all pipelines.
            warnings.warn(
                "the script asks for a GPU, and there is none, so it runs on the CPU; "
                'pass rocal_cpu=True and device="cpu" to say so',
                stacklevel=1,
            )
        return None

    def queuing(self) -> contextlib.AbstractContextManager[Handover]:
        """Returns a context in which GPU work is queued on a side stream."""
        return self._gpu.queuing(aside=True) if self._gpu else contextlib.nullcontext(lambda: None)

    def place(self, values: Any) -> Any:
        """Moves an output to its memory. Pinned and device memory are PyTorch tensors."""
        if self._gpu is None or self.memory_type == MemoryType.HOST_MEMORY:
            return as_numpy(values)
        if self.memory_type == MemoryType.PINNED_MEMORY:
            return as_pinned(values, self._gpu.device.pinned)
        return self._gpu.adopt(values)
