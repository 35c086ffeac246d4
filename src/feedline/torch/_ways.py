"""Chooses how a DataLoader makes its batches, and explains the choice."""

import enum
import inspect
from typing import Any, NamedTuple

import torch
from torch.utils.data import IterableDataset, default_collate
from torchvision.datasets.folder import default_loader

from feedline.torch import Image, _hugging_face
from feedline.torch._known import Files, is_table, parts_of
from feedline.torch._recipes import Obstacle, Recipes
from feedline.transforms._equivalents import name_of

_LIBRARIES = ("datasets", "timm", "torch", "torchvision")
_IMPORT = "from feedline.torch import Image, transforms"


class Way(enum.Enum):
    """The ways to make batches, each with its description in `explain`."""

    THREADS = "native, a batch at a time, in this process"
    BATCHES = "native, a batch at a time, where PyTorch would call the data set"
    LAZY = "lazy images: decoding, crops, resizes and flips are native, a sample at a time"
    PYTORCH = "PyTorch's own"


class Choice(NamedTuple):
    """The way that a loader takes, and the reason."""

    way: Way
    cause: str
    # The one change that would make it faster, if there is one.
    remedy: str | None = None
    # Whether the data set's code is replaced. If not, it is called as PyTorch would call it.
    sees_through: bool = True

    def __str__(self) -> str:
        faster = self.remedy or "nothing but more workers, if there are cores for them"
        return f"Way: {self.way.value}\nWhy: {self.cause}\nFaster: {faster}"


def choose(loader: Any, recipes: Recipes) -> Choice:
    """Chooses the fastest way that gives PyTorch's results for this loader."""
    parts = list(parts_of(loader.dataset))
    if isinstance(loader.dataset, IterableDataset):
        return _for_unknown(loader.dataset)
    if len(parts) == 1 and is_table(parts[0]):
        if (need := _need_for_pytorch(loader, [])) is not None:
            return Choice(Way.PYTORCH, *need, sees_through=False)
        return Choice(Way.THREADS, "a TensorDataset's rows can be gathered at once")
    known = [files for part in parts if (files := Files.of(part))]
    if columns := [name for part in parts for name in _hugging_face.image_columns(part)]:
        remedy = f"in the function given to with_transform, use the Compose of `{_IMPORT}`"
        return Choice(Way.LAZY, f"Hugging Face's column {columns[0]!r} holds images", remedy)
    if len(known) < len(parts):
        unknown = _for_unknown(next(part for part in parts if not Files.of(part)))
        return unknown._replace(way=Way.LAZY, sees_through=True) if known else unknown
    for files in known:
        if isinstance(obstacle := recipes[files.transform], Obstacle):
            return Choice(
                Way.LAZY, f"{_name(files.dataset)} is known, but {obstacle.cause}", obstacle.remedy
            )
    if (need := _need_for_pytorch(loader, known)) is not None:
        return Choice(Way.BATCHES if loader._auto_collation else Way.LAZY, *need)
    cause = f"{_name(known[0].dataset)} is known, and every transform has a native equivalent"
    return Choice(Way.THREADS, cause, None if loader.num_workers else "pass num_workers")


def _need_for_pytorch(loader: Any, known: list[Files]) -> tuple[str, str] | None:
    """Returns an argument that only PyTorch's iterators can honour, and how to do without it."""
    if not loader._auto_collation:
        return "batch_size=None asks for one sample at a time", "pass a batch_size"
    if loader.collate_fn is not default_collate:
        return "collate_fn takes the samples one by one", "apply it to the batches instead"
    if any(files.dataset.target_transform is not None for files in known):
        return "target_transform is called for each sample", "apply it to the batches instead"
    if loader.num_workers and not loader.prefetch_factor:
        return "prefetch_factor is 0", "leave it out"
    if loader.timeout:
        return "timeout needs worker processes", "leave it out"
    for name in ("worker_init_fn", "multiprocessing_context"):
        if loader.num_workers and getattr(loader, name) is not None:
            return f"{name} needs worker processes", "leave it out"
    accelerator = getattr(torch, "accelerator", torch.cuda)
    if loader.pin_memory and accelerator.is_available() and not torch.cuda.is_available():
        return "PyTorch pins the memory for this accelerator", "leave out pin_memory"
    return None


def _for_unknown(dataset: Any) -> Choice:
    """Explains an unknown data set.

    Its module's imports change only the advice, never the result.
    """
    name = "__iter__" if isinstance(dataset, IterableDataset) else "__getitem__"
    method = getattr(type(dataset), name, None)
    names = getattr(method and inspect.unwrap(method), "__globals__", {})
    cause = f"the code of {_name(dataset)} is not known, so it is called for each sample"
    if (library := names.get("__name__", "").partition(".")[0]) in _LIBRARIES:
        remedy = "fl.Loader, on one of feedline's sources"
        if library == "torchvision" and getattr(dataset, "loader", None) not in (
            None,
            default_loader,
        ):
            remedy = "leave its `loader` at the default"
        return Choice(Way.PYTORCH, cause, remedy, sees_through=False)
    if not any(value is Image for value in names.values()):
        remedy = f"if it opens JPEG or PNG files, write `{_IMPORT}` in its module"
        return Choice(Way.PYTORCH, cause, remedy, sees_through=False)
    cause += "; its module has feedline's Image"
    if any(
        name_of(transform) == "Compose" for transform in getattr(dataset, "__dict__", {}).values()
    ):
        remedy = "build its Compose with `from feedline.torch import transforms`"
        return Choice(Way.LAZY, cause, remedy, sees_through=False)
    return Choice(
        Way.LAZY, cause, "fl.Loader, on a data set that returns paths", sees_through=False
    )


def _name(dataset: Any) -> str:
    return type(dataset).__name__
