"""Makes whole batches of known data sets, without calling them for each sample."""

import operator
import os
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import default_collate
from torchvision import tv_tensors
from torchvision.datasets.folder import pil_loader

from feedline._codecs.stored import Pictures
from feedline._engine.batches import BatchContext, BatchRows
from feedline._errors import BadSamples
from feedline._runtime.workers import Workers
from feedline.torch._known import Files, is_table, route
from feedline.torch._recipes import NativeRecipe, Recipes


class _Group(NamedTuple):
    """The rows of a batch that share a recipe."""

    recipe: NativeRecipe
    rows: list[int]
    paths: list[str]


class FileBatch(NamedTuple):
    """A batch of image files, which any thread can render.

    Its methods give None for a batch with a fault, on which the data set's own code must decide.
    With a `seed` of None they take their random numbers from PyTorch's global generator.
    """

    groups: list[_Group]
    targets: list[Any]

    @classmethod
    def of(cls, dataset: Any, indices: list[Any], recipes: Recipes) -> "FileBatch | None":
        """Returns the batch, or None unless all its data sets are known and fully native."""
        routes = route(dataset, indices)
        parts: dict[int, tuple[Files, _Group]] = {}
        groups: dict[int, _Group] = {}
        for key, part in {id(part): part for part, _ in routes}.items():
            files = Files.of(part)
            if files is None or not isinstance(recipe := recipes[files.transform], NativeRecipe):
                return None
            parts[key] = files, groups.setdefault(id(recipe), _Group(recipe, [], []))
        targets = []
        for row, (part, index) in enumerate(routes):
            files, group = parts[id(part)]
            path, target = files.stored(index)
            group.rows.append(row)
            group.paths.append(os.fsdecode(path))
            targets.append(target)
        return cls(list(groups.values()), targets) if targets else None

    def collated(self, seed: int | None, workers: Workers) -> Any:
        """Returns what `default_collate` makes of the samples."""
        if len(self.groups) > 1:
            samples = self.samples(seed, workers)
            return samples and default_collate(samples)
        images = self._rendered(self.groups[0], seed, workers, ragged=False)
        return None if images is None else [torch.from_numpy(images), default_collate(self.targets)]

    def samples(self, seed: int | None, workers: Workers) -> list[Any] | None:
        """Returns the samples as the data set would give them."""
        samples: list[Any] = [None] * len(self.targets)
        for group in self.groups:
            if (images := self._rendered(group, seed, workers, ragged=True)) is None:
                return None
            for row, image in zip(group.rows, images, strict=True):
                tensor = torch.from_numpy(np.asarray(image))
                tensor = tensor.as_subclass(tv_tensors.Image) if group.recipe.is_wrapped else tensor
                samples[row] = tensor, self.targets[row]
        return samples

    def _rendered(self, group: _Group, seed: int | None, workers: Workers, ragged: bool) -> Any:
        """Returns a group's images. Pillow decodes the files that the engine refuses."""
        recipe, state = group.recipe, None
        if seed is None and recipe.replaying and len(self.groups) == 1:
            recipe, state = recipe.replaying, torch.get_rng_state()
        elif seed is None and recipe.is_random:
            seed = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
        executor = recipe.ragged if ragged else recipe.stacked
        pictures: list[Any] = list(group.paths)
        rows = np.array(group.rows)
        context = BatchContext(BatchRows(rows, rows), seed or 0, 0, workers)
        while True:
            try:
                return executor.run({"image": Pictures.of(pictures)}, context)["image"]
            except BadSamples as bad:
                refused = [row for row in bad.causes if isinstance(pictures[row], str)]
            except ValueError:  # such as images that differ in size
                refused = []
            if state is not None:  # the next attempt takes the same numbers
                torch.set_rng_state(state)
            try:
                for row in refused:
                    pictures[row] = np.asarray(pil_loader(pictures[row]))
            except Exception:  # each of Pillow's parsers fails in its own way
                return None
            if not refused:
                return None


class TableBatch(NamedTuple):
    """Some rows of a TensorDataset."""

    tensors: tuple[Any, ...]
    rows: list[int]

    @classmethod
    def of(cls, dataset: Any, indices: list[Any]) -> "TableBatch | None":
        """Returns the batch, or None unless all indices are whole numbers into one table."""
        routes = route(dataset, indices)
        if not routes or not is_table(table := routes[0][0]):
            return None
        if not all(part is table and _is_number(index) for part, index in routes):
            return None
        return cls(table.tensors, [operator.index(index) for _, index in routes])

    def collated(self, seed: int | None, workers: Workers) -> Any:
        """Returns what `default_collate` makes of the rows, or None if PyTorch must decide."""
        rows = torch.tensor(self.rows, device="cpu")
        try:
            return [tensor[rows].contiguous() for tensor in self.tensors]
        except (IndexError, NotImplementedError):
            return None


def _is_number(index: Any) -> bool:
    if isinstance(index, torch.Tensor):
        return bool(index.ndim == 0 and index.dtype == torch.int64)
    return type(index) is int or isinstance(index, np.signedinteger)
