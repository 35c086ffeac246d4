"""What a batch's transforms may depend on, beside its samples."""

from collections.abc import Callable
from dataclasses import dataclass

from feedline._plan.draws import Draws
from feedline._runtime.workers import Workers

# Says where a row of the batch came from.
Place = Callable[[int], str]


@dataclass(frozen=True)
class Job:
    draws: Draws
    epoch: int
    workers: Workers
    place: Place
