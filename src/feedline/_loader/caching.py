"""Replaces the T.Cache in a loader's recipe by a transform that has a store."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import PIL

import feedline
from feedline._backends.cached import CachedPictures, program_keys
from feedline._backends.cached_deep import CachedDeepImage
from feedline._codecs.images import EncodedImages, RawImages
from feedline._fields.schema import Schema
from feedline._plan.layer import Layer, Role
from feedline._plan.ops import Op
from feedline._plan.output import DataType
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._plan.track import Track
from feedline._runtime.buffers import BufferPool
from feedline._runtime.picture_store import PictureStore
from feedline.transforms._base import Compose, Step, Transform, is_list
from feedline.transforms._cache import Cache
from feedline.transforms._recipe import Recipe
from feedline.transforms._requests import Call

# So many equal pictures are planned, to see whether they get different ops.
_TRIALS = 256


@dataclass(frozen=True)
class CacheLookup(Transform):
    """Replaces each layer's pictures and ops so far by a look-up of their results in a store.

    Attributes:
        kinds: each field's kind, once the source's schema is known.
    """

    acts_on = "fields"

    store: PictureStore
    decoding: str
    buffers: BufferPool
    kinds: dict[str, str]

    @property
    def _takes_place(self) -> bool:
        return False

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        for layer in plan._layers if len(plan) else ():
            if layer.table is None and not layer.needs_flush:
                self._keep(layer)

    def _keep(self, layer: Layer) -> None:
        pictures, is_image = layer.pictures, layer.role == Role.IMAGE
        settings = f"{self.decoding} {self.kinds.get(layer.name)}".encode()
        if is_image and layer.from_floats:
            return
        if isinstance(pictures, EncodedImages) and pictures.has_deep:
            files = (row for row in pictures.others if pictures.fetched.lengths[row])
            kept: Any = {row: CachedDeepImage(pictures, row, settings, self.store) for row in files}
            layer.pictures = replace(pictures, others=pictures.others | kept)
            return
        # Scales and biases stay with the layer, since they are applied only as it is stored.
        plain = copy.copy(layer)
        plain.scales, plain.biases = [1.0] * len(layer.scales), [0.0] * len(layer.scales)
        ops = plain.finish()
        layer.track = Track(ops.heights, ops.widths)
        if isinstance(pictures, RawImages) and (ops.programs[:, 0, 0] == Op.STORE).all():
            return
        if layer.frames is not None:
            ops = ops.repeated(np.arange(ops.samples).repeat(layer.frames))
        dtype = {Role.IMAGE: DataType.UINT8, Role.RASTER: DataType.FLOAT32}.get(
            layer.role, layer.dtype
        )
        layer.pictures = CachedPictures(pictures, ops, dtype, settings, self.store, self.buffers)

    def describe(self, schema: Schema) -> None:
        """Notes the kinds of the source's pictures, which are part of the store's keys."""
        self.kinds.update(
            {name: repr(replace(schema[name], origin=None)) for name in schema.pictures}
        )


def with_store(
    transforms: Step, cache: Path | None, recycled: int
) -> tuple[Step, CacheLookup | None]:
    """Replaces the Cache among the transforms, if there is one. Also returns its replacement."""
    flat = list(_listed(transforms))
    places = [at for at, transform in enumerate(flat) if isinstance(transform, Cache)]
    if not places:
        return transforms, None
    if places[1:]:
        raise ValueError("a recipe can have only one Cache")
    request, before = flat[places[0]], Recipe(flat[: places[0]])
    assert isinstance(request, Cache)
    _require_deterministic(before)
    if request.where == "memory":
        store = PictureStore.in_memory(request.size)
    elif cache is None:
        raise ValueError('Cache("disk") needs a cache_dir, which is False')
    else:
        store = PictureStore(cache, request.size)
    decoding = f"{feedline.__version__} {PIL.__version__} {before.decode!r}"
    flat[places[0]] = keep = CacheLookup(store, decoding, BufferPool(recycled), {})
    return flat, keep


def without_cache(transforms: Step) -> Step:
    """Removes Cache from the transforms, for callers that see each picture only once."""
    flat = list(_listed(transforms))
    kept = [transform for transform in flat if not isinstance(transform, Cache)]
    return transforms if len(kept) == len(flat) else kept


def _listed(transform: Step) -> Iterator[Step]:
    if isinstance(transform, Compose) or is_list(transform):
        for inner in transform.transforms if isinstance(transform, Compose) else transform:
            yield from _listed(inner)
    else:
        yield transform


def _require_deterministic(before: Recipe) -> None:
    if before.decode.fast:
        raise ValueError("Decode(fast=True) depends on the crop, so it cannot go with Cache")
    for phase in before.phases:
        if phase.views:
            raise ValueError("Cache must come before Views")
        plan = Plan._of_images(
            np.full(_TRIALS, 1500), np.full(_TRIALS, 2000), before.decode.channels
        )
        for transform in phase.trunk.transforms:
            chain = replace(phase.trunk, transforms=[transform])
            with contextlib.suppress(MissingField):
                requests = chain._run(plan, BatchRNG.for_positions(0, 0, np.arange(_TRIALS)))
                if any(isinstance(request, Call) for request in requests):
                    raise ValueError(
                        "a function must come after Cache, which cannot tell when it changes"
                    )
            ops = plan._fork()._finish()
            if ops.blends or len(set(program_keys(ops, b""))) > 1:
                name = type(next(chain.leaves(), transform)).__name__
                raise ValueError(
                    f"the transforms before Cache must be free of chance; put {name} after it"
                )
