"""What a pipeline asks of its source of batches."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from feedline._codecs.images import HeaderReader
from feedline._codecs.options import DropInOptions
from feedline._plan.draws import Draws
from feedline._runtime.workers import Workers
from feedline._types import Ints
from feedline.compat.rocal._batches import Inputs, Result
from feedline.compat.rocal._constants import LastBatch
from feedline.compat.rocal._evaluation import Evaluator


@dataclass
class Engine:
    """Turns inputs into results. Tasks refer to this, so that the pipeline can be freed."""

    evaluator: Evaluator
    workers: Workers
    depth: int
    seed: int

    def run(self, inputs: Inputs, epoch: int, positions: Ints, real: int) -> Result:
        draws = Draws.for_positions(self.seed, epoch, positions)
        result = self.evaluator.run(inputs, draws, self.workers)
        result.real = real
        return result


def header_reader(channels: int) -> HeaderReader:
    # rocAL does not look at orientation tags.
    return HeaderReader(DropInOptions("L" if channels == 1 else "RGB", exif=False))


class Supply(ABC):
    policy: LastBatch | None = None
    has_boxes = False
    # Batches taken in this epoch.
    taken = 0

    @abstractmethod
    def take(self, engine: Engine) -> Result | None:
        """None at the end of the epoch."""

    @abstractmethod
    def next_epoch(self) -> None: ...

    @property
    @abstractmethod
    def steps(self) -> int | None:
        """Batches in this epoch, if that is known."""

    @property
    @abstractmethod
    def remaining(self) -> int:
        """Samples left in this epoch, with the padding."""

    @property
    @abstractmethod
    def padding(self) -> int: ...

    @abstractmethod
    def work_ahead(self, engine: Engine) -> None: ...

    @abstractmethod
    def discard_work(self) -> None:
        """Forgets the batches made ahead, whose seed or parameters are out of date."""

    @abstractmethod
    def peek(self, engine: Engine) -> Result | None:
        """The next batch, if it can be had without taking it."""
