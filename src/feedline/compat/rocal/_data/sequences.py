"""Sequences of frames, from videos or from folders of images."""

import collections
import functools
import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from feedline import DataError, Image, Label, Location, Schema, Source, Video
from feedline._interface.engine import Images, OnError, Pictures, Workers
from feedline._interface.formats import (
    IMAGE_EXTENSIONS,
    VIDEO_EXTENSIONS,
    Excerpt,
    StoredVideo,
    all_cores,
    open_videos,
)
from feedline._interface.support import Floats, Ints, PathLike, cache_folder, files, warn
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._data.listing import Line, files_by_class, files_by_folder, read_list
from feedline.compat.rocal._data.supply import open_images

_VIDEOS_AT_ONCE = 64
# Matroska rounds the times of frames to milliseconds.
_TIME_ROUNDING = 0.0006


class Spacing(NamedTuple):
    """A sequence has `length` frames, `stride` apart. The next starts `step` frames later."""

    length: int
    step: int
    stride: int


class _Clip(NamedTuple):
    """The frames of a video or a folder from which sequences are taken."""

    path: str
    label: int
    frames: range


class _Form(NamedTuple):
    """What all videos of a reader share: the (height, width), and the average frame rate."""

    size: tuple[int, int]
    rate: float

    def __str__(self) -> str:
        return f"{self.size[1]} x {self.size[0]} at {self.rate:.4g} fps"


class _Sequences(Source):
    """Every whole sequence of some clips, by clip and then by start."""

    def __init__(self, clips: Sequence[_Clip], spacing: Spacing, root: str) -> None:
        self._clips, self._step = clips, spacing.step
        self._offsets = np.arange(spacing.length) * spacing.stride
        span = int(self._offsets[-1])
        counts = [len(range(c.frames.start, c.frames.stop - span, spacing.step)) for c in clips]
        self._bounds = np.cumsum([0, *counts])
        if not len(self):
            raise DataError(
                f"it has no clip with the {span + 1} frames that a sequence spans", root
            )

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def find(self, index: int) -> tuple[int, Ints]:
        """Returns the number of a sequence's clip, and those of its frames."""
        number = int(self._bounds.searchsorted(index, side="right")) - 1
        start = self._clips[number].frames.start + (index - self._bounds[number]) * self._step
        return number, start + self._offsets

    def locate(self, index: int) -> Location:
        return Location(self._clips[self.find(index)[0]].path)

    def _name_of(self, index: int) -> str:
        number, frames = self.find(index)
        return f"{number}#{posixpath.basename(self._clips[number].path)}_{frames[0]}"


class _VideoSequences(_Sequences):
    schema = Schema({"video": Video(), "label": Label()})

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        found = [(self._clips[number], frames) for number, frames in map(self.find, indices)]
        return {
            "video": [Excerpt(StoredVideo.of(clip.path), frames) for clip, frames in found],
            "label": np.array([clip.label for clip, _ in found], np.int64),
        }


class _FrameSequences(_Sequences):
    schema = Schema({"image": Image()})

    def __init__(self, folders: Mapping[str, list[str]], spacing: Spacing, root: str) -> None:
        clips = [_Clip(folder, 0, range(len(paths))) for folder, paths in folders.items()]
        super().__init__(clips, spacing, root)
        self._paths = list(folders.values())

    def paths_of(self, index: int) -> list[Any]:
        number, frames = self.find(index)
        return [self._paths[number][frame] for frame in frames.tolist()]

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"image": Pictures.of(list(map(self.paths_of, indices)))}


class _SequenceDataset(Dataset):
    def _names(self, indices: Ints) -> list[str]:
        return list(map(self.source._name_of, indices.tolist()))


class Videos(_SequenceDataset):
    """Labelled sequences from a video, a folder of videos, or a list file.

    Attributes:
        size: the (height, width) that all videos have.
    """

    def __init__(
        self,
        path: PathLike,
        is_list: bool,
        spacing: Spacing,
        in_frames: bool,
        channels: int,
        on_error: OnError,
    ) -> None:
        """Indexes the videos.

        Args:
            is_list: whether `path` is a list even if its name does not end in .txt.
            in_frames: whether a list's ranges are frame numbers, and not seconds.
        """
        root = files.locate("file_root", path)
        lines, forms = _video_lines(root, is_list), {}
        ranges: dict[tuple[str, int], range] = {}
        by_path = collections.defaultdict(list)
        for line in lines:
            by_path[line.path].append(line)
        for video, size, times in _probed(list(by_path), on_error):
            forms[video] = _Form(size, (len(times) - 1) / (times[-1] or 1))
            ticks = np.arange(len(times), dtype=np.float64) if in_frames else times
            ranges |= {
                (video, line.number): _frames_of(line, ticks, root) for line in by_path[video]
            }
        self.size = _common_size(forms)
        clips = [
            _Clip(line.path, line.label, ranges.get((line.path, line.number), range(0)))
            for line in lines
        ]
        super().__init__(_VideoSequences(clips, spacing, root), channels)

    def _open(self, fields: Mapping[str, Any], count: int, workers: Workers) -> Images:
        return open_images(fields["video"], count, self.channels, workers, Video)


class FrameFolders(_SequenceDataset):
    """Sequences without labels. Each folder is a clip, whose frames are its images by name."""

    def __init__(self, path: PathLike, spacing: Spacing, channels: int) -> None:
        root = files.locate("file_root", path)
        paths = itertools.chain(*files_by_folder(root, IMAGE_EXTENSIONS).values())
        folders = {at: list(own) for at, own in itertools.groupby(paths, posixpath.dirname)}
        for folder, frames in folders.items():
            if len(frames) < spacing.length:
                raise DataError(f"it has {len(frames)} frames, fewer than sequence_length", folder)
        if folder := next((at for at, own in folders.items() if _is_misordered(own)), ""):
            warn(f"{folder}: frames are sorted as text, so 10 comes before 2; pad their numbers")
        self._sequences = _FrameSequences(folders, spacing, root)
        super().__init__(self._sequences, channels)

    @functools.cached_property
    def sizes(self) -> Ints:
        """The (height, width) of each sequence's first frame."""

        def measure(indices: Ints, workers: Workers) -> Ints:
            firsts = Pictures.of([self._sequences.paths_of(index)[0] for index in indices])
            images = self._open({"image": firsts}, len(indices), workers)
            return np.stack([images.heights, images.widths], axis=1)

        return self._scan(measure, 2)


def _video_lines(root: str, is_list: bool) -> list[Line]:
    """Returns the videos that `file_root` stands for, as the lines of a list."""
    if not files.status(root).is_folder:
        is_list |= root.lower().endswith(".txt")
        return read_list(root, files.parent(root)) if is_list else [Line(root, 0, [], 0)]
    classes = files_by_class(root, VIDEO_EXTENSIONS)
    if "" in classes:
        return [Line(path, label, [], 0) for label, path in enumerate(classes[""])]
    are_numbers = all(name.isdecimal() for name, paths in classes.items() if paths)
    return [
        Line(path, int(name) if are_numbers else label, [], 0)
        for label, (name, paths) in enumerate(classes.items())
        for path in paths
    ]


def _probed(paths: list[str], on_error: OnError) -> Iterator[tuple[str, tuple[int, int], Floats]]:
    """Yields each good video's path, its size, and the times of its frames and of its end."""
    errors = []
    with all_cores() as workers:
        workers.shared.cache = cache_folder(None)
        for start in range(0, len(paths), _VIDEOS_AT_ONCE):
            some = paths[start : start + _VIDEOS_AT_ONCE]
            videos = open_videos(list(map(StoredVideo.of, some)), None, workers)
            for path, video in zip(some, videos, strict=True):
                if isinstance(video, str):
                    errors.append(DataError(video, path))
                else:
                    yield path, video.index.size(False), video.index.times
            if errors and (not on_error.skips or len(errors) == len(paths)):
                raise errors[0]
    if errors:
        on_error.record(errors, len(errors), len(paths))


def _common_size(forms: Mapping[str, _Form]) -> tuple[int, int]:
    """Refuses videos that differ in size or in their whole frames a second, as rocAL does."""
    (first_path, first), *others = forms.items()
    for path, own in others:
        rates_differ = int(own.rate) != int(first.rate) and abs(own.rate - first.rate) > 0.5
        if own.size != first.size or rates_differ:
            raise DataError(
                f"it is {own}, but {first_path} is {first}; rocAL's readers need one size and one "
                "rate, and fl.VideoFolder does not",
                path,
            )
    return first.size


def _frames_of(line: Line, ticks: Floats, file: str) -> range:
    """Returns the frames that lie wholly in a line's range. An end of 0 is the video's.

    Args:
        ticks: the start of each frame and the end of the last, in the unit of the range.
    """
    if len(line.rest) > 2 or not all(re.fullmatch(r"\d+\.?\d*|\.\d+", x) for x in line.rest):
        raise DataError("a line must be: path label [start [end]]", file, line=line.number)
    start, end = [*map(float, line.rest), 0, 0][:2]
    count = len(ticks) - 1
    ticks = np.append(ticks, ticks[-1] * (count + 1) / count)
    stop = int(ticks.searchsorted(end + _TIME_ROUNDING)) - 1 if end else count
    frames = range(int(ticks.searchsorted(start - _TIME_ROUNDING)), stop)
    if not frames or stop > count:
        warn(f"{file}: line {line.number} is left out, as its range is empty or passes the end")
        return range(0)
    return frames


def _is_misordered(paths: list[str]) -> bool:
    """Returns whether names that are sorted as text have their numbers out of order."""
    parts = [re.split(r"(\d+)", posixpath.basename(path)) for path in paths]
    keys = [[int(part) if at % 2 else part for at, part in enumerate(own)] for own in parts]
    return keys != sorted(keys)
