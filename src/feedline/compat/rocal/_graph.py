"""What the `fn` calls of a script build."""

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
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._flow import Flow
from feedline.compat.rocal._parameters import Fixed, Parameter, Uniform
from feedline.transforms import BatchRNG

if TYPE_CHECKING:
    from feedline.compat.rocal._data.datasets import Reader
    from feedline.compat.rocal._data.supply import Supply

Arrays: TypeAlias = list[NDArray[Any]]
Edit: TypeAlias = Callable[[Flow], None]
# From one sample of each input, a generator and the sample's parameter values, to its result.
Function: TypeAlias = Callable[..., NDArray[Any]]
# A number, a random parameter, (lowest, highest), or None for the operator's own random choice.
Amount: TypeAlias = float | Parameter | Sequence[float] | None


class Extent(NamedTuple):
    """The room that a node's samples need."""

    # (height, width) for images, and the whole shape for other arrays.
    slot: tuple[int, ...]
    # The (height, width) of every image in the data, where that is known.
    sizes: Ints | None = None


@dataclass(eq=False, repr=False)
class Node:
    """A value in the graph. It is an edit of a Plan, a NumPy function, or else the data itself."""

    graph: "Graph"
    name: str
    inputs: tuple["Node", ...]
    layout: Layout
    dtype: np.dtype[Any]
    # 0 for arrays that are not images.
    channels: int
    # Called only for outputs, because it may have to scan the data.
    extent: Callable[[], Extent]
    edit: Edit | None = None
    function: Function | None = None
    parameters: Sequence[Parameter] = ()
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
    def slot_shape(self) -> tuple[int, ...]:
        slot = self.extent().slot
        if not self.channels:
            return slot
        return (self.channels, *slot) if self.layout == Layout.NCHW else (*slot, self.channels)

    def normalizations(self) -> list[tuple[Floats, Floats]]:
        """The factors of this node, and of all that lead to it."""
        earlier = [factors for node in self.inputs for factors in node.normalizations()]
        return earlier if self.factors is None else [*earlier, self.factors]

    def array_step(
        self,
        name: str,
        function: Function,
        *others: "Node",
        parameters: Sequence[Parameter] = (),
        dtype: Any = np.float32,
    ) -> "Node":
        """A function of samples in their own layout and type, which keeps their shape."""
        return Node(
            self.graph,
            name,
            (self, *others),
            self.layout,
            np.dtype(dtype),
            0,
            lambda: Extent(self.slot_shape),
            function=function,
            parameters=parameters,
        )

    def __add__(self, other: "Node | Amount") -> "Node":
        if isinstance(other, Node):
            return self.array_step("+", lambda a, b, rng: np.add(a, b, dtype="f4"), other)
        term = self.graph.amount("the term", other)
        return self.array_step("+", lambda a, rng, b: np.add(a, b, dtype="f4"), parameters=[term])

    def __mul__(self, scalar: Amount) -> "Node":
        factor = self.graph.amount("the factor", scalar)
        return self.array_step(
            "*", lambda a, rng, b: np.multiply(a, b, dtype="f4"), parameters=[factor]
        )

    __radd__, __rmul__ = __add__, __mul__

    def __repr__(self) -> str:
        return f"<the result of {self.name}: {self.dtype}, {self.layout.name}>"


class Graph:
    def __init__(self, batch_size: int, on_error: OnError) -> None:
        self.batch_size, self.on_error = batch_size, on_error
        self.outputs: list[Node] = []
        self.reader: Reader | None = None
        self.supply: Supply | None = None
        self.is_built = False
        # The parameters that a script may change while the pipeline runs.
        self.adjustable: list[Fixed] = []
        self.classes: int | None = None
        # Set by random_bbox_crop, for image_slice to take up.
        self.box_crop: Edit | None = None
        self.boxes_are_fractions = False
        self.encoder: BoxEncoder | None = None
        self.matcher: BoxMatcher | None = None
        self._places = itertools.count()

    def next_place(self) -> int:
        """Tells apart the random draws of nodes and parameters."""
        self.require_open()
        return next(self._places)

    def require_open(self) -> None:
        if self.is_built:
            raise RuntimeError("this pipeline has been built, so its graph cannot change")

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
        value = default if value is None else value
        if isinstance(value, Fixed):
            self.adjustable.append(value)
        if isinstance(value, Parameter):
            return value
        if isinstance(value, list | tuple) and len(value) != 1:
            return Uniform(self.next_place(), *_checks.interval(name, value, least, most), whole)
        number = int(value) if isinstance(value, bool | np.bool_) else value
        return Fixed(_checks.reals(name, number, least, most)[0])


class _Current(threading.local):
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
    return [np.random.default_rng(key) for key in rng.bits().tolist()]
