"""The data sets whose code is known, and how each makes a sample."""

import bisect
import sys
from collections.abc import Iterator
from typing import Any

import torch
import torchvision
from torch.utils.data import ConcatDataset, Subset, TensorDataset
from torchvision.datasets import folder

from feedline.torch import _compose
from feedline.torch._lazy import load_rgb, loaded

# Each gives `transform(loader(path))` and `target_transform(target)`, and does nothing else.
_TORCHVISIONS = {
    f"{name}.__getitem__"
    for name in (
        *("DatasetFolder", "CLEVRClassification", "DTD", "FGVCAircraft", "Flowers102", "Food101"),
        *("Imagenette", "RenderedSST2", "StanfordCars", "SUN397"),
    )
}


def samples_as(dataset: Any, kind: type) -> bool:
    """Whether it is of that class, or of a subclass that makes its samples with the same code."""
    return isinstance(dataset, kind) and all(
        getattr(type(dataset), name, None) is getattr(kind, name, None)
        and name not in vars(dataset)
        for name in ("__getitem__", "__getitems__", "_getitem")
    )


def parts_of(dataset: Any) -> Iterator[Any]:
    """The data sets inside any Subsets and ConcatDatasets."""
    if samples_as(dataset, Subset):
        yield from parts_of(dataset.dataset)
    elif samples_as(dataset, ConcatDataset):
        for part in dataset.datasets:
            yield from parts_of(part)
    else:
        yield dataset


def route(dataset: Any, indices: list[Any]) -> list[tuple[Any, Any]]:
    """Returns, for each index, the part that makes the sample and its index there."""
    if samples_as(dataset, Subset):
        return route(dataset.dataset, [dataset.indices[index] for index in indices])
    if not samples_as(dataset, ConcatDataset):
        return [(dataset, index) for index in indices]
    ends, routes = dataset.cumulative_sizes, []
    for index in indices:
        if 0 <= index < ends[-1]:
            number = bisect.bisect_right(ends, index)
            routes += route(dataset.datasets[number], [index - (number and ends[number - 1])])
        else:
            routes.append((dataset, index))
    return routes


def is_table(dataset: Any) -> bool:
    """Whether it is a TensorDataset whose rows can be gathered at once."""
    return samples_as(dataset, TensorDataset) and all(
        type(each) is torch.Tensor
        and each.layout == torch.strided
        and each.is_cpu
        and not (each.requires_grad or each.is_nested or each.is_quantized)
        for each in dataset.tensors
    )


class Files:
    """A data set that applies `transform` to a file as RGB, and `target_transform` to a target."""

    def __init__(self, dataset: Any) -> None:
        self.dataset, self.transform = dataset, dataset.transform

    @staticmethod
    def of(dataset: Any) -> "Files | None":
        """Returns the wrapper for a known data set of image files, or None for any other."""
        if _is_torchvisions(dataset):
            return Files(dataset)
        return _TimmFiles(dataset) if _is_timms(dataset) else None

    def stored(self, index: Any) -> tuple[Any, Any]:
        """Returns the sample's path and its finished target, without opening the file."""
        stand_in = _StandIn(self.dataset, loader=lambda path: path, transform=None)
        return type(self.dataset).__getitem__(stand_in, index)  # type: ignore[no-any-return]

    def sample(self, index: Any) -> Any:
        """Makes the data set's own sample, from a lazy image."""
        stand_in = _StandIn(self.dataset, loader=load_rgb, transform=self._transformed)
        return type(self.dataset).__getitem__(stand_in, index)

    def _transformed(self, image: Any) -> Any:
        return loaded(_compose.run([] if self.transform is None else [self.transform], image))


class _TimmFiles(Files):
    """timm's ImageDataset on a folder."""

    def stored(self, index: Any) -> tuple[Any, Any]:
        path, target = self.dataset.reader.samples[index]
        return path, self._target(target)

    def sample(self, index: Any) -> Any:
        path, target = self.dataset.reader.samples[index]
        try:
            image = load_rgb(path)
        except OSError:
            return self.dataset[index]  # timm logs the file, and takes the next
        return self._transformed(image), self._target(target)

    def _target(self, target: Any) -> Any:
        if target is None or self.dataset.target_transform is None:
            return -1 if target is None else target
        return self.dataset.target_transform(target)


class _StandIn:
    """A data set with some attributes replaced, for its own `__getitem__` to run on."""

    def __init__(self, dataset: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _original=dataset)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def _is_torchvisions(dataset: Any) -> bool:
    method = getattr(type(dataset), "__getitem__", None)
    # `co_filename` tells the method from a wrapper that has taken its name.
    code = getattr(getattr(method, "__code__", None), "co_filename", "")
    if not code.startswith(torchvision.__path__[0]) or hasattr(dataset, "__getitems__"):
        return False
    loaders = [folder.pil_loader]
    loaders += [folder.default_loader] if torchvision.get_image_backend() == "PIL" else []
    is_known = getattr(method, "__qualname__", "") in _TORCHVISIONS
    return is_known and getattr(dataset, "loader", None) in loaders


def _is_timms(dataset: Any) -> bool:
    timm = sys.modules.get("timm.data.dataset")
    readers = sys.modules.get("timm.data.readers.reader_image_folder")
    return bool(
        timm
        and readers
        and samples_as(dataset, timm.ImageDataset)
        and samples_as(dataset.reader, readers.ReaderImageFolder)
        and dataset.input_img_mode == "RGB"
        and not dataset.load_bytes
        and getattr(dataset, "additional_features", None) is None
    )
