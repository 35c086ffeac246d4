"""A subclass of PyTorch's DataLoader that decodes natively where it can."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch.utils.data
from torch.utils.data import default_collate, get_worker_info

from feedline.torch._dataset import NativeDataset
from feedline.torch._lending import lending_collate
from feedline.torch._recipes import Recipes
from feedline.torch._threads import ThreadedIter
from feedline.torch._ways import Way, choose

_Batch = TypeVar("_Batch", covariant=True)


class DataLoader(torch.utils.data.DataLoader[_Batch]):  # type: ignore[misc]
    """A `torch.utils.data.DataLoader` that runs data sets natively if it knows their code.

    Its arguments and attributes are PyTorch's, and so are the order, structure and types of its
    batches. Any other data set is called exactly as PyTorch would call it.
    """

    def explain(self) -> str:
        """Says how the next pass will make its batches, why, and what would speed it up."""
        return str(choose(self, self._recipes))

    @functools.cached_property
    def _recipes(self) -> Recipes:
        return Recipes()

    def _get_iterator(self) -> Any:
        choice = choose(self, self._recipes)
        if choice.way is Way.THREADS:
            return ThreadedIter(self, self._recipes)
        # Libraries rebuild a loader from its attributes, so only a copy has the replacements.
        stand_in = object.__new__(type(self))
        own = stand_in.__dict__
        own.update(vars(self))
        if choice.sees_through:
            own["dataset"] = NativeDataset(self.dataset)
            own["worker_init_fn"] = functools.partial(_start_worker, self.worker_init_fn)
        if self.num_workers and self.collate_fn is default_collate:
            own["collate_fn"] = lending_collate
        return super(DataLoader, stand_in)._get_iterator()


def _start_worker(worker_init_fn: Callable[[int], None] | None, worker: int) -> None:
    """Puts the user's own data set into the worker's read-only info, and calls their function."""
    info = get_worker_info()
    object.__setattr__(info, "dataset", info.dataset.__wrapped__)
    if worker_init_fn is not None:
        worker_init_fn(worker)
