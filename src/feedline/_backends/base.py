"""The interface between the executor and a back end."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeAlias

from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import Images
from feedline._codecs.planes import Planes
from feedline._data.frameworks import FrameworkName
from feedline._plan.layer import FinishedPlan
from feedline._plan.output import Format
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers

# Makes the calling thread's stream wait for a batch.
Handover: TypeAlias = Callable[[], None]


class Request(NamedTuple):
    """One result to make of some pictures, and where to take host memory for it."""

    plan: FinishedPlan
    format: Format
    buffers: BufferPool


class Backend(Protocol):
    """Runs programs, and hands the results to the user's framework and device."""

    name: FrameworkName
    on_device: bool

    def render(
        self, pictures: Images | Planes, requests: Sequence[Request], workers: Workers
    ) -> list[OutputBuffer]:
        """Fills a buffer for each request, from one decode. Raises BadSamples, by picture."""

    def adopt(self, value: Any, bfloat16: bool = False) -> Any:
        """Converts an array to the user's framework and device."""

    def check(self) -> None:
        """Raises now if rendering could not start later."""

    def start_pass(self, aside: bool) -> None:
        """Prepares for a pass, on the consumer's thread.

        `aside`: other threads make the batches.
        """

    def queuing(self, aside: bool) -> AbstractContextManager[Handover | None]:
        """Returns the context in which one batch is made. It gives the handover, if any."""
