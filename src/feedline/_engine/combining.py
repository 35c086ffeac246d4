"""Serves a transform such as Mosaic: loads the partners, renders them, and merges them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from feedline._backends.base import Backend
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.planes import Planes
from feedline._engine import rendering
from feedline._engine.batches import BatchContext, BatchRows
from feedline._engine.partners import BadPartners, PartnerRows
from feedline._errors import BadSamples
from feedline._fields.pictures import owners_of
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._plan import geometry
from feedline._plan.layer import Layer
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._runtime.buffers import BufferPool
from feedline._runtime.memory import located
from feedline._types import Bools, Ints
from feedline.transforms._chain import Branching, Chain
from feedline.transforms._combining import Linked, arrays_by_row
from feedline.transforms._requests import Combine

# Reads the rows of a context, and plans a chain on them.
Prepare = Callable[[Chain, BatchRNG, BatchContext], Plan]


def require_no_label(request: Combine, schema: Schema) -> None:
    """Refuses a class for the whole picture, which would be wrong after combining."""
    for name, kind in schema.items():
        if isinstance(kind, Label) or (name == "label" and not kind._follows):
            raise MissingField(
                f"{type(request.transform).__name__} shows several samples in one picture, of "
                f"which {name!r} would describe only one; use MixUp or CutMix for classes of whole "
                "pictures. To keep the field as it is, declare it as fl.Value under another name"
            )


def serve(
    request: Combine,
    context: BatchContext,
    prepare: Prepare,
    backend: Backend,
    buffers: Mapping[Any, BufferPool],
) -> None:
    """Combines the plan's rows with their partners, and restarts the plan from the result."""
    own, transform, before, rng = request
    if context.rows.partners is None:
        raise ValueError(
            f"{type(transform).__name__} reads other samples, so it needs an fl.Loader"
        )

    def flush(plan: Plan, purpose: str) -> None:
        for layer in plan._layers:
            rendering.flush(plan, [layer], backend, buffers[purpose, layer.name], context.workers)

    if not len(own):  # a row's bytes must not depend on whether other rows were chosen
        return flush(own, "own")
    positions, rows = own.positions[own.rows], own.rows.repeat(transform._partners)
    drawn = context.rows.partners.draw(positions, own.indices[own.rows], transform._partners, rng)
    # A partner's own partners are chosen for the same position.
    theirs = BatchRows(own.positions[rows], drawn.indices, partners=context.rows.partners)
    inner = context._replace(rows=theirs)
    with _blaming(drawn, rows, inner):
        partners = prepare(before, drawn.rng, inner)
        transform._require(partners)
        _require_alike(own, partners, rows)
    composition = transform._arrange(own, partners, rng)
    flush(own, "own")
    with _blaming(drawn, rows, inner):
        flush(partners, "partners")

    whole = [layer for layer in own._layers if layer.table is None]
    if composition.size is None:
        composition.paint(
            {layer.name: arrays_by_row(own, layer) for layer in whole}, context.workers
        )
    else:
        grown = [
            _canvas(own, each, composition.size, buffers["canvas", each.name]) for each in whole
        ]
        composition.paint({each.name: arrays_by_row(own, each) for each in grown}, context.workers)
        for layer in own._layers:
            made = next((each for each in grown if each.name == layer.name), layer)
            heights, widths = _sizes(own, layer, composition.size)
            layer.restart(made.pictures, heights, widths, layer.channels, layer.dtype)
    return _merge_objects(own, partners, rows)


def foresee(chain: Chain, rng: BatchRNG, rows: BatchRows) -> Iterator[BatchRows]:
    """Yields the partners that running the chain will read, without reading anything.

    It takes random numbers exactly as Chain, Branching and Linked do when they run. Each
    partner has the position of the sample that it is combined with.
    """
    assert rows.partners is not None
    for place, node in chain._placed:
        own = rng.branch(place)
        if isinstance(node, Branching):
            for branch, chosen in node.brancher._routes(own):
                yield from foresee(node.branches[branch], own.where(chosen), rows.take(chosen))
        elif isinstance(node, Linked):
            chosen, count = own.chance(node.transform.p), node.transform._partners
            positions, indices = rows.positions[chosen], rows.indices[chosen]
            drawn = rows.partners.draw(positions, indices, count, own.where(chosen))
            theirs = BatchRows(positions.repeat(count), drawn.indices, partners=rows.partners)
            yield theirs
            yield from foresee(node.before, drawn.rng, theirs)


@contextlib.contextmanager
def _blaming(drawn: PartnerRows, rows: Ints, context: BatchContext) -> Iterator[None]:
    """Attributes the errors of partners' rows to the samples that those rows hold."""
    try:
        yield
    except BadSamples as bad:
        causes = sorted(bad.causes.items())
        if own := {int(rows[at]): cause for at, cause in causes if drawn.is_own[at]}:
            raise BadSamples(own) from bad.__cause__
        raise BadPartners(
            {int(drawn.places[at]): (int(drawn.indices[at]), cause) for at, cause in causes}
        ) from bad.__cause__
    except MemoryError as error:
        raise located(error, context.place) from error


def _require_alike(own: Plan, partners: Plan, rows: Ints) -> None:
    """Refuses the partners whose fields cannot be joined with those of their rows."""
    everyone = np.full(len(partners), True)
    for mine, theirs in zip(own._layers, partners._layers, strict=True):
        found, wanted = (
            np.ones(plan._count, int) if each.frames is None else each.frames
            for plan, each in ((partners, theirs), (own, mine))
        )
        cause = f"its {mine.name} has another number of {{}} than a sample that it is combined with"
        _refuse(partners, found != wanted[rows], cause.format("frames"))
        _refuse(partners, everyone & (mine.channels != theirs.channels), cause.format("bands"))
    for table, others in zip(own._tables, partners._tables, strict=True):
        for name, column in table.columns.items():
            shape = others.columns[name].shape[1:]
            if len(column) and column.shape[1:] != shape:
                cause = f"its {name} have the shape {shape} for an object, and others"
                _refuse(partners, others.counts > 0, f"{cause} {column.shape[1:]}")


def _refuse(plan: Plan, chosen: Bools, cause: str) -> None:
    plan.refuse(chosen, lambda row: cause)


def _sizes(own: Plan, layer: Layer, size: tuple[int, int]) -> list[Ints]:
    """The layer's heights and widths, once the plan's rows have this size."""
    sizes = [layer.track.y.count.array(), layer.track.x.count.array()]
    for sides, side in zip(sizes, geometry.scaled(size, own._ratio(layer)), strict=True):
        sides[own._rows] = side
    return sizes


def _canvas(own: Plan, layer: Layer, size: tuple[int, int], buffers: BufferPool) -> Layer:
    """A copy of a rendered layer, with blank pictures of this size in the plan's rows."""
    canvas, (heights, widths) = layer.fork(), _sizes(own, layer, size)
    owners = owners_of(layer.frames, own._count)
    finished = replace(canvas.finish(), heights=heights, widths=widths, size=None)
    buffer = OutputBuffer(finished.repeated(owners), rendering.working_format(layer), buffers)
    rendering.go_on_from(canvas, buffer, heights, widths)
    if len(own) < own._count:
        others = own._view(_rows=np.setdiff1d(np.arange(own._count), own.rows))
        for blank, kept in zip(*(arrays_by_row(others, x) for x in (canvas, layer)), strict=True):
            for target, picture in zip(blank, kept, strict=True):
                target[...] = picture
    return canvas


def _merge_objects(own: Plan, partners: Plan, rows: Ints) -> None:
    for mine, theirs in zip(own._layers, partners._layers, strict=True):
        if mine.table is not None:
            partners._tables[mine.table].columns[mine.name] += len(mine.pictures.items)
            mine.pictures = Planes.of([*mine.pictures.items, *theirs.pictures.items])
    for table, others in zip(own._tables, partners._tables, strict=True):
        table.extend(others, rows)
