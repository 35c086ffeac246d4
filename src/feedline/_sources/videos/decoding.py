"""Some frames of one video, on the calling thread."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from feedline._codecs.video.index import VideoIndex
from feedline._codecs.video.opening import open_videos
from feedline._codecs.video.stored import StoredVideo
from feedline._engine.batches import BatchContext, BatchRows
from feedline._engine.executor import Executor
from feedline._engine.output import OutputFormat
from feedline._errors import BadSamples, DataError
from feedline._fields.schema import Schema
from feedline._fields.video import Excerpt, Video
from feedline._runtime import files
from feedline._runtime.cache import CacheDir, cache_folder
from feedline._runtime.shared import Shared
from feedline._runtime.workers import Workers
from feedline._types import Bytes, Ints, PathLike


def decode_video(
    video: PathLike | bytes | bytearray | memoryview,
    frames: Sequence[int] | None = None,
    *,
    seconds: Sequence[float] | None = None,
    mode: Literal["RGB", "L"] = "RGB",
    stream: int | None = None,
    cache_dir: CacheDir = None,
) -> Bytes:
    """Decodes frames of a file, or of its bytes, into uint8 of (frames, height, width, channels).

    Frame i is the i-th frame of a sequential decode, turned upright. It needs the extra `video`.

    Args:
        frames: their numbers, in any order. Negative ones count from the end. By default all.
        seconds: in place of `frames`, the times at which they are on show. The first frame is at 0.
        mode, stream: as in `fl.Video`.
        cache_dir: where the file's index is kept, as in `fl.Loader`.
    """
    if frames is not None and seconds is not None:
        raise ValueError("pass frames or seconds, not both")
    kind = Video(mode=mode, stream=stream)
    stored = StoredVideo.of(kind._value(video))
    if stored.location:
        stored = stored.stamped(_stamp_of(stored.location))
    workers = Workers(shared=Shared(cache_folder(cache_dir)))
    try:
        (opened,) = open_videos([stored], stream, workers)
        if isinstance(opened, str):
            raise BadSamples({0: opened})
        chosen = _chosen(opened.index, frames, seconds)
        if chosen is not None and not len(chosen):
            return np.empty((0, *opened.index.size(upright=True), len(mode)), np.uint8)
        executor = Executor(Schema({"video": kind}), output=OutputFormat(channels_last=True))
        context = BatchContext(BatchRows(*np.zeros((2, 1), np.int64)), 0, 0, workers)
        clip: Bytes = executor.run({"video": [Excerpt(opened.stored, chosen)]}, context)["video"][0]
    except BadSamples as bad:
        raise DataError(str(bad.causes[0]), stored.location or None) from None
    return clip


def _stamp_of(location: str) -> Any:
    if (status := files.status(location)).is_folder:
        raise DataError("it is a folder, not a video", location)
    return status.stamp


def _chosen(index: VideoIndex, frames: Any, seconds: Any) -> Ints | None:
    """Raises BadSamples for a frame that the video does not have."""
    if seconds is not None:
        times = _listed("seconds", seconds, "iuf").astype(float)
        if len(wrong := times[~((times >= 0) & (times < index.duration))]):
            raise BadSamples({0: f"it has no frame at {wrong[0]} s: it lasts {index.duration:g} s"})
        return np.minimum(index.frames_at(times), len(index) - 1)
    if frames is None:
        return None
    numbers = _listed("frames", frames, "iu")
    if len(wrong := numbers[(numbers < -len(index)) | (numbers >= len(index))]):
        cause = f"it has no frame {wrong[0]}: its frames count from 0 to {len(index) - 1}"
        raise BadSamples({0: cause})
    chosen: Ints = numbers.astype(np.int64) % len(index)
    return chosen


def _listed(name: str, given: Any, kinds: str) -> Any:
    if (array := np.asarray(given)).ndim != 1 or (len(array) and array.dtype.kind not in kinds):
        numbers = "numbers" if "f" in kinds else "whole numbers"
        raise TypeError(f"{name} must be a list of {numbers}, not {given!r}")
    return array
