"""Several sources as one."""

import copy
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np

from feedline._errors import BadSamples, DataError
from feedline._plan.annotations import MIRRORED_KEYPOINTS
from feedline._plan.draws import derive
from feedline._runtime.workers import Workers
from feedline._sources.base import Samples, Source
from feedline._sources.combining.interleaving import Interleaved
from feedline._sources.combining.joining import join_field, join_images, join_optional_fields
from feedline._sources.combining.subset import as_part
from feedline._sources.custom.items import Dataset
from feedline._sources.order import Order, Permutation, Purpose, checked_weights
from feedline._types import Ints

_PROBED = 32


class Concat(Source):
    """The samples of several sources, one source after another.

    The sources may differ in format, but must unpack alike. Of their other fields, a batch has
    those that all of them have.

    Attributes:
        classes: the name of each label, or an empty list if no source names its labels.
    """

    def __init__(self, sources: Sequence[Dataset]) -> None:
        if not isinstance(sources, list | tuple) or not sources:
            raise TypeError(f"sources must be a list of sources, not {sources!r}")
        self._adopt([as_part(f"sources[{i}]", source) for i, source in enumerate(sources)])
        self._starts = np.cumsum([0, *map(len, self._parts)])
        self.classes = _common_classes(self._parts)

    def _adopt(self, parts: list[Source]) -> None:
        if any(part._has_images for part in parts):
            parts = [part._for_images() for part in parts]
        first = parts[0]
        for part in parts:
            if (part._unpacked, part._has_images) != (first._unpacked, first._has_images):
                raise ValueError(
                    f"sources must have the same kind of sample, but {first!r} has "
                    f"{first._unpacked} and {part!r} has {part._unpacked}"
                )
        self._parts = parts
        self._unpacked, self._has_images = first._unpacked, first._has_images
        self._channels = first._channels if len({p._channels for p in parts}) == 1 else None
        self._is_instant = all(part._is_instant for part in parts)
        vars(self).pop("_dtypes", None)

    @functools.cached_property
    def _dtypes(self) -> dict[str, Any]:
        """The fields that all parts have, with the one type that each is to have in any batch."""
        parts = [part for part in self._parts if len(part)]
        examples = [_example(part) for part in parts]
        names = [name for name in examples[0] if all(name in example for example in examples)]
        if "keypoints" in names and len({MIRRORED_KEYPOINTS in e for e in examples}) > 1:
            raise ValueError("only some of the sources say which keypoints are left and right")
        for name in names:
            forms = [_form(example[name]) for example in examples]
            for part, form in zip(parts, forms, strict=True):
                if form != forms[0]:
                    raise ValueError(
                        f"{name} is {forms[0]} in {parts[0]!r}, but {form} in {part!r}"
                    )
        return {name: _common_dtype([example[name] for example in examples]) for name in names}

    def __len__(self) -> int:
        return int(self._starts[-1])

    @functools.cached_property
    def keys(self) -> Sequence[Any]:
        return list(itertools.chain.from_iterable(part.keys for part in self._parts))

    @functools.cached_property
    def labels(self) -> Any:
        labels = [part.labels for part in self._parts]
        if any(part is None for part in labels):
            return None
        return join_field("label", labels, np.arange(len(self)), _common_dtype(labels))

    def _select(self, indices: Ints, workers: Workers) -> Samples:
        owners = self._owners(indices)
        selected, taken, origin = [], [], None
        causes: dict[int, str] = {}
        for owner in sorted(set(owners.tolist())):
            rows = (owners == owner).nonzero()[0]
            taken.append(rows)
            try:
                own = indices[rows] - self._starts[owner]
                selected.append(self._parts[owner]._select(own, workers))
            except BadSamples as bad:
                causes |= {int(rows[row]): cause for row, cause in bad.causes.items()}
                origin = bad.__cause__ if min(causes) in rows else origin
        if causes:
            raise BadSamples(causes) from origin

        order = np.concatenate(taken).argsort()
        fields = {
            name: join_field(name, [samples.fields[name] for samples in selected], order, dtype)
            for name, dtype in self._dtypes.items()
        }
        fields |= join_optional_fields([samples.fields for samples in selected], taken, order)
        if not self._has_images:
            return Samples(None, fields)
        images = [samples.images for samples in selected]
        return Samples(join_images(images, order, raw=self._channels is not None), fields)

    def _owners(self, indices: Any) -> Any:
        return self._starts.searchsorted(indices, side="right") - 1

    def _error(self, index: int, cause: str) -> DataError:
        owner = int(self._owners(index))
        error = self._parts[owner]._error(index - int(self._starts[owner]), cause)
        error.index = index
        return error

    def _shuffled(self, seed: int, epoch: int) -> Order:
        if all(isinstance(part._shuffled(seed, epoch), Permutation) for part in self._parts):
            return super()._shuffled(seed, epoch)
        # A source that shuffles by blocks is fast only in its own order.
        return self._interleaved([Fraction(len(part)) for part in self._parts], seed, epoch)

    def _interleaved(self, weights: list[Fraction], seed: int | None, epoch: int) -> Order:
        """Without a seed, each source is read in order."""

        def order_of(owner: int, round_: int) -> Order:
            part = self._parts[owner]
            if seed is None:
                return part._unshuffled(round_)
            return part._shuffled(derive(Purpose.MIX, seed, owner), round_)

        return Interleaved(self._starts.tolist(), weights, order_of, seed or 0, epoch)

    def _identity(self) -> Iterator[Any]:
        yield self._starts
        for part in self._parts:
            yield from part._identity()

    def _for_images(self) -> Self:
        return self._of([part._for_images() for part in self._parts])

    def _for_ragged(self) -> Self:
        return self._of([part._for_ragged() for part in self._parts])

    def _of(self, parts: list[Source]) -> Self:
        if parts == self._parts:
            return self
        joined = copy.copy(self)
        joined._adopt(parts)
        return joined

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} samples of {len(self._parts)} sources>"


class Mix(Concat):
    """Several sources, each filling a share of the epoch in proportion to its weight.

    An epoch is as long as all sources together. A source gives each of its samples once before it
    repeats any, and goes on in the next epoch where it left off. Samples are numbered as in Concat.
    """

    _is_weighted = True

    def __init__(self, sources: Sequence[Dataset], weights: Sequence[float]) -> None:
        super().__init__(sources)
        self._weights = [Fraction(weight) for weight in checked_weights(weights).tolist()]
        if len(self._weights) != len(sources):
            raise ValueError(f"there are {len(self._weights)} weights for {len(sources)} sources")
        for part, weight in zip(self._parts, self._weights, strict=True):
            if weight and not len(part):
                raise ValueError(f"{part!r} has a weight, but no samples")

    def _shuffled(self, seed: int, epoch: int) -> Order:
        return self._interleaved(self._weights, seed, epoch)

    def _unshuffled(self, epoch: int) -> Order:
        return self._interleaved(self._weights, None, epoch)

    def _identity(self) -> Iterator[Any]:
        yield list(map(float, self._weights))
        yield from super()._identity()


def _common_classes(parts: Sequence[Source]) -> list[Any]:
    """An empty name stands for a label that its source does not use."""
    lists = [list(getattr(part, "classes", None) or []) for part in parts]
    common = [""] * max(map(len, lists))
    for part, classes in zip(parts, lists, strict=True):
        for label, own in enumerate(classes):
            if common[label] == "":
                common[label] = own
            elif own not in ("", common[label]):
                raise ValueError(
                    f"label {label} means {own!r} in {part!r} and {common[label]!r} in another "
                    "source; number the classes alike, as with the same list as classes="
                )
    return common


def _form(field: Any) -> str:
    if isinstance(field, np.ndarray):
        return f"an array of shape {field.shape[1:]}"
    return (
        f"a sparse row of width {field.width}" if hasattr(field, "width") else type(field).__name__
    )


def _common_dtype(fields: Sequence[Any]) -> Any:
    """Integers join floats as those floats, where NumPy would make both float64."""
    if not all(isinstance(field, np.ndarray) and field.dtype.kind in "biuf" for field in fields):
        return None
    return np.result_type(*([field for field in fields if field.dtype.kind == "f"] or fields))


def _example(part: Source) -> Mapping[str, Any]:
    """The fields of the first good sample."""
    for index in range(min(len(part), _PROBED)):
        try:
            return part._select(np.array([index]), Workers()).fields
        except BadSamples as bad:
            error = part._error(index, bad.causes[0])
    raise error
