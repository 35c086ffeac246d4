"""The inputs and the results of one batch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._interface.engine import Images
from feedline._interface.support import Floats, Ints
from feedline.compat.rocal._devices import Handover
from feedline.compat.rocal._flow import Objects
from feedline.compat.rocal._graph import Arrays
from feedline.compat.rocal._memory import dtype_of


@dataclass
class Inputs:
    """One batch as its source gives it."""

    data: Images | Arrays
    names: Callable[[], list[str]]
    labels: Any = None
    objects: Objects | None = None
    image_ids: Ints | None = None
    components: list[Arrays] | None = None
    # Each image's class for every pixel.
    class_maps: Arrays | None = None
    # For samples that are one annotation each: its id.
    annotation_ids: Ints | None = None
    # Further data that enters the graph, by `Node.key`.
    others: dict[str, Images | Arrays] = field(default_factory=dict)


class Slots:
    """One output: a slot for each sample, in host, pinned or device memory."""

    def __init__(self, values: Any, shapes: Ints, handover: Handover) -> None:
        self._values = values
        self._handover = handover
        # The shape of each sample within its slot.
        self.shapes = shapes
        self.shape: tuple[int, ...] = tuple(values.shape)
        self.dtype = dtype_of(values)

    def values(self) -> Any:
        """Returns the array, and makes the current GPU stream wait until it is written."""
        self._handover()
        return self._values


@dataclass
class Result:
    """One finished batch."""

    outputs: list[Slots]
    # Without its data, so that the files' bytes are let go.
    inputs: Inputs
    # (height, width) of each image as it was decoded, and as it is in the first output.
    original_sizes: Ints | None
    final_sizes: Ints | None
    # These two have the geometry of the first output.
    objects: Objects | None
    class_maps: Arrays | None = None
    encoded: list[tuple[NDArray[np.int32], Floats]] = field(default_factory=list)
    matches: list[NDArray[np.int32]] = field(default_factory=list)
    # How many rows come before the padding.
    real: int = 0

    def boxes(self, as_fractions: bool) -> list[Floats]:
        """Returns each image's boxes as left, top, right and bottom."""
        objects, sizes = self.objects, self.final_sizes
        assert objects is not None and sizes is not None
        units = np.tile(sizes[objects.owners, ::-1], 2) if as_fractions else 1
        return objects.by_sample(objects.boxes / units)
