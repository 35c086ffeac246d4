"""A stream of samples that the user's code supplies."""

import collections
import functools
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.stored import Picture, is_pillow
from feedline._fields.collation import detached
from feedline._fields.image import Image
from feedline._fields.kind import Kind
from feedline._fields.schema import Schema
from feedline._sources.base import WithoutTransforms
from feedline._sources.custom.backlog import Backlog, FedBacklog, PulledBacklog, Sample

_DEFAULT_CAPACITY = 1024


class External(WithoutTransforms):
    """Samples that the program supplies, delivered in the order of their arrival.

    Args:
        samples: an iterable of images, of tuples such as `(image, label)`, or of dictionaries; or
            a function from the epoch to such an iterable. Without it, call `feed` and `end`.
        capacity: `feed` waits while this many samples are undelivered, 1,024 by default.

    Attributes:
        schema: the fields that `fl.Typed` has declared, or None if the samples are to show them.
    """

    schema: Schema | None = None

    def __init__(
        self,
        samples: Iterable[Any] | Callable[[int], Iterable[Any]] | None = None,
        *,
        capacity: int | None = None,
    ) -> None:
        if samples is not None:
            usable = callable(samples) or isinstance(samples, Iterable)
            if not usable or isinstance(samples, str | bytes):
                raise TypeError(f"samples must be an iterable of samples, not {samples!r}")
            if capacity is not None:
                raise ValueError("capacity is for feed(); an iterable is read only as it is needed")
        self._samples = samples
        self._capacity = _checks.integer(
            "capacity", _DEFAULT_CAPACITY if capacity is None else capacity, 1
        )
        self._changed = threading.Condition()
        self._epochs = collections.deque([FedBacklog(self._changed)])
        self._only_epoch: PulledBacklog | None = None
        self._consumer = threading.main_thread()
        self._process = os.getpid()
        self._closed = False

    def feed(
        self,
        images: Sequence[Any],
        labels: Sequence[Any] | None = None,
        *,
        regions: Any = None,
        end: bool = False,
        timeout: float | None = None,
        **fields: Sequence[Any],
    ) -> None:
        """Queues copies of some samples, all or none. Any thread may call it.

        Args:
            images: file names, encoded bytes, Pillow images, or uint8 arrays as HWC.
            labels: a label for each image.
            regions: for each array, the `x1, y1, x2, y2` of the part that is the image.
            end: marks these as the epoch's last samples.
            timeout: the seconds to wait for room before raising TimeoutError.
            fields: further values for each image.
        """
        columns = {**({} if labels is None else {"label": labels}), **fields}
        kinds = (self.schema or {}).items()
        kind = next((kind for name, kind in kinds if (kind.origin or name) == "image"), Image())
        self._queue(_rows(images, kind, regions, columns), _checks.boolean("end", end), timeout)

    def end(self) -> None:
        """Ends the epoch after the samples fed so far. Later ones belong to the next."""
        self._queue([], True, None)

    def close(self) -> None:
        """Ends the epoch for good: `feed` raises from now on, also where it is waiting."""
        self._require_own_process()
        with self._changed:
            self._closed = self._epochs[-1].ended = True
            self._changed.notify_all()

    def __repr__(self) -> str:
        return f"<External: {'fed' if self._samples is None else type(self._samples).__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._only_epoch or any(backlog.samples for backlog in self._epochs):
            raise TypeError("an External that holds samples cannot be pickled")
        capacity = self._capacity if self._samples is None else None
        return (
            functools.partial(External, capacity=capacity),
            (self._samples,),
            {"schema": self.schema},
        )

    def _with_schema(self, schema: Schema) -> "External":
        """The same stream with declared fields. What is fed to either is fed to both."""
        typed = object.__new__(External)
        vars(typed).update(vars(self), schema=schema)
        return typed

    def _open(self, epoch: int, position: int) -> Backlog:
        """An epoch's samples from `position` on.

        Whoever feeds a resumed stream omits the others.
        """
        samples = self._samples
        if samples is None:
            self._require_own_process()
            with self._changed:
                self._consumer = threading.current_thread()
                return self._epochs[0]
        if not isinstance(samples, Iterator):
            items = samples if isinstance(samples, Iterable) else samples(epoch)
            return PulledBacklog(iter(items), position)
        self._require_own_process()
        self._only_epoch = self._only_epoch or PulledBacklog(samples, position)
        if self._only_epoch.spent:
            raise RuntimeError(
                "the iterator of this External is used up; for several epochs, give it a list, "
                "or a function from the epoch to an iterable"
            )
        return self._only_epoch

    def _release(self, backlog: Backlog, stop: int) -> None:
        with self._changed:
            backlog.release(stop)
            if backlog.spent and backlog is self._epochs[0] and len(self._epochs) > 1:
                self._epochs.popleft()

    def _queue(self, samples: list[Sample], end: bool, timeout: float | None) -> None:
        if self._samples is not None:
            raise RuntimeError("this External reads an iterable, so it cannot be fed")
        self._require_own_process()
        patience = math.inf if timeout is None else _checks.real("timeout", timeout, 0)
        with self._changed:
            if samples:
                self._wait_for_room(time.monotonic() + patience)
            if self._closed:
                raise RuntimeError("this External is closed")
            self._epochs[-1].samples.extend(samples)
            if end:
                self._epochs[-1].ended = True
                self._epochs.append(FedBacklog(self._changed))
            self._changed.notify_all()

    def _wait_for_room(self, deadline: float) -> None:
        # A starved loader overrides the capacity, which may be less than a batch.
        while not (self._closed or self._epochs[0].starved):
            if sum(len(backlog.samples) for backlog in self._epochs) < self._capacity:
                return
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"the loader has not made room among {self._capacity} samples")
            if not (threading.main_thread().is_alive() or self._consumer.is_alive()):
                raise SystemExit  # ends this thread quietly; the program is waiting for it to exit
            self._changed.wait(min(left, FedBacklog.POLL_SECONDS))

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError("this External was made before a fork; make one in this process")


def _rows(images: Any, kind: Kind, regions: Any, columns: dict[str, Any]) -> list[Sample]:
    """Checks the arguments of `feed`, and returns a copy of each sample."""
    one_array = getattr(images, "ndim", 0) == 3 and images.shape[2] <= 4
    if one_array or is_pillow(images) or isinstance(images, str | bytes | os.PathLike):
        raise TypeError("images must be a list of images; write [image] for one")
    pictures = [kind._value(image) for image in images]
    for name, column in {**columns, **({} if regions is None else {"regions": regions})}.items():
        if (
            isinstance(column, str)
            or not hasattr(column, "__len__")
            or len(column) != len(pictures)
        ):
            raise ValueError(f"{name} must have one entry for each of the {len(pictures)} images")
    if regions is not None:
        pictures = [_cut(*pair) for pair in zip(pictures, regions, strict=True)]
    return [
        detached({"image": picture, **{name: column[row] for name, column in columns.items()}})
        for row, picture in enumerate(pictures)
    ]


def _cut(picture: Picture, region: Any) -> Picture:
    if not isinstance(picture, np.ndarray):
        raise TypeError("regions are for arrays of pixels, not for files or encoded bytes")
    corners = [
        _checks.integer("a region's corner", value, 0) for value in np.ravel(region).tolist()
    ]
    height, width, _ = picture.shape
    if len(corners) != 4 or not (
        corners[0] < corners[2] <= width and corners[1] < corners[3] <= height
    ):
        raise ValueError(
            f"a region must be x1, y1, x2, y2 within its image, which is {width} wide and "
            f"{height} high, not {corners}"
        )
    return picture[corners[1] : corners[3], corners[0] : corners[2]]
