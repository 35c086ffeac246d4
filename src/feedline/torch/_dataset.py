"""Makes a known data set's samples natively, in any DataLoader."""

from typing import Any

from torch.utils.data import Dataset, IterableDataset, Subset

from feedline.torch import _hugging_face
from feedline.torch._batches import FileBatch
from feedline.torch._known import Files, parts_of, route, samples_as
from feedline.torch._pending import inline_workers
from feedline.torch._recipes import Recipes


def has_known_images(dataset: Any) -> bool:
    """Whether some part of the data set reads images with code that is known."""
    return any(Files.of(part) or _hugging_face.image_columns(part) for part in parts_of(dataset))


class NativeDataset(Dataset):  # type: ignore[misc]
    """Wraps a map-style data set, so that any DataLoader decodes its known parts natively.

    `feedline.torch.DataLoader` does this by itself. It is for libraries that build a loader of
    their own, such as Accelerate and the Trainer. Its attributes are those of `dataset`.

    Args:
        dataset: the data set to wrap. Parts that are not known run their own code.
    """

    def __init__(self, dataset: Any) -> None:
        if isinstance(dataset, IterableDataset):
            raise TypeError("NativeDataset takes a map-style data set; pass this one as it is")
        self.__dict__.update(__wrapped__=dataset, _recipes=Recipes())

    def __len__(self) -> int:
        return len(self.__wrapped__)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list | slice | str):
            return self.__wrapped__[index]
        return _sample(*route(self.__wrapped__, [index])[0])

    def __getitems__(self, indices: list[Any]) -> Any:
        dataset, indices = self.__wrapped__, list(indices)
        if (batch := FileBatch.of(dataset, indices, self._recipes)) is not None:
            samples = batch.samples(None, inline_workers())
            if samples is not None:
                return samples
        return fetch(dataset, indices)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)


def fetch(dataset: Any, indices: list[Any]) -> Any:
    """Makes samples with the data set's own code, from lazy images where that code is known."""
    if not has_known_images(dataset):
        several = getattr(dataset, "__getitems__", None)
        return several(indices) if several else [dataset[index] for index in indices]
    routes = route(dataset, indices)
    if _hugging_face.image_columns(table := _behind_subsets(dataset)):
        return _hugging_face.with_lazy_images(table).__getitems__([index for _, index in routes])
    return [_sample(part, index) for part, index in routes]


def _behind_subsets(dataset: Any) -> Any:
    """Unwraps Subsets, which pass on whole batches. A ConcatDataset does not."""
    return _behind_subsets(dataset.dataset) if samples_as(dataset, Subset) else dataset


def _sample(part: Any, index: Any) -> Any:
    if files := Files.of(part):
        return files.sample(index)
    if _hugging_face.image_columns(part):
        return _hugging_face.with_lazy_images(part)[index]
    return part[index]
