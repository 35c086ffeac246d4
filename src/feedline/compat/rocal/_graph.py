"""The graph of nodes that a script's `fn` calls build."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from feedline._interface.engine import OnError
from feedline._interface.support import Floats, Ints, _checks
from feedline.compat.rocal._anchors import BoxEncoder, BoxMatcher
from feedline.compat.rocal._constants import SEQUENCE_LAYOUTS, Layout
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._parameters import Fixed, Parameter, Uniform
from feedline.transforms import BatchRNG

if TYPE_CHECKING:
    from feedline.compat.rocal._data.datasets import Reader
    from feedline.compat.rocal._data.supply import Supply

Arrays: TypeAlias = list[NDArray[Any]]
Edit: TypeAlias = Callable[[Flow], None]
# Takes one sample of each input, a random generator and the sample's parameter values.
Function: TypeAlias = Callable[..., NDArray[Any]]
# A number, a random parameter, (lowest, highest), or None for the operator's own random choice.
Amount: TypeAlias = float | Parameter | Sequence[float] | None


class BadSample(Exception):
    """Raised by a node's function for a sample that it cannot process. The message is the cause."""


class Extent(NamedTuple):
    """The size that a node's samples are padded to, and what else is known of their sizes."""

    # (height, width) for images and frames, and the whole shape for other arrays.
    slot: tuple[int, ...]
    # The (height, width) of every image in the data, where that is known.
    sizes: Ints | None = None
    # The duration of the longest sound in the data, where that is known.
    seconds: float | None = None


@dataclass(eq=False, repr=False)
class Node:
    """A value in the graph: an edit of a Plan, the result of a NumPy function, or input data."""

    graph: "Graph"
    name: str
    inputs: tuple["Node", ...]
    # For sequences, the layout of one frame.
    layout: Layout
    dtype: np.dtype[Any]
    # 0 for arrays that the image operators do not take.
    channels: int
    # Called only when needed, because it may have to scan the data.
    extent: Callable[[], Extent]
    edit: Edit | None = None
    function: Function | None = None
    parameters: Sequence[Parameter] = ()
    # For input data other than the main one: its key in `Inputs.others`.
    key: str | None = None
    # The length of each sequence, or 0 for anything but sequences of images.
    frames: int = 0
    # For sounds: the node that has each one's sample rate.
    rate: "Node | None" = None
    # Whether its floats have left the scale of 0 to 255.
    normalized: bool = False
    # The multiplier and the offset of each channel, if it has a mean or a deviation of its own.
    factors: tuple[Floats, Floats] | None = None
    # Whether it only shrinks decoded images to fit their slot, which a resize makes needless.
    only_fits: bool = False
    place: int = field(init=False)

    def __post_init__(self) -> None:
        if any(node.graph is not self.graph for node in self.inputs):
            raise ValueError(f"{self.name} takes results of one pipeline, and these are of two")
        self.place = self.graph.next_place()

    @property
    def sample_layout(self) -> Layout:
        """The layout that scripts see, which for sequences includes the axis of the frames."""
        return SEQUENCE_LAYOUTS[self.layout] if self.frames else self.layout

    @property
    def slot_shape(self) -> tuple[int, ...]:
        """The shape that each sample is padded to."""
        slot = self.extent().slot
        if not self.channels:
            return slot
        image = (self.channels, *slot) if self.layout == Layout.NCHW else (*slot, self.channels)
        return (self.frames, *image) if self.frames else image

    @property
    def rank(self) -> int:
        """The number of axes of one sample."""
        return 3 + bool(self.frames) if self.channels else len(self.slot_shape)

    def normalizations(self) -> list[tuple[Floats, Floats]]:
        """Returns the factors of this node, and of all that lead to it."""
        earlier = [factors for node in self.inputs for factors in node.normalizations()]
        return earlier if self.factors is None else [*earlier, self.factors]

    def array_step(
        self,
        name: str,
        function: Function,
        *others: "Node",
        parameters: Sequence[Parameter] = (),
        dtype: Any = np.float32,
        layout: Layout | None = None,
        slot: Callable[[tuple[int, ...]], tuple[int, ...]] = lambda shape: shape,
    ) -> "Node":
        """Adds a NumPy function of samples in their own layout and type.

        Args:
            slot: gives the result's slot from this node's.
        """
        return Node(
            self.graph,
            name,
            (self, *others),
            self.sample_layout if layout is None else layout,
            np.dtype(dtype),
            0,
            lambda: Extent(slot(self.slot_shape), seconds=self.extent().seconds),
            function=function,
            parameters=parameters,
            rate=self.rate,
        )

    def __add__(self, other: "Node | Amount") -> "Node":
        return self._arithmetic("+", np.add, other)

    def __mul__(self, other: "Node | Amount") -> "Node":
        return self._arithmetic("*", np.multiply, other)

    __radd__, __rmul__ = __add__, __mul__

    def _arithmetic(self, name: str, operation: np.ufunc, other: "Node | Amount") -> "Node":
        def compute(first: NDArray[Any], second: Any) -> NDArray[Any]:
            try:
                return operation(first, second, out=np.empty(first.shape, "f4"), dtype="f4")  # type: ignore[no-any-return]
            except ValueError:
                shapes = f"{first.shape} and {np.shape(second)}"
                raise BadSample(f"the operands of {name} have the shapes {shapes}") from None

        if isinstance(other, Node):
            return self.array_step(name, lambda a, b, rng: compute(a, b), other)
        operand = self.graph.amount(f"the operand of {name}", other)
        return self.array_step(name, lambda a, rng, b: compute(a, b), parameters=[operand])

    def __repr__(self) -> str:
        return f"<the result of {self.name}: {self.dtype}, {self.sample_layout.name}>"


class Graph:
    """The outputs of one pipeline, its source of data, and the settings that operators leave."""

    def __init__(self, batch_size: int, on_error: OnError) -> None:
        self.batch_size, self.on_error = batch_size, on_error
        self.outputs: list[Node] = []
        self.reader: Reader | None = None
        # rocAL's name for the reader, which scripts and iterators test.
        self.reader_name: str | None = None
        self.supply: Supply | None = None
        self.is_built = False
        # The parameters that a script may change while the pipeline runs.
        self.adjustable: list[Fixed] = []
        self.classes: int | None = None
        # Set by random_bbox_crop, for image_slice to take up.
        self.box_crop: Edit | None = None
        self.boxes_are_fractions = False
        # The width over the height of the pose that keypoints are estimated in.
        self.pose_ratio: float | None = None
        self.encoder: BoxEncoder | None = None
        self.matcher: BoxMatcher | None = None
        self._places = itertools.count()

    def next_place(self) -> int:
        """Returns a new number, which gives a node or a parameter its own random stream."""
        self.require_open()
        return next(self._places)

    def require_open(self) -> None:
        if self.is_built:
            raise RuntimeError("this pipeline has been built, so its graph cannot change")

    def set_reader(self, reader: "Reader") -> None:
        self.require_open()
        self.reader, self.reader_name = reader, reader.name

    def set_supply(self, supply: "Supply") -> None:
        self.require_open()
        if self.supply is not None:
            raise ValueError(
                "a pipeline has one source of data, and this one has its decoder already; "
                "use that decoder's result for every output"
            )
        self.supply = supply

    def amount(
        self,
        name: str,
        value: Amount,
        default: tuple[float, float] | None = None,
        least: float = -np.inf,
        most: float = np.inf,
        whole: bool = False,
    ) -> Parameter:
        """Turns an operator's argument into a parameter. None stands for the range `default`."""
        value = default if value is None else value
        if isinstance(value, Parameter):
            self.adjustable += value.constants()
            return value
        if isinstance(value, list | tuple) and len(value) != 1:
            return Uniform(self.next_place(), *_checks.interval(name, value, least, most), whole)
        number = int(value) if isinstance(value, bool | np.bool_) else value
        return Fixed(_checks.reals(name, number, least, most)[0])

    def number_node(self, name: str, value: Amount, least: float = -np.inf) -> Node:
        """Adds a node that has one float32 for each sample."""
        return Node(
            self,
            name,
            (),
            Layout.NONE,
            np.dtype("f4"),
            0,
            lambda: Extent((1,)),
            function=lambda rng, number: np.array([number], np.float32),
            parameters=[self.amount(name, value, least=least)],
        )


class _Current(threading.local):
    """The graph that each thread's `fn` calls add to."""

    graph: Graph | None = None


_current = _Current()


def make_current(graph: Graph) -> None:
    _current.graph = graph


def current_graph() -> Graph:
    if _current.graph is None:
        raise RuntimeError("fn needs a pipeline: call it inside `with pipe:` or a @pipeline_def")
    _current.graph.require_open()
    return _current.graph


def generators(rng: BatchRNG) -> list[np.random.Generator]:
    """Returns a NumPy generator for each row."""
    return [np.random.default_rng(key) for key in rng.bits().tolist()]
