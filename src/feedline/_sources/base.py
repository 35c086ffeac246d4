"""What the loader asks of a source."""

import contextlib
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline._arrays import pairs
from feedline._backends.cpu import decode_one
from feedline._codecs.images import HeaderReader, Images, RawImages, jpeg_sizes
from feedline._codecs.options import DecodeOptions
from feedline._errors import BadSamples, DataError
from feedline._runtime.cores import usable_cores
from feedline._runtime.ranges import Fetched, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.annotated.framing import require_aligned
from feedline._sources.fingerprints import fingerprint
from feedline._sources.order import Computed, Order, Permutation
from feedline._sources.pictures import Pictures
from feedline._types import Ints

_IDENTIFYING_NAMES = 256
_IDENTIFYING_ROWS = 16
_SIZES_AT_ONCE = 64
_USUAL_HEADER_BYTES = 16 << 10
_AS_TRANSFORMS = "pass the transforms to the loader: fl.Loader(source, transforms, batch_size=...)"
_AS_SUBSET = "use fl.Subset(source, indices), or T.Map(label=function) among the transforms"
# What code for torchvision's and timm's data sets assigns to, and what does that job here.
_NOT_ASSIGNABLE = {
    "transform": _AS_TRANSFORMS,
    "transforms": _AS_TRANSFORMS,
    "target_transform": "add T.Map(label=function) to the loader's transforms",
    **dict.fromkeys(["samples", "imgs", "targets"], _AS_SUBSET),
}


@dataclass(frozen=True)
class Samples:
    """Some samples: where their images are, if any, and their other fields with a row for each."""

    images: Ranges | RawImages | Pictures | None
    fields: Mapping[str, Any]

    def open_images(self, headers: HeaderReader, workers: Workers) -> Images:
        if self.images is None:
            raise TypeError("this source has no images")
        images = self.images
        if isinstance(images, Pictures):
            images = images.resolve(headers.options)
        if isinstance(images, RawImages):
            return images
        return headers.read(Fetched.for_decoding(images, workers), workers)


class WithoutTransforms:
    """Refuses assignments that would change a torchvision data set, and would do nothing here."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NOT_ASSIGNABLE:
            raise AttributeError(
                f"setting {type(self).__name__}.{name} would have no effect; "
                f"{_NOT_ASSIGNABLE[name]}"
            )
        super().__setattr__(name, value)


class Source(WithoutTransforms, ABC):
    """Samples with random access. Several threads may call its methods at once."""

    # The fields that a batch, or `source[i]`, unpacks as.
    _unpacked: tuple[str, ...] = ("image", "label")
    # Whether `_select` gives images. They become the field "image".
    _has_images = True
    # The channels of RawImages. Encoded images have those that the recipe decodes.
    _channels: int | None = None
    # Whether selecting costs less than handing the work to another thread would.
    _is_instant = False
    # Whether its own orders hold some samples more often than others.
    _is_weighted = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _select(self, indices: Ints, workers: Workers) -> Samples:
        """May raise BadSamples, with rows of `indices`."""

    @abstractmethod
    def _error(self, index: int, cause: str) -> DataError:
        """Names the sample's file and record."""

    @property
    @abstractmethod
    def keys(self) -> Sequence[Any]:
        """Each sample's file name or record key."""

    @property
    @abstractmethod
    def labels(self) -> Any:
        """Each sample's label, read-only."""

    def _shuffled(self, seed: int, epoch: int) -> Order:
        return Permutation(len(self), seed, epoch)

    def _unshuffled(self, epoch: int) -> Order:
        return Computed(lambda positions: positions)

    def _for_images(self) -> "Source":
        """What a loader reads in place of this source when its recipe works on images."""
        return self

    def _for_ragged(self) -> "Source":
        """What a loader reads in place of this source when it is told that shapes may differ."""
        return self

    def _identity(self) -> Iterator[Any]:
        """Arrays and plain values that tell this data set from others, wherever it is mounted."""
        spread = np.linspace(0, len(self) - 1, min(len(self), _IDENTIFYING_NAMES), dtype=np.int64)
        yield from map(self._name_of, spread.tolist())
        if self._has_images:
            yield self.labels
        elif len(self):
            # Rows far apart may lie in blocks that are costly to open.
            rows = spread if self._is_instant else np.arange(min(len(self), _IDENTIFYING_ROWS))
            with contextlib.suppress(BadSamples):
                yield from self._select(rows, Workers()).fields.values()

    def _name_of(self, index: int) -> Any:
        """A sample's file name, or its record and line."""
        place = self._error(index, "")
        whole_file = place.record is None and place.line is None
        return PurePath(place.path or "").name if whole_file else (place.record, place.line)

    def _digest(self, index: int) -> str:
        """A digest of one sample as it is stored, or "" if that cannot be known."""
        workers = Workers()
        try:
            samples = self._select(np.array([index], np.int64), workers)
        except (BadSamples, DataError):
            return ""
        values = [
            # Sparse rows have their numbers in `values` and `indices`.
            [column.values, column.indices] if hasattr(column, "indptr") else column[0]
            for name, column in sorted(samples.fields.items())
            if name in self._unpacked or isinstance(column, list)
        ]
        if isinstance(samples.images, RawImages):
            values.append(decode_one(samples.images))
        elif isinstance(samples.images, Ranges):
            if (fetched := Fetched(samples.images, workers)).failures():
                return ""
            values.append(fetched.concatenated())
        return fingerprint(values)

    @functools.cached_property
    def sizes(self) -> Ints:
        """Each image's upright (height, width), from its header."""
        workers = Workers(usable_cores())
        try:
            parts = np.array_split(np.arange(len(self)), len(self) // _SIZES_AT_ONCE + 1)
            return read_only(np.concatenate([self._sizes_of(part, workers) for part in parts]))
        finally:
            workers.close()

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        """One sample, with its image decoded as an RGB array of shape (height, width, 3)."""
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is outside a source of {len(self)} samples")
        indices, workers = np.array([index % len(self)], np.int64), Workers()
        try:
            samples = self._select(indices, workers)
            fields = {name: column[0] for name, column in samples.fields.items()}
            if samples.images is not None:
                headers = HeaderReader(DecodeOptions())
                require_aligned(samples.fields, images := samples.open_images(headers, workers))
                fields["image"] = decode_one(images)
        except BadSamples as bad:
            raise self._first_error(indices, bad) from bad.__cause__
        return tuple(_plain(fields[name]) for name in self._unpacked)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return map(self.__getitem__, range(len(self)))

    def _first_error(self, indices: Ints, bad: BadSamples) -> DataError:
        row = min(bad.causes)
        return self._error(int(indices[row]), bad.causes[row])

    def _sizes_of(self, indices: Ints, workers: Workers) -> Ints:
        try:
            samples = self._select(indices, workers)
            if not isinstance(samples.images, Ranges):
                images = samples.open_images(HeaderReader(DecodeOptions()), workers)
                return pairs(images.heights, images.widths)
            starts = Fetched(samples.images, workers, _USUAL_HEADER_BYTES)
            sizes = pairs(*jpeg_sizes(starts, upright=True))
            unknown = sizes[:, 0] == 0
            if unknown.any():
                indices = indices[unknown]
                headers = HeaderReader(DecodeOptions(), warn_of_depth=False)
                images = self._select(indices, workers).open_images(headers, workers)
                sizes[unknown] = pairs(images.heights, images.widths)
            return sizes
        except BadSamples as bad:
            raise self._first_error(indices, bad) from None


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
