"""Transforms that choose which frames of a video, or of a list of pictures, make a clip."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from feedline import _checks
from feedline._arrays import counting
from feedline._backends.video_clips import Clips
from feedline._codecs.images import EncodedImages, RawImages
from feedline._codecs.planes import Planes
from feedline._errors import BadSamples
from feedline._plan.layer import Layer
from feedline._plan.plan import MissingField, Plan
from feedline._plan.rng import BatchRNG
from feedline._runtime.workers import Workers
from feedline._types import Floats, Ints
from feedline.transforms._base import Transform

if TYPE_CHECKING:
    from feedline._codecs.video.index import VideoIndex

_MOST_FRAMES = 1 << 20


class _Footage(NamedTuple):
    """What a sample has to choose from. `video` is its index, if it is a whole video."""

    length: int
    video: "VideoIndex | None"


class _NoClip(Exception):
    """Carries the cause, in words for the user."""


class FrameChoice(Transform):
    """Keeps some frames of each clip. All clips of a sample, such as its masks, keep the same."""

    acts_on = "fields"

    @abstractmethod
    def _random_numbers(self, rng: BatchRNG) -> Floats:
        """What `_choose` needs for each row, from 0 to 1."""

    @abstractmethod
    def _choose(self, footage: _Footage, random: Any) -> Ints:
        """Places among a sample's frames. Raises _NoClip."""

    def _needs_flush(self, layer: Layer) -> bool:
        return bool(layer.blends)

    def edit(self, plan: Plan, rng: BatchRNG) -> None:
        if plan._is_check and plan._layers:  # only data shows whether pictures come in lists
            return
        if not (layers := [layer for layer in plan._layers if layer.frames is not None]):
            raise MissingField(
                f"{type(self).__name__} needs a field that is a video or a list of pictures; in "
                'shards declare one, as in fields={"video": fl.Video("mp4")}'
            )
        chosen, causes, starts = {}, {}, dict[int, float]()
        for row, random in zip(plan.rows.tolist(), self._random_numbers(rng), strict=True):
            try:
                chosen[row] = self._choose(footage := _footage(layers, row), random)
            except _NoClip as error:
                causes[row] = str(error)
            else:
                if (video := footage.video) is not None:
                    starts[row] = video.stream.delay + video.times[chosen[row][0]]
        if causes:
            raise BadSamples(causes)
        for layer in layers:
            self._keep(layer, chosen)
        if starts and isinstance(self, Clip):  # for T.AudioCrop, which keeps the sound in step
            seconds = plan._notes.get("clip seconds", np.zeros(plan._count)).copy()
            seconds[list(starts)] = list(starts.values())
            plan._notes["clip seconds"] = seconds

    def _keep(self, layer: Layer, chosen: dict[int, Ints]) -> None:
        pictures, counts = layer.pictures, _counts(layer)
        if isinstance(pictures, Clips):
            frames = list(pictures.frames)
            for row, own in chosen.items():
                frames[row] = own if isinstance(all_ := frames[row], range) else all_[own]
            layer.pictures = replace(pictures, frames=frames)
        else:
            starts = (counts.cumsum() - counts).tolist()
            kept = [at + chosen.get(row, np.arange(counts[row])) for row, at in enumerate(starts)]
            layer.pictures = self._taken(pictures, np.concatenate(kept))
        layer.frames = counts.copy()
        layer.frames[list(chosen)] = list(map(len, chosen.values()))

    def _taken(self, pictures: Any, rows: Ints) -> Any:
        if isinstance(pictures, RawImages):
            sides = ("offsets", "heights", "widths")
            return replace(pictures, **{name: getattr(pictures, name)[rows] for name in sides})
        if isinstance(pictures, EncodedImages):
            return pictures.take(rows, Workers())
        if isinstance(pictures, Planes):
            return pictures.take(rows)
        raise ValueError(f"{type(self).__name__} must come before Cache")


def _counts(layer: Layer) -> Ints:
    assert layer.frames is not None
    return layer.frames


def _footage(layers: Sequence[Layer], row: int) -> _Footage:
    counts = {layer.name: int(_counts(layer)[row]) for layer in layers}
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise _NoClip(
            f"its clips differ in their number of frames ({found}), so they cannot keep the same "
            "ones; to choose for one alone, use T.On"
        )
    clips = (layer.pictures for layer in layers if isinstance(layer.pictures, Clips))
    whole = (each.videos[row].index for each in clips if isinstance(each.frames[row], range))
    return _Footage(counts[layers[0].name], next(whole, None))


@dataclass(frozen=True)
class Clip(FrameChoice):
    """Keeps `frames` frames in a row, `stride` apart. Only what they need is decoded.

    Args:
        fps: first brings the video to this rate, by taking the frame that is on show at each tick.
            Clips then last equally long, whatever the rates of their files.
        start: "random", "center", a frame's number, or `(k, n)` for number k of n clips that are
            spread evenly over the video.
        short: for a clip that reaches past the end. "repeat" repeats the last frame, "loop" goes on
            from the first, and "error" makes it a bad sample.
    """

    frames: int
    stride: int = 1
    fps: float | None = None
    start: Literal["random", "center"] | int | tuple[int, int] = "random"
    short: Literal["repeat", "loop", "error"] = "repeat"

    def __post_init__(self) -> None:
        start: Any = self.start
        if isinstance(start, str):
            _checks.choice(self._named("start"), start, ("random", "center"))
        elif isinstance(start, tuple | list) and len(start) == 2:
            count = _checks.integer(self._named("number of clips"), start[1], 1)
            start = _checks.integer(self._named("start"), start[0], 0, count - 1), count
        else:
            start = _checks.integer(self._named("start"), start, 0, 1 << 40)
        self._set_arguments(
            frames=_checks.integer(self._named("frames"), self.frames, 1, _MOST_FRAMES),
            stride=_checks.integer(self._named("stride"), self.stride, 1, _MOST_FRAMES),
            start=start,
        )
        if self.fps is not None:
            self._set_arguments(fps=_checks.real(self._named("fps"), self.fps, 1e-6, 1e6))
        _checks.choice(self._named("short"), self.short, ("repeat", "loop", "error"))

    def _random_numbers(self, rng: BatchRNG) -> Floats:
        return rng.uniform()

    def _choose(self, footage: _Footage, random: Any) -> Ints:
        length, video = footage
        steps = counting(self.frames) * self.stride
        if self.fps is None:
            places = self._first(length - int(steps[-1]), random) + steps
            looped = places % length
        elif video is None:
            raise ValueError("Clip's fps needs a whole fl.Video, whose frames have times")
        else:
            seconds = steps / self.fps
            first = self._first(video.starts_before(video.duration - seconds[-1]), random)
            seconds += video.times[min(first, length)]
            places, looped = video.frames_at(seconds), video.frames_at(seconds % video.duration)
        if places[-1] < length:
            return places
        if self.short == "error" or (type(self.start) is int and self.start >= length):
            raise _NoClip(f"it has {length:,} frames, and the clip would reach past the last")
        return looped % length if self.short == "loop" else np.minimum(places, length - 1)

    def _first(self, starts: int, random: float) -> int:
        """`starts` is the number of frames at which a whole clip can begin."""
        last = max(starts - 1, 0)
        if isinstance(self.start, tuple):
            number, count = self.start
            return last // 2 if count == 1 else last * number // (count - 1)
        if isinstance(self.start, int):
            return self.start
        return last // 2 if self.start == "center" else math.floor(random * (last + 1))


@dataclass(frozen=True)
class SpreadFrames(FrameChoice):
    """Cuts the video into `frames` equal parts, and keeps the middle frame of each.

    A shorter video gives some frames more than once.

    Args:
        random: keeps a random frame of each part, as temporal segment networks train.
    """

    frames: int
    random: bool = False

    def __post_init__(self) -> None:
        frames = _checks.integer(self._named("frames"), self.frames, 1, _MOST_FRAMES)
        self._set_arguments(frames=frames)
        _checks.boolean(self._named("random"), self.random)

    def _random_numbers(self, rng: BatchRNG) -> Floats:
        if not self.random:
            return np.full(len(rng), 0.5)
        return rng.repeated(self.frames).uniform().reshape(-1, self.frames)

    def _choose(self, footage: _Footage, random: Any) -> Ints:
        places = (counting(self.frames) + random) * footage.length // self.frames
        chosen: Ints = np.minimum(places.astype(np.int64), footage.length - 1)
        return chosen
