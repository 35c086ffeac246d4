"""Fields of a plan whose values are made only once all transforms have been planned."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from feedline._data.tensor_batch import TensorBatch


class Pending(ABC):
    """Transforms edit it in place, so each view has a copy of its own."""

    @abstractmethod
    def result(self) -> Any:
        """The whole batch's values as they are now. Raises BadSamples."""

    def _for_framework(self, backend: Any) -> Any:
        result = self.result()
        is_container = isinstance(result, TensorBatch)
        return result._for_framework(backend) if is_container else backend.adopt(result)


class PendingRows(Pending):
    """One on whose rows a user's function can work."""

    @abstractmethod
    def __getitem__(self, row: int) -> Any: ...

    @abstractmethod
    def restart(self, rows: Sequence[Any]) -> None:
        """Goes on from these values, of which there is one for each row."""


def forked(fields: dict[str, Any]) -> dict[str, Any]:
    """The same fields, with copies of the pending ones."""
    return fields | copy.deepcopy(
        {n: each for n, each in fields.items() if isinstance(each, Pending)}
    )
