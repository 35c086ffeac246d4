"""The interface between the executor and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.images import Images
from feedline._codecs.planes import Planes
from feedline._data.frameworks import FrameworkName
from feedline._plan.layer import FinishedPlan
from feedline._plan.output import Format
from feedline._runtime.buffers import BufferPool
from feedline._runtime.workers import Workers
from feedline._types import Ints

# Makes the calling thread's stream wait for a batch.
Handover: TypeAlias = Callable[[], None]


class Request(NamedTuple):
    """One result to make of some pictures, and where to take host memory for it."""

    plan: FinishedPlan
    format: Format
    buffers: BufferPool


class SelfRendering(ABC):
    """Pictures whose own decoder runs their programs, on the CPU, as that of a video does."""

    @property
    @abstractmethod
    def heights(self) -> Ints:
        """Each picture's height."""

    @property
    @abstractmethod
    def origin(self) -> object:
        """The same object for all that are chosen from the same files, and so can be `joined`."""

    @abstractmethod
    def joined(self, each: Sequence[Self]) -> Self:
        """Returns pictures that render one request from each of these, in one decode."""

    @abstractmethod
    def render(self, requests: Sequence[Request], workers: Workers) -> list[OutputBuffer]:
        """Fills a buffer for each request. Raises BadSamples, by picture."""

    @abstractmethod
    def take(self, pictures: Ints) -> Self:
        """Returns some of the pictures."""

    @abstractmethod
    def place(self, picture: int) -> str:
        """Returns a picture's file, or "" if it has none."""

    @abstractmethod
    def identity(self, picture: int) -> bytes:
        """Tells a picture from all others, and from what it was before its file changed."""


Renderable: TypeAlias = Images | Planes | SelfRendering


class Backend(Protocol):
    """Runs programs, and hands the results to the user's framework and device."""

    name: FrameworkName
    on_device: bool

    def render(
        self, pictures: Renderable, requests: Sequence[Request], workers: Workers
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
