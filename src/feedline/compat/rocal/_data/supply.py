"""The interface between a pipeline and its source of batches."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from feedline import Image, Schema
from feedline._interface.engine import BatchRows, Executor, Images, Recipe, Workers
from feedline.compat.rocal._batches import Inputs, Result
from feedline.compat.rocal._constants import LastBatch
from feedline.compat.rocal._evaluation import Evaluator
from feedline.transforms import BatchRNG, Decode


@dataclass
class Engine:
    """Turns inputs into results. Tasks refer to this, so that the pipeline can be freed."""

    evaluator: Evaluator
    workers: Workers
    depth: int
    seed: int

    def run(self, inputs: Inputs, epoch: int, rows: BatchRows) -> Result:
        rng = BatchRNG.for_positions(self.seed, epoch, rows.positions)
        result = self.evaluator.run(inputs, rng, self.workers)
        result.real = len(rows.indices) - rows.pad
        return result


@dataclass(frozen=True)
class _RocalDecode(Decode):
    """Decodes as Pillow does, but refuses nothing that rocAL reads."""

    @property
    def _is_drop_in(self) -> bool:
        return True


@functools.cache
def _opener(kind: Callable[[], Any], channels: int) -> Executor:
    # rocAL does not look at orientation tags.
    decode = _RocalDecode("L" if channels == 1 else "RGB", exif=False)
    return Executor(Schema({"image": kind()}), Recipe([decode]))


def open_images(
    column: Any, count: int, channels: int, workers: Workers, kind: Callable[[], Any] = Image
) -> Images:
    """Reads the headers of a source's images or frames, and decodes nothing. Raises BadSamples."""
    images: Images = _opener(kind, channels).open({"image": column}, count, workers)._image.pictures
    return images


class Supply(ABC):
    """A pipeline's source of batches: a reader, or an external source."""

    policy: LastBatch | None = None
    has_boxes = False
    # Batches taken in this epoch.
    taken = 0

    @abstractmethod
    def take(self, engine: Engine) -> Result | None:
        """Returns the next batch, or None at the end of the epoch."""

    @abstractmethod
    def next_epoch(self) -> None: ...

    @property
    @abstractmethod
    def steps(self) -> int | None:
        """The number of batches in this epoch, if that is known."""

    @property
    @abstractmethod
    def remaining(self) -> int:
        """The number of samples left in this epoch, with the padding."""

    @property
    @abstractmethod
    def padding(self) -> int: ...

    @abstractmethod
    def state(self, engine: Engine) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, state: Mapping[str, Any], engine: Engine) -> None: ...

    @abstractmethod
    def work_ahead(self, engine: Engine) -> None: ...

    @abstractmethod
    def discard_work(self) -> None:
        """Drops the prefetched batches, whose seed or parameters are out of date."""

    @abstractmethod
    def peek(self, engine: Engine) -> Result | None:
        """Returns the next batch without taking it, or None if that is not possible."""
