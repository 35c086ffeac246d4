"""Lets PyTorch and JAX take batches apart and rebuild them, as they do to move or compile."""

import functools
import importlib
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from feedline._data.batch import Batch
from feedline._data.tensor_batch import TensorBatch, as_tensors


class _Frame(NamedTuple):
    """The parts of a batch that are not leaves."""

    names: tuple[str, ...]
    unpacked: tuple[str, ...]
    pad: int
    texts: tuple[tuple[str, tuple[Any, ...]], ...]


def register_pytrees() -> None:
    """Registers the batch types with those of PyTorch and JAX that are imported."""
    if sys.modules.get("torch"):
        _register_with_torch()
    if sys.modules.get("jax"):
        _register_with_jax()


@functools.cache
def _register_with_torch() -> None:
    pytree = importlib.import_module("torch.utils._pytree")
    pytree.register_pytree_node(Batch, _flatten, _unflatten, serialized_type_name="feedline.Batch")


@functools.cache
def _register_with_jax() -> None:
    register = importlib.import_module("jax.tree_util").register_pytree_node
    register(Batch, _flatten, lambda frame, leaves: _unflatten(leaves, frame))
    # PyTorch's helpers call `to()` on a leaf. JAX accepts only arrays there.
    register(TensorBatch, _flatten_tensors, _unflatten_tensors)


def _flatten(batch: Batch) -> tuple[list[Any], _Frame]:
    # No framework has arrays of text, so a function mapped over the leaves must not meet any.
    texts = {name: tuple(value) for name, value in batch._fields.items() if _is_text(value)}
    leaves = [value for name, value in batch._fields.items() if name not in texts]
    return leaves, _Frame(batch.fields, batch._unpacked, batch.pad, tuple(texts.items()))


def _unflatten(leaves: Iterable[Any], frame: _Frame) -> Batch:
    texts, rest = dict(frame.texts), iter(leaves)
    fields = {name: list(texts[name]) if name in texts else next(rest) for name in frame.names}
    return Batch(fields, frame.unpacked, frame.pad)


def _is_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | bytes) for item in value)


def _flatten_tensors(tensors: TensorBatch) -> tuple[list[Any], tuple[Any, ...]]:
    if packed := tensors._members.packed:
        shapes = tuple(map(tuple, packed.shapes.tolist()))
        return [packed.values], (tensors._members.packed_layout, shapes)
    return list(tensors), (tensors.layout, None)


def _unflatten_tensors(context: tuple[Any, ...], leaves: Any) -> TensorBatch:
    layout, shapes = context
    if shapes is None:
        return as_tensors(leaves, layout)
    return TensorBatch._from_packed(leaves[0], np.array(shapes, np.int64), layout)
