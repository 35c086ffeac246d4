"""A source whose samples are the frames of some videos."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from feedline import _checks
from feedline._codecs.video.opening import open_videos
from feedline._codecs.video.stored import StoredVideo
from feedline._errors import DataError, Location
from feedline._fields.schema import Schema
from feedline._fields.values import Value
from feedline._fields.video import Excerpt, Video, VideoFrame
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.workers import Workers
from feedline._sources.base import Source, read_only
from feedline._sources.indexing import all_cores
from feedline._sources.patterns import find_shards
from feedline._sources.videos.files import digest_of, is_video_name
from feedline._types import Ints, PathLike

_FILES_AT_ONCE = 32
_FURTHEST = 1 << 30


class VideoFrames(Source):
    """A sample for each frame of some videos, in their order. It needs the extra `video`.

    It unpacks as `image, file, frame`, where `file` is a place in `files` and `frame` counts within
    it. With `offsets` the first field is `video`, a clip. All files are indexed as it is made.

    Args:
        paths: a file, a folder, a pattern or a list.
        offsets: makes a sample the frames at these distances from its own, such as `[-2, -1, 0]`.
        step: keeps every so many frames of each file as samples.
        ends: where offsets reach outside the video, "repeat" takes its first or last frame, and
            "drop" leaves the sample out.
        stream: as in `fl.Video`.
        cache_dir: where the indexes are kept. Give the loader the same.

    Attributes:
        files: the videos' absolute paths.
        lengths: each one's number of frames.
    """

    def __init__(
        self,
        paths: PathLike | Iterable[PathLike],
        offsets: Sequence[int] | None = None,
        *,
        step: int = 1,
        ends: Literal["repeat", "drop"] = "repeat",
        stream: int | None = None,
        cache_dir: CacheDir = None,
    ) -> None:
        self._step = _checks.integer("step", step, 1)
        drops = _checks.choice("ends", ends, ("repeat", "drop")) == "drop"
        self._offsets = _checked_offsets(offsets)
        self._name, kind = ("image", VideoFrame) if offsets is None else ("video", Video)
        self.schema = Schema({self._name: kind(stream=stream), "file": Value(), "frame": Value()})
        found = find_shards(paths, is_video_name, "video", lambda at: files.names_in(at, None))
        self.files = [location for location, _ in found]
        self._videos = [StoredVideo(location).stamped(status.stamp) for location, status in found]
        self.lengths: Ints = read_only(np.fromiter(self._lengths(stream, cache_dir), np.int64))
        self._first = max(-int(self._offsets.min()), 0) * drops
        room = self.lengths - self._first - max(int(self._offsets.max()), 0) * drops
        counts = np.maximum(-(-room // self._step), 0)
        self._starts, self._count = counts.cumsum() - counts, int(counts.sum())
        if not self._count:
            raise DataError("no video is long enough for these offsets", self.files[0])

    def _lengths(self, stream: int | None, cache_dir: CacheDir) -> Iterator[int]:
        with all_cores() as workers:
            workers.shared.cache = cache_folder(cache_dir)
            for at in range(0, len(self._videos), _FILES_AT_ONCE):
                some = self._videos[at : at + _FILES_AT_ONCE]
                for stored, video in zip(some, open_videos(some, stream, workers), strict=True):
                    if isinstance(video, str):
                        raise DataError(video, stored.location)
                    yield len(video.index)

    def __len__(self) -> int:
        return self._count

    def _found(self, indices: Any) -> tuple[Any, Any]:
        """The samples' files, and their frames there."""
        owners = self._starts.searchsorted(indices, "right") - 1
        return owners, (indices - self._starts[owners]) * self._step + self._first

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        owners, frames = self._found(indices)
        chosen = (frames[:, None] + self._offsets).clip(0, self.lengths[owners, None] - 1)
        videos = map(self._videos.__getitem__, owners.tolist())
        return {self._name: list(map(Excerpt, videos, chosen)), "file": owners, "frame": frames}

    def locate(self, index: int) -> Location:
        owner, frame = self._found(index)
        return Location(self.files[owner], record=int(frame))

    @functools.cached_property
    def keys(self) -> list[tuple[str, int]]:
        """Each sample's file and frame."""
        owners, frames = self._found(np.arange(len(self)))
        return list(zip(map(self.files.__getitem__, owners), frames.tolist(), strict=True))

    def _identity(self) -> Iterator[Any]:
        yield from (PurePath(files.without_query(file)).name for file in self.files)
        yield from (self.lengths, self._first, self._step)

    def _digest(self, index: int) -> str:
        owner, frame = self._found(index)
        return digest_of(self.files[owner], int(frame))

    def __repr__(self) -> str:
        return f"<VideoFrames: {len(self):,} frames of {len(self.files):,} videos>"


def _checked_offsets(offsets: Sequence[int] | None) -> Ints:
    if offsets is not None and (np.ndim(offsets) != 1 or not len(offsets)):
        raise TypeError(f"offsets must be a list of whole numbers, not {offsets!r}")
    given = [0] if offsets is None else offsets
    return np.array([_checks.integer("an offset", at, -_FURTHEST, _FURTHEST) for at in given])
