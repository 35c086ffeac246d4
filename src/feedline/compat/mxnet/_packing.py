"""Packs the images of a list into a .rec and its .idx."""

import collections
import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from feedline import DataError
from feedline._interface.formats import image_record, write_indexed
from feedline._interface.support import files, flush, partial
from feedline.compat.mxnet import _pictures
from feedline.compat.mxnet._lists import Entry, read_entries
from feedline.compat.mxnet._resizing import Method, resize_shorter_side
from feedline.transforms import BatchRNG, Plan, Transform

_AHEAD_PER_THREAD = 4


@dataclass(frozen=True)
class _Reshape(Transform):
    center_crop: bool
    shorter_side: int

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if self.center_crop:
            side = np.minimum(plan.heights, plan.widths)
            plan.crop((plan.heights - side) // 2, (plan.widths - side) // 2, side, side)
        resize_shorter_side(plan, rng, self.shorter_side, Method.LINEAR)


@dataclass(frozen=True)
class Packer:
    """Encodes images and writes their records. Its fields are im2rec's options."""

    root: Path
    pass_through: bool
    color: int
    center_crop: bool
    resize: int
    encoding: str
    quality: int
    pack_label: bool
    num_thread: int

    def pack_list(self, list_file: Path) -> tuple[int, list[DataError]]:
        """Packs one list, and returns the number of records and the errors of images left out.

        If there is no record, nothing is written.
        """
        entries = list(read_entries(list_file))
        rec, idx = list_file.with_suffix(".rec"), list_file.with_suffix(".idx")
        errors = []

        def good_records() -> Iterator[tuple[int, bytes]]:
            for entry, record in zip(entries, self._records(entries), strict=True):
                try:
                    yield entry.id, record.result()
                except DataError as error:
                    errors.append(DataError(error.cause, self.root / entry.path))

        with partial(rec) as new_rec, partial(idx) as new_idx:
            write_indexed(new_rec, new_idx, good_records())
            if count := len(entries) - len(errors):
                _publish_pair(new_rec, rec, new_idx, idx)
        return count, errors

    def _records(self, entries: list[Entry]) -> Iterator[Future[bytes]]:
        ahead: collections.deque[Future[bytes]] = collections.deque()
        with ThreadPoolExecutor(self.num_thread) as threads:
            for entry in entries:
                ahead.append(threads.submit(self._record, entry))
                if len(ahead) > _AHEAD_PER_THREAD * self.num_thread:
                    yield ahead.popleft()
            yield from ahead

    def _record(self, entry: Entry) -> bytes:
        with files.reading(str(self.root / entry.path)) as file:
            data = file.read()
        if not data:
            raise DataError("it is empty (0 bytes)")
        if not self.pass_through:
            pixels = _pictures.decode(data, self.color, _Reshape(self.center_crop, self.resize))
            data = _pictures.encode(pixels, self.encoding, self.quality)
        label = entry.labels if self.pack_label and len(entry.labels) > 1 else entry.labels[0]
        return image_record(label, entry.id, data)


def _publish_pair(new_rec: Path, rec: Path, new_idx: Path, idx: Path) -> None:
    """Replaces a .rec and its .idx. The index is absent meanwhile, so that they never disagree."""
    flush(new_rec)
    flush(new_idx)
    with partial(idx) as old_idx:
        try:
            with contextlib.suppress(FileNotFoundError):
                idx.replace(old_idx)
            new_rec.replace(rec)
        finally:
            fitting = old_idx if new_rec.exists() else new_idx
            if fitting.exists():
                fitting.replace(idx)
