"""Takes the results of a layer's first ops from a store, and makes those that it lacks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from feedline._backends.base import Renderable, Request, SelfRendering
from feedline._backends.cpu import CpuBackend
from feedline._codecs.array_image import ArrayImage
from feedline._codecs.images import EncodedImages, RawImages
from feedline._codecs.planes import Planes
from feedline._errors import BadSamples
from feedline._plan.layer import FinishedPlan
from feedline._plan.ops import COLUMNS, Op, arguments_of, runs
from feedline._plan.output import STORAGE, DataType, Format
from feedline._runtime.buffers import BufferPool
from feedline._runtime.picture_store import PictureStore
from feedline._runtime.workers import Workers
from feedline._types import Ints

_HOST = CpuBackend()
_TASKS_PER_BATCH = 8
# How many of an op's numbers mean something.
_WIDTHS = {
    op: max(getattr(at, "stop", None) or at + 1 for at in columns.values())  # type: ignore[operator]
    for op, columns in COLUMNS.items()
}


@dataclass(frozen=True)
class CachedPictures:
    """Stands for the results of `plan` on the `original` pictures, as `dtype`.

    An entry's key covers the file's bytes, the ops, and all else that decides its pixels, so a
    changed file or recipe finds no entry.

    Attributes:
        settings: how the files are decoded.
    """

    original: Renderable
    plan: FinishedPlan
    dtype: DataType
    settings: bytes
    store: PictureStore
    buffers: BufferPool

    @property
    def heights(self) -> Ints:
        return self.plan.heights

    @property
    def widths(self) -> Ints:
        return self.plan.widths

    @property
    def channels(self) -> int:
        return self.plan.channels

    def resolved(self, requests: Sequence[Request], workers: Workers) -> RawImages | Planes:
        """Reads or makes the pictures, with at least the rows of pixels that the requests read."""
        dtype, plan = STORAGE[self.dtype], self.plan
        sizes = plan.heights * plan.widths * plan.channels
        memory = self.buffers.take(int(sizes.sum()) * dtype.itemsize).view(dtype)
        whole = RawImages(memory, sizes.cumsum() - sizes, plan.heights, plan.widths, plan.channels)
        pictures, keys = whole.arrays(), [b""] * len(sizes)
        windows = np.array([_rows_read(each.plan, plan.heights) for each in requests])
        tops, bottoms = windows[:, 0].min(axis=0).tolist(), windows[:, 1].max(axis=0).tolist()
        recipes = program_keys(plan, self.settings + dtype.str.encode())

        def is_missing(row: int) -> bool:
            keys[row] = xxhash.xxh3_128_digest(_digest(self.original, row) + recipes[row])
            return not self._read(keys[row], pictures, row, tops[row], bottoms[row])

        with workers.shared.timing("reading"):
            missing = np.flatnonzero(_for_each(is_missing, len(keys), workers))
        if len(missing):
            for row, picture in zip(missing.tolist(), self._made(missing, workers), strict=True):
                pictures[row][...] = picture
            _for_each(
                lambda at: self._write(keys[missing[at]], pictures[missing[at]]),
                len(missing),
                workers,
            )
        return Planes.of(pictures) if isinstance(self.original, Planes) else whole

    def _read(self, key: bytes, pictures: list[NDArray[Any]], row: int, top: int, end: int) -> bool:
        if self.dtype == DataType.INT64:
            narrow = np.empty(pictures[row].shape, np.uint8)
            if self.store.read(key[::-1], narrow, top, end):
                pictures[row] = narrow
                return True
        return self.store.read(key, pictures[row], top, end)

    def _write(self, key: bytes, picture: NDArray[Any]) -> None:
        # Most masks fit a byte. Those are kept so, under a key of their own.
        if self.dtype == DataType.INT64 and picture.min() >= 0 and picture.max() <= 255:
            key, picture = key[::-1], picture.astype(np.uint8)
        self.store.write(key, picture)

    def _made(self, rows: Ints, workers: Workers) -> list[NDArray[Any]]:
        request = Request(self.plan.repeated(rows), Format(self.dtype, True), self.buffers)
        try:
            (buffer,) = _HOST.render(_taken(self.original, rows, workers), [request], workers)
        except BadSamples as bad:
            raise BadSamples({int(rows[at]): cause for at, cause in bad.causes.items()}) from None
        return [buffer.image(at) for at in range(len(rows))]


def _rows_read(plan: FinishedPlan, heights: Ints) -> tuple[Ints, Ints]:
    """For each picture, the first row that its program reads, and the one after the last."""
    firsts = plan.programs[:, 0]
    resamples = firsts[:, 0] == Op.RESAMPLE
    numbers = np.where(resamples[:, None], firsts, 0)
    names = "y_origin y_source y_size y_start y_count"
    origin, source, size, start, count = np.array(arguments_of(Op.RESAMPLE, numbers, names), int)
    # A filter reaches anywhere within its window, and a crop only to what it keeps.
    is_crop = (source == size) & np.equal(*arguments_of(Op.RESAMPLE, numbers, "x_source x_size"))
    tops = origin + start * is_crop
    return tops, np.where(resamples, tops + np.where(is_crop, count, source), heights)


def program_keys(plan: FinishedPlan, settings: bytes) -> list[bytes]:
    """Returns each picture's ops as bytes, without the numbers that mean nothing."""
    common = xxhash.xxh3_128_digest(settings + plan.constants.tobytes())
    used = runs(plan.programs)
    widths = np.zeros(used.shape, int)
    widths[used] = [_WIDTHS[op] for op in plan.programs[used][:, 0].tolist()]
    meant = np.arange(plan.programs.shape[2]) < widths[..., None]
    return [
        common + own[chosen].tobytes() for own, chosen in zip(plan.programs, meant, strict=True)
    ]


def _digest(pictures: Renderable, row: int) -> bytes:
    stored: Any
    if isinstance(pictures, SelfRendering):
        return pictures.identity(row)
    if isinstance(pictures, EncodedImages):
        other = pictures.others.get(row)
        stored = other.pixels() if isinstance(other, ArrayImage) else pictures.fetched.blobs[row]
    elif isinstance(pictures, Planes):
        stored = pictures.file_bytes(row) or pictures.items[row]
    else:
        stored = replace(
            pictures, **{n: vars(pictures)[n][row : row + 1] for n in _SIDES}
        ).arrays()[0]
    if isinstance(stored, bytes):
        return xxhash.xxh3_128_digest(stored)
    array = np.ascontiguousarray(stored)
    return (
        xxhash.xxh3_128_digest(array.view(np.uint8).data)
        + repr((array.shape, array.dtype)).encode()
    )


_SIDES = ("offsets", "heights", "widths")


def _taken(pictures: Renderable, rows: Ints, workers: Workers) -> Renderable:
    if len(rows) == len(pictures.heights):
        return pictures
    if isinstance(pictures, RawImages):
        return replace(pictures, **{name: vars(pictures)[name][rows] for name in _SIDES})
    if isinstance(pictures, EncodedImages):
        return pictures.take(rows, workers)
    return pictures.take(rows)


def _for_each(work: Callable[[int], Any], count: int, workers: Workers) -> list[Any]:
    parts = np.array_split(np.arange(count), min(_TASKS_PER_BATCH, count))
    tasks = [workers.samples.submit(lambda rows: [*map(work, rows)], p.tolist()) for p in parts]
    return [result for task in tasks for result in task.result()]
