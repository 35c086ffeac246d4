"""The executor, which turns stored samples into a batch."""

import bisect
import collections
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from feedline._arrays import pairs
from feedline._backends.base import Backend
from feedline._backends.cpu import CpuBackend
from feedline._backends.output_buffer import OutputBuffer
from feedline._data.batch import Batch
from feedline._data.pytrees import register_pytrees
from feedline._data.views import as_views
from feedline._engine import combining, functions, rendering
from feedline._engine.batches import BatchContext, BatchRows, Readable
from feedline._engine.output import (
    OutputFormat,
    column_of,
    format_for,
    handed_over,
    pictures_of,
    require_stackable,
)
from feedline._fields.framing import require_aligned
from feedline._fields.kind import Opening
from feedline._fields.schema import Schema, replaced
from feedline._plan.layer import UnknownChannels
from feedline._plan.output import PIXELS, Format
from feedline._plan.pending import Pending
from feedline._plan.plan import Plan
from feedline._plan.rng import BatchRNG, position_keys
from feedline._runtime.buffers import BufferPool
from feedline._runtime.memory import located
from feedline._runtime.workers import Workers
from feedline._types import Bytes
from feedline.transforms._chain import Chain, OnFields
from feedline.transforms._function import Function
from feedline.transforms._linking import combines, completed
from feedline.transforms._recipe import Phase, Recipe
from feedline.transforms._requests import Average, Call, Combine, Flush

# Views take their random numbers from places that no list of transforms reaches.
_FIRST_VIEW = 1 << 32
# Seeding a batch costs about as much as gathering a table's, so it is left out where it can be.
_NO_RNG = BatchRNG.for_positions(0, 0, np.empty(0, np.int64))
_HOST = CpuBackend()


class Executor:
    """Opens stored samples, plans a recipe on them, renders the plan and delivers the results.

    It keeps nothing of one batch for the next, so several can be made at once. Its methods raise
    BadSamples for the rows that fail.

    Args:
        recycled: how many blocks of memory each output keeps for later batches.
    """

    def __init__(
        self,
        schema: Schema,
        recipe: Recipe | None = None,
        output: OutputFormat | None = None,
        backend: Backend = _HOST,
        recycled: int = 0,
    ) -> None:
        self.schema, self.recipe, self.backend = schema, recipe or Recipe(), backend
        self._output = output or OutputFormat()
        self._kinds = sorted(schema.items(), key=lambda item: item[1]._turn)
        self._following = [name for name, kind in self._kinds if kind._follows]
        self._by_view = [name for name, kind in self._kinds if kind._follows or kind._is_media]
        self._phases = [completed(each.hoisted(self._by_view)) for each in self.recipe.phases]
        self._buffers: dict[Any, BufferPool] = collections.defaultdict(lambda: BufferPool(recycled))
        register_pytrees()

    def check(self) -> None:
        """Finds faults in the recipe before any data is read, by planning for no rows."""
        if self.schema.pictures:
            self.backend.check()
        for phase in self._phases:
            trunk = Plan(0)
            trunk.indices = trunk.positions = np.empty(0, np.int64)
            for name, kind in self._kinds:
                kind._add_example(trunk, name, self.recipe.decode)
            if self._check(phase.trunk, trunk, is_last=not phase.views):
                for view in phase.views:
                    self._check(view, trunk._fork(), is_last=True)

    def combines(self, epoch: int) -> bool:
        """Whether the rows of this epoch need `partners`."""
        return combines(self.recipe.phase_of(epoch))

    def partners_of(self, seed: int, epoch: int, rows: BatchRows) -> list[BatchRows]:
        """Returns the partners that loading these rows will read, if none of them is bad."""
        phase, rng = self._phase_of(epoch), BatchRNG.for_positions(seed, epoch, rows.positions)
        found = list(combining.foresee(phase.trunk, rng, rows))
        for number, view in enumerate(phase.views):
            found += combining.foresee(view, rng.branch(_FIRST_VIEW + number), rows)
        return found

    def load(
        self, source: Readable, seed: int, epoch: int, workers: Workers, rows: BatchRows
    ) -> Batch:
        """Reads some rows of a source, and makes their batch."""
        context = BatchContext(rows, seed, epoch, workers, source.locate, source)
        try:
            fields = self.run(source.read(rows.indices, workers), context)
        except MemoryError as error:
            raise located(error, context.place) from error
        if "indices" not in fields:
            fields["indices"] = self.backend.adopt(rows.indices.copy())
        return Batch(fields, self.schema.unpacked, rows.pad)

    def run(self, stored: Mapping[str, Any], context: BatchContext) -> dict[str, Any]:
        """Makes the fields of a batch from its stored columns, as the user gets them."""
        rows, workers = context.rows, context.workers
        phase = self._phase_of(context.epoch)
        plan = self.open(stored, len(rows.indices), workers)
        plan.indices, plan.positions = rows.indices, rows.positions
        pending = [name for name, field in plan.fields.items() if isinstance(field, Pending)]
        sizes = pairs(plan.heights, plan.widths) if plan._layers else None
        rng = _NO_RNG
        if self.recipe.is_random:
            keys = rows.keys
            rng = BatchRNG(
                position_keys(context.seed, context.epoch, rows.positions) if keys is None else keys
            )
        if phase.trunk.transforms:
            self._plan(phase.trunk, plan, rng, context)
        plans = [plan]
        if phase.views:
            # A view with a function is rendered on its own, and would decode the images again.
            if any(
                isinstance(s, Function | OnFields) for view in phase.views for s in view.leaves()
            ):
                rendering.decode(plan, _HOST, self._buffers[None], workers)
            plans = [plan._fork() for _ in phase.views]
            for number, (view, fork) in enumerate(zip(phase.views, plans, strict=True)):
                self._plan(view, fork, rng.branch(_FIRST_VIEW + number), context)

        # Before rendering, which leaves the CPU's caches cold.
        shared = (item for item in plans[0].fields.items() if item[0] not in pending)
        common = {name: handed_over(value, self.backend) for name, value in shared}
        if sizes is not None and "original_size" not in common:
            common["original_size"] = self.backend.adopt(sizes)
        if not self._by_view:
            return common
        views = self._deliver(plans, common, context)
        for each, fields in zip(plans, views, strict=True):
            fields |= {name: handed_over(each.fields[name], self.backend) for name in pending}
        if not phase.views:
            return views[0] | common
        return {
            name: as_views(phase.names, (view[name] for view in views)) for name in views[0]
        } | common

    def open(self, stored: Mapping[str, Any], count: int, workers: Workers) -> Plan:
        """Returns a plan without ops. It reads the pictures' headers, so their sizes are known."""
        plan, ragged = Plan(count), self._output.ragged
        opening, columns = Opening(self.recipe.decode, workers, ragged), {}
        for name, kind in self._kinds:
            column = stored.get(name)
            if column is None or (type(column) in (list, np.ndarray) and len(column) != count):
                found = "none" if column is None else len(column)
                raise ValueError(f"a source must give {count} values of {name!r}, and gave {found}")
            if kind._takes_arrays and type(column) is not list:
                plan.fields[name] = column
            else:
                columns[name] = column = kind._prepared(name, column, ragged)
                kind._add_to(plan, name, column, opening)
        if len(self._following) > 1 and plan._layers:
            require_aligned(plan, columns)
        return plan

    def decode(self, stored: Mapping[str, Any], workers: Workers) -> Bytes:
        """Decodes one sample's image as HWC, with no transform."""
        plan = self.open(stored, 1, workers)
        return self.render([plan], [PIXELS], workers, on_host=True)[0].image(0)

    def render(
        self,
        plans: Sequence[Plan],
        formats: Sequence[Format],
        workers: Workers,
        on_host: bool = False,
    ) -> list[OutputBuffer]:
        """Renders plans that each have one layer. Pictures that they share are decoded once."""
        jobs = [
            rendering.finish(plan, plan._image, format_, self._buffers[number, format_])
            for number, (plan, format_) in enumerate(zip(plans, formats, strict=True))
        ]
        return rendering.render(jobs, _HOST if on_host else self.backend, workers)

    def _phase_of(self, epoch: int) -> Phase:
        return self._phases[bisect.bisect(self.recipe.starts, epoch) - 1]

    def _plan(self, chain: Chain, plan: Plan, rng: BatchRNG, context: BatchContext) -> None:
        """Runs a chain on a plan, and serves its requests for real pixels."""
        for request in chain._run(plan, rng):
            if isinstance(request, Call):
                functions.serve(request, context, _HOST, self._buffers[None], self._output.ragged)
            elif isinstance(request, Combine):
                combining.require_no_label(request, self.schema)
                combining.serve(request, context, self._prepare, _HOST, self._buffers)
            elif isinstance(request, Average):
                rendering.average(*request, _HOST, self._buffers[None], context.workers)
            else:
                pending = [layer for layer in request.plan._layers if layer.needs_flush]
                rendering.flush(plan, pending, _HOST, self._buffers[None], context.workers)

    def _prepare(self, chain: Chain, rng: BatchRNG, context: BatchContext) -> Plan:
        """Reads a batch's partners, and plans the transforms that they go through on their own."""
        assert context.source is not None
        rows, workers = context.rows, context.workers
        plan = self.open(context.source.read(rows.indices, workers), len(rows.indices), workers)
        plan.indices, plan.positions = rows.indices, rows.positions
        self._plan(chain, plan, rng, context)
        return plan

    def _check(self, chain: Chain, plan: Plan, is_last: bool) -> bool:
        """Plans a chain for no rows. Returns False if the rest is unknown, as after a function."""
        with contextlib.suppress(UnknownChannels):
            for request in chain._run(plan, BatchRNG.for_positions(0, 0, plan.positions)):
                if isinstance(request, Call):
                    if request.plan._layers:
                        return False
                    continue
                if isinstance(request, Combine):
                    combining.require_no_label(request, self.schema)
                renders_all = not isinstance(request, Flush)
                for layer in (x for x in request.plan._layers if x.needs_flush or renders_all):
                    layer.restart(None, plan.positions, plan.positions, layer.channels, layer.dtype)
            for layer in plan._layers if is_last else ():
                format_for(layer, self._output, self.backend)
            return True
        return False

    def _deliver(
        self, plans: list[Plan], common: dict[str, Any], context: BatchContext
    ) -> list[dict[str, Any]]:
        """Renders the plans, and returns each view's fields that follow the geometry."""
        backend, output, jobs = self.backend, self._output, []
        for number, plan in enumerate(plans):
            for layer in plan._layers:
                format_ = format_for(layer, output, backend)
                jobs.append(
                    rendering.finish(plan, layer, format_, self._buffers[number, layer.name])
                )
                if not output.ragged and (jobs[-1].plan.size is None or layer.frames is not None):
                    require_stackable(layer, jobs[-1].plan, context.place)
        results = zip(jobs, rendering.render(jobs, backend, context.workers), strict=True)
        views = []
        for plan in plans:
            fields = {}
            for layer, (job, buffer) in zip(plan._layers, results, strict=False):
                counts = rendering.counts_of(job)
                fields[layer.name] = pictures_of(
                    layer, buffer, job.plan, counts, output, backend, context.workers
                )
            for table in plan._tables:
                if table.box_format:
                    table.convert_boxes((plan.heights, plan.widths) if plan._layers else None)
                own = (name for name in table.columns if name not in fields)
                fields |= {name: handed_over(column_of(table, name), backend) for name in own}
            for name, (outer, path) in self.schema._nested.items():
                samples, inner = fields.get(outer, common[outer]), fields.pop(name)
                fields[outer] = [replaced(one, path, inner[row]) for row, one in enumerate(samples)]
            views.append(fields)
        for outer, _ in self.schema._nested.values():
            common.pop(outer, None)
        return views
