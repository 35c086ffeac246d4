"""Finds the indexes of a batch of videos, and builds those that are not known yet."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from feedline._codecs.ffmpeg import pyav
from feedline._codecs.options import result_or_cause
from feedline._codecs.video import index_store
from feedline._codecs.video.index import VideoIndex
from feedline._codecs.video.index_store import Key
from feedline._codecs.video.indexing import build_index
from feedline._codecs.video.stored import Span, StoredVideo, read_spans
from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.workers import Workers

# A remote video up to this size is downloaded once for both its index and its frames.
_LARGEST_KEPT = 16 << 20


@dataclass(frozen=True, slots=True)
class IndexedVideo:
    """A video of which any frame can be decoded."""

    stored: StoredVideo
    index: VideoIndex
    key: Key


def open_videos(
    videos: Sequence[StoredVideo], stream: int | None, workers: Workers
) -> list[IndexedVideo | str]:
    """Each video with its index, or why it has none. Equal videos give the same object."""
    pyav()
    cache, store = workers.shared.cache, index_store.STORE
    found: dict[StoredVideo, IndexedVideo | str] = {}
    new: dict[StoredVideo, tuple[StoredVideo, Key]] = {}
    with workers.shared.timing("reading"):
        for given, video in _stamped(list(dict.fromkeys(videos))).items():
            if isinstance(video, str):
                found[given] = video
            elif (index := store.find(key := Key.of(video, stream), cache)) is not None:
                found[given] = IndexedVideo(video, index, key)
            else:
                new[given] = video, key

    def build(video: StoredVideo, key: Key) -> IndexedVideo:
        with workers.shared.timing("decoding"):
            make = functools.partial(build_index, video, stream, workers)
            return IndexedVideo(video, store.build(key, cache, make), key)

    held = _downloaded([video for video, _ in new.values()], workers)
    tasks = {
        given: workers.samples.submit(result_or_cause, build, video, key)
        for (given, (_, key)), video in zip(new.items(), held, strict=True)
    }
    found |= {given: task.result() for given, task in tasks.items()}
    return [found[video] for video in videos]


def _stamped(videos: list[StoredVideo]) -> dict[StoredVideo, StoredVideo | str]:
    """With the versions that their files have now, unless a source has named one."""
    names = list({v.location: None for v in videos if v.stamp is None and v.data is None})
    statuses = dict(zip(names, _statuses(names), strict=True))

    def stamped(video: StoredVideo) -> StoredVideo | str:
        if video.stamp is not None or video.data is not None:
            return video if video.stamp is None else video.stamped(video.stamp)
        if isinstance(status := statuses[video.location], str):
            return status
        return "it is a folder, not a video" if status.is_folder else video.stamped(status.stamp)

    return {video: stamped(video) for video in videos}


def _statuses(locations: list[str]) -> Sequence[files.Status | str]:
    try:
        return files.statuses(locations)
    except DataError as error:
        if len(locations) == 1:
            return [error.cause]
    return [_statuses([location])[0] for location in locations]


def _downloaded(videos: list[StoredVideo], workers: Workers) -> list[StoredVideo]:
    small = [v for v in videos if files.is_remote(v.location) and v.length <= _LARGEST_KEPT]
    data = dict(zip(small, read_spans([Span(v, 0, v.length) for v in small], workers), strict=True))
    return [replace(v, data=held) if type(held := data.get(v)) is bytes else v for v in videos]
