"""What a TensorBatch needs to know of an array, whichever library made it."""

from typing import Any, NamedTuple

import numpy as np

from feedline import _checks, _native
from feedline._data.frameworks import is_torch
from feedline._errors import TensorBatchError

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_BOOL = 6
_DLPACK_HOST_DEVICES = (1, 3, 11)  # ordinary memory, and memory pinned by CUDA or ROCm


class TensorInfo(NamedTuple):
    """A tensor's address, shape, type and device."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype[Any] | str  # a name where NumPy lacks the type
    on_host: bool
    card: int | None = None  # the CUDA array interface does not tell


def inspect(tensor: Any) -> TensorInfo:
    """Describes a tensor of any library. Raises TensorBatchError for anything else."""
    if isinstance(tensor, np.ndarray):
        address = tensor.__array_interface__["data"][0]
        return TensorInfo(address, tensor.shape, tensor.strides, tensor.dtype, True)
    if is_torch(tensor):  # its DLPack export refuses gradients, and synchronises streams
        strides = tuple(stride * tensor.element_size() for stride in tensor.stride())
        dtype = _dtype(str(tensor.dtype).removeprefix("torch."))
        place = tensor.is_cpu, None if tensor.is_cpu else tensor.device.index
        return TensorInfo(tensor.data_ptr(), tuple(tensor.shape), strides, dtype, *place)
    if hasattr(tensor, "__dlpack__"):
        return _inspect_dlpack(_capsule(tensor))
    if interface := getattr(tensor, "__cuda_array_interface__", None):
        dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
        dense = [dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        strides = tuple(interface.get("strides") or dense)
        return TensorInfo(interface["data"][0], shape, strides, dtype, False)
    raise TensorBatchError(
        "INVALID_ARGUMENT",
        f"a {type(tensor).__name__} is not a tensor: "
        "it offers neither DLPack nor the CUDA array interface",
    )


def as_array(tensor: Any) -> Any:
    """Returns the tensor as a NumPy array or a PyTorch tensor, without a copy."""
    if isinstance(tensor, np.ndarray) or is_torch(tensor):
        return tensor
    return as_torch(tensor) if is_on_gpu(tensor) else np.from_dlpack(tensor)


def as_torch(tensor: Any) -> Any:
    """Returns the tensor as a PyTorch tensor, without a copy."""
    if is_torch(tensor):
        return tensor
    torch = _checks.import_extra("torch", "gpu")
    if hasattr(tensor, "__dlpack__"):
        return torch.from_dlpack(tensor)
    view = torch.as_tensor(tensor)
    if view.numel() and view.data_ptr() != inspect(tensor).address:
        raise ValueError(
            f"PyTorch has copied this device memory to {view.device}, and cannot share it; "
            "install feedline[gpu] for a newer PyTorch, and set no other default device"
        )
    return view


def is_tensor(value: Any) -> bool:
    """Whether a value offers DLPack or the CUDA array interface."""
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def is_on_gpu(value: Any) -> bool:
    """Whether a value is a tensor in device memory."""
    return is_tensor(value) and not inspect(value).on_host


def _capsule(tensor: Any) -> Any:
    try:
        return tensor.__dlpack__()
    except BufferError:  # only newer capsules can say that memory is read-only
        return tensor.__dlpack__(max_version=(1, 0))


def _inspect_dlpack(capsule: Any) -> TensorInfo:
    address, shape, strides, code, bits, device, card = _native.inspect_dlpack(capsule)
    name = "bool" if code == _DLPACK_BOOL else f"{_DLPACK_KINDS.get(code, f'type{code}_')}{bits}"
    on_host = device in _DLPACK_HOST_DEVICES
    return TensorInfo(address, shape, strides, _dtype(name), on_host, None if on_host else card)


def _dtype(name: str) -> np.dtype[Any] | str:
    return np.dtype(name) if name in np.sctypeDict else name
