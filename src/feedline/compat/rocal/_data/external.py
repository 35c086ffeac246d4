"""Samples that a script feeds, or that are pulled from its iterator."""

import collections
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple, NoReturn

import numpy as np

from feedline import Image, Location, Schema, Source
from feedline._interface.engine import BatchRows, Picture, Pictures, Workers, make_batch
from feedline._interface.formats import as_file
from feedline._interface.support import Bytes, Ints, _checks
from feedline.compat.rocal._batches import Inputs, Result
from feedline.compat.rocal._constants import ExternalMode, Layout
from feedline.compat.rocal._data.supply import Engine, Supply, open_images
from feedline.compat.rocal._graph import Graph

_LOOK_SECONDS = 0.5


@dataclass
class ROIxywh:
    """The valid part of a fed buffer. For encoded bytes, `h` is their number."""

    x: int = 0
    y: int = 0
    w: int = 0
    h: int = 0


class _Sample(NamedTuple):
    """One fed picture and its label."""

    picture: Picture
    label: int


class _Fed(Source):
    """The samples of one batch. `first` is the number of the first in its epoch."""

    schema = Schema({"image": Image()})

    def __init__(self, samples: list[_Sample], first: int) -> None:
        self._samples, self._first = samples, first

    def __len__(self) -> int:
        return len(self._samples)

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        pictures, labels = zip(*(self._samples[at - self._first] for at in indices), strict=True)
        return {"image": Pictures.of(pictures), "label": labels}

    def locate(self, index: int) -> Location:
        picture = self._samples[index - self._first].picture
        return Location(picture) if isinstance(picture, str) else Location(record=index)


class Feed(Supply):
    """A queue of samples, in which None ends an epoch. Any thread may add to it."""

    def __init__(
        self,
        source: Iterable[Any] | None,
        mode: ExternalMode,
        block: tuple[int, int, int],
        graph: Graph,
    ) -> None:
        """`block` is the largest height and width, and the channels."""
        self.mode = mode
        self.block = block
        # Whether the samples of the epoch's last batch have been fed.
        self.eos = False
        self._source = source
        self._batch_size, self._on_error = graph.batch_size, graph.on_error
        self._skipped = 0
        self._queue: collections.deque[_Sample | None] = collections.deque()
        self._changed = threading.Condition()
        self._epoch = 0
        self._ended = False
        self._restart()

    def _restart(self) -> None:
        self._pulls = None if self._source is None else iter(self._source)
        count = getattr(self._pulls, "n", getattr(self._source, "n", None))
        self._count = None if count is None else _checks.integer("the source's n", count, 0)

    @property
    def steps(self) -> int | None:
        return None if self._count is None else -(-self._count // self._batch_size)

    @property
    def remaining(self) -> int:
        size = self._batch_size
        with self._changed:
            waiting, ends = self._waiting()
        if self._ended or ends:
            return 0 if self._ended else -(-waiting // size) * size
        return max(waiting, size) if self.steps is None else max(self.steps - self.taken, 0) * size

    @property
    def padding(self) -> int:
        return -(self._count or 0) % self._batch_size

    def add(
        self, items: Sequence[Any], labels: Any, regions: Sequence[Any], layout: Layout, eos: bool
    ) -> None:
        """Copies the samples. If one is refused, none is added."""
        labels = np.zeros(len(items), np.int32) if labels is None else np.asarray(labels)
        if labels.shape != (len(items),) or (labels.size and labels.dtype.kind not in "iu"):
            raise ValueError(
                f"labels must be {len(items)} integers, not {labels.dtype} of shape {labels.shape}"
            )
        if self.mode == ExternalMode.EXTSOURCE_FNAME:
            pictures: list[Any] = [as_file(os.fsdecode(item)) for item in items]
        elif len(regions) in (0, len(items)):
            rois = list(map(_as_roi, regions)) or [ROIxywh()] * len(items)
            pictures = [self._picture(*pair, layout) for pair in zip(items, rois, strict=True)]
        else:
            raise ValueError(f"there are {len(regions)} regions for {len(items)} buffers")
        with self._changed:
            self._queue.extend(map(_Sample, pictures, labels.tolist()))
            self._queue.extend([None] * eos)
            self.eos |= eos
            self._changed.notify_all()

    def _picture(self, buffer: Any, roi: ROIxywh, layout: Layout) -> Picture:
        is_bytes = isinstance(buffer, bytes | bytearray | memoryview)
        array: Bytes = np.frombuffer(buffer, np.uint8) if is_bytes else np.asarray(buffer)
        if array.dtype != np.uint8:
            raise TypeError(f"a fed buffer must hold uint8, not {array.dtype}")
        if self.mode == ExternalMode.EXTSOURCE_RAW_COMPRESSED:
            length = _checks.integer("an encoded image's length", roi.h, 0, array.size)
            return array.ravel()[: length or None].tobytes()
        height, width, channels = self.block
        shape = (channels, height, width) if layout == Layout.NCHW else self.block
        if array.size != height * width * channels or (array.ndim == 3 and array.shape != shape):
            raise ValueError(
                f"a buffer of {layout.name} pixels must have the shape {shape}, not {array.shape}"
            )
        pixels = array.reshape(shape).transpose((1, 2, 0) if layout == Layout.NCHW else (0, 1, 2))
        height = _checks.integer("a region's height", roi.h, 0, height) or height
        width = _checks.integer("a region's width", roi.w, 0, width) or width
        return pixels[:height, :width].copy()

    def _pull(self) -> None:
        assert self._pulls is not None
        item = None if self.taken == self.steps else next(self._pulls, None)
        if item is None:
            self.add([], None, [], Layout.NHWC, eos=True)
            return
        if not isinstance(item, tuple | list) or len(item) < 2 + self.mode:
            raise TypeError(
                f"for {self.mode!r} the source must give tuples of at least {2 + self.mode} lists"
            )
        regions = []
        if self.mode == ExternalMode.EXTSOURCE_RAW_COMPRESSED:
            regions = [ROIxywh(h=length) for length in item[2]]
        elif self.mode == ExternalMode.EXTSOURCE_RAW_UNCOMPRESSED:
            regions = [ROIxywh(w=w, h=h) for h, w in zip(item[2], item[3], strict=True)]
            self.require_block(*item[4:6] or self.block[:2], self.block[2])
        self.add(item[0], item[1], regions, Layout.NHWC, eos=self.taken + 1 == self.steps)

    def require_block(self, *block: int) -> None:
        if block != self.block:
            raise ValueError(
                f"the fed buffers have the height, width and channels {block}, "
                f"but fn.external_source was made for {self.block}"
            )

    def _waiting(self) -> tuple[int, bool]:
        """Returns how many samples of this epoch are in the queue, and whether its end is."""
        ends = None in self._queue
        return self._queue.index(None) if ends else len(self._queue), ends

    def _next_samples(self, engine: Engine) -> list[_Sample]:
        with self._changed:
            while (state := self._waiting())[0] < self._batch_size and not state[1]:
                engine.workers.require_running()
                if self._pulls is not None:
                    self._pull()
                elif _is_only_thread():
                    raise RuntimeError(
                        f"a batch needs {self._batch_size} samples, and {state[0]} have been fed; "
                        "feed more, or pass eos=True with the last"
                    )
                else:
                    self._changed.wait(_LOOK_SECONDS)
            samples = [self._queue.popleft() for _ in range(min(state[0], self._batch_size))]
        return [sample for sample in samples if sample is not None]

    def take(self, engine: Engine) -> Result | None:
        # A batch that has no good sample is left out.
        while samples := [] if self._ended else self._next_samples(engine):
            if result := self._run(samples, engine):
                return result
        self._ended = True
        return None

    def _run(self, samples: list[_Sample], engine: Engine) -> Result | None:
        real, size, first = len(samples), self._batch_size, self.taken * self._batch_size
        self.taken += 1
        source, positions = _Fed(samples, first), np.arange(first, first + size)

        def attempt(rows: BatchRows) -> Result:
            fields = source.read(rows.indices, engine.workers)
            images = open_images(fields["image"], len(rows.indices), self.block[2], engine.workers)
            paths = [source.locate(index).path or "" for index in rows.indices.tolist()]
            inputs = Inputs(images, lambda: [PurePath(at).name for at in paths], fields["label"])
            return engine.run(inputs, self._epoch, rows)

        rows = BatchRows(positions, positions.clip(max=first + real - 1), size - real)
        result, skipped = make_batch(attempt, source, rows, self._on_error, None)
        if skipped:
            self._skipped += len(skipped)
            self._on_error.record(skipped, self._skipped, self._count or first + real)
        return result

    def state(self, engine: Engine) -> NoReturn:
        raise TypeError("the script decides the order of an external source, so it has no state")

    def restore(self, state: Mapping[str, Any], engine: Engine) -> None:
        self.state(engine)

    def next_epoch(self) -> None:
        if not self.taken and not self._ended:
            return
        with self._changed:
            while self._queue and self._queue.popleft() is not None:
                pass
            self.eos = None in self._queue
        self._epoch, self.taken, self._ended = self._epoch + 1, 0, False
        self._skipped = 0
        self._restart()

    # A script's iterator may depend on what it has been given, so nothing is made ahead.
    def work_ahead(self, engine: Engine) -> None: ...
    def discard_work(self) -> None: ...
    def peek(self, engine: Engine) -> None: ...


def _as_roi(region: Any) -> ROIxywh:
    if hasattr(region, "h"):
        return ROIxywh(w=region.w, h=region.h)
    if np.shape(region) != (4,):
        raise TypeError(f"a region must be a ROIxywh or (x, y, w, h), not {region!r}")
    return ROIxywh(*region)


def _is_only_thread() -> bool:
    """Returns whether the script has no other thread, which could feed a waiting pipeline."""
    others = (
        thread for thread in threading.enumerate() if thread is not threading.current_thread()
    )
    return all(thread.name.startswith("feedline-") for thread in others)
