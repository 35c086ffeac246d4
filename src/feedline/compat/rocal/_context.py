"""The life cycle of a pipeline: building it, running it and releasing it."""

import weakref
from collections.abc import Mapping
from typing import Any, Self

from feedline import DataError
from feedline._interface.engine import OnError, Shared, Workers, default_threads
from feedline._interface.support import _checks, cache_folder
from feedline.compat.rocal._batches import Result
from feedline.compat.rocal._constants import Status
from feedline.compat.rocal._data.supply import Engine, Supply
from feedline.compat.rocal._devices import Devices
from feedline.compat.rocal._evaluation import Evaluator
from feedline.compat.rocal._graph import Graph, Node, make_current
from feedline.compat.rocal._parameters import Parameter
from feedline.compat.rocal._tensor import Tensor

_MOST_THREADS = 1024


class Context:
    """A pipeline's graph, its threads and its current batch."""

    def __init__(
        self,
        batch_size: int,
        threads: int,
        seed: int,
        depth: int,
        devices: Devices,
        on_error: OnError,
    ) -> None:
        self._batch_size = _checks.integer("batch_size", batch_size, 1)
        self._num_threads = _checks.integer("num_threads", threads, 0, _MOST_THREADS)
        self._prefetch_queue_depth = _checks.integer("prefetch_queue_depth", depth, 1, 1024)
        self._graph = Graph(self._batch_size, on_error)
        self._devices = devices
        self._output_memory_type = devices.memory_type
        self._shared = Shared(cache_folder(None))
        self._engine: Engine | None = None
        self._result: Result | None = None
        self._changes_seen = 0
        self.set_seed(seed)

    def __enter__(self) -> Self:
        """Makes this the pipeline that `fn` adds to, until another is entered."""
        make_current(self._graph)
        return self

    def __exit__(self, *exception: object) -> None:
        return

    def set_outputs(self, *output_list: Node | Parameter) -> None:
        """Appends nodes or random parameters to the outputs."""
        self._graph.require_open()
        nodes = [
            self._graph.number_node("a parameter", each) if isinstance(each, Parameter) else each
            for each in output_list
        ]
        for node in nodes:
            if not isinstance(node, Node):
                raise TypeError(
                    f"an output must be the result of a decoder or an operator, not {node!r}; "
                    "labels and boxes come with every batch"
                )
            if node.graph is not self._graph:
                raise ValueError(f"{node!r} belongs to another pipeline")
        self._graph.outputs += nodes

    def build(self) -> Self:
        """Checks the graph, and starts making batches."""
        graph, depth = self._graph, self._prefetch_queue_depth + 1
        if graph.is_built:
            return self
        if not graph.outputs or graph.supply is None:
            raise RuntimeError("the pipeline has no outputs; call set_outputs before build")
        if (graph.encoder or graph.matcher) and not graph.supply.has_boxes:
            raise ValueError("box_encoder and box_iou_matcher need a reader that has boxes")
        # Beside the batches in the making: the current one, and one that the script still holds.
        evaluator = Evaluator(graph, self._devices, depth + 2)
        threads = self._num_threads or min(default_threads(), _MOST_THREADS)
        workers = Workers(threads, depth, self._shared)
        weakref.finalize(self, _stop, workers, graph.supply)
        self._engine, graph.is_built = Engine(evaluator, workers, depth, self._seed), True
        self._drop_outdated_work()
        graph.supply.work_ahead(self._engine)
        return self

    def set_seed(self, seed: int = 0) -> None:
        """Applies from the next batch. An epoch that is under way keeps its order."""
        self._seed = _checks.integer("seed", seed, -(2**63), 2**64 - 1) % 2**64
        if self._engine is not None:
            self._engine.seed = self._seed
            self._supply.discard_work()

    def rocal_run(self) -> Status:
        """Moves to the next batch. The result is 0, unless the epoch is over."""
        engine = self._running()
        self._drop_outdated_work()
        self._result = None
        self._result = self._supply.take(engine)
        return Status.RUNTIME_ERROR if self._result is None else Status.OK

    def run(self) -> list[Tensor] | None:
        """Moves to the next batch and returns its outputs, or None at the end of the epoch."""
        return self.get_output_tensors() if self.rocal_run() == Status.OK else None

    def get_output_tensors(self) -> list[Tensor]:
        """Returns the current batch's outputs; before an epoch's first run, its first batch's."""
        upcoming = None
        if self._result is None and not self._supply.taken:
            self._drop_outdated_work()
            upcoming = self._supply.peek(self._running())
        result = upcoming or self._current
        return [
            Tensor(output, node.sample_layout, self._devices)
            for output, node in zip(result.outputs, self._graph.outputs, strict=True)
        ]

    def get_remaining_images(self) -> int:
        """Returns the number of samples left in this epoch, with the padding."""
        return self._supply.remaining

    def is_empty(self) -> bool:
        """Returns whether this epoch has no batch left."""
        return not self._supply.remaining

    def get_last_batch_padded_size(self) -> int:
        """Returns how many rows of this shard's epoch are padding."""
        return self._supply.padding

    def rocal_reset_loaders(self) -> Status:
        """Starts the next epoch. It does nothing if no batch of this one has been taken."""
        self._supply.next_epoch()
        self._result = None
        self._supply.work_ahead(self._running())
        return Status.OK

    def rocal_release(self) -> Status:
        """Ends the threads. Tensors that have been handed out stay valid."""
        if self._engine is not None:
            self._engine.workers.close()
            if self._graph.supply is not None:
                self._graph.supply.discard_work()
        self._engine = self._result = None
        return Status.OK

    @property
    def errors(self) -> list[DataError]:
        """The samples that `on_error="skip"` has left out so far, each once."""
        return list(self._graph.on_error.errors.values())

    def state_dict(self) -> dict[str, Any]:
        """Returns the position in the data as a few JSON values, for `load_state_dict`."""
        return self._supply.state(self._running())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next run give the batch after the saved one. It builds the pipeline."""
        engine = self.build()._running()
        self._supply.restore(state, engine)
        self._seed, self._result = engine.seed, None
        self._supply.work_ahead(engine)

    def get_handle(self) -> Self:
        """Returns the context that the transfer functions take, which is the pipeline itself."""
        return self

    _handle = property(get_handle)

    @property
    def _supply(self) -> Supply:
        self._running()
        assert self._graph.supply is not None
        return self._graph.supply

    @property
    def _current(self) -> Result:
        self._running()
        if self._result is None:
            raise RuntimeError(
                "there is no current batch; call rocal_run, after a reset if the epoch is over"
            )
        return self._result

    def _drop_outdated_work(self) -> None:
        changes = sum(parameter.changes for parameter in self._graph.adjustable)
        if changes != self._changes_seen:
            self._changes_seen = changes
            self._supply.discard_work()

    def _running(self) -> Engine:
        if self._engine is None:
            state = "has been released" if self._graph.is_built else "is not built; call build()"
            raise RuntimeError(f"the pipeline {state}")
        if self._engine.workers.inherited:
            raise RuntimeError("the pipeline was built before a fork; build one in this process")
        return self._engine


def _stop(workers: Workers, supply: Supply) -> None:
    workers.stop()
    # The graph outlives its pipeline while it is the current one, and should hold no batches.
    supply.discard_work()
