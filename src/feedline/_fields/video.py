"""The kind for video files, whose frames are decoded only once the transforms have chosen them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

from feedline import _checks
from feedline._backends import cpu_video  # noqa: F401 (or a worker imports it, perhaps during a fork)
from feedline._backends.video_clips import Clips
from feedline._codecs.extensions import VIDEO_EXTENSIONS
from feedline._codecs.ffmpeg import pyav
from feedline._codecs.options import DecodeOptions, too_large
from feedline._codecs.stored import Pictures, as_file
from feedline._codecs.video.opening import IndexedVideo, open_videos
from feedline._codecs.video.stored import Span, StoredVideo, ranges_of
from feedline._errors import BadSamples
from feedline._fields.kind import Opening, each_row
from feedline._fields.pictures import PictureKind, owners_of, require_one_size
from feedline._plan.layer import Layer, Role
from feedline._plan.plan import Plan
from feedline._runtime.ranges import Ranges
from feedline._types import Ints


class Excerpt(NamedTuple):
    """A sample's video, with the frames that its source has chosen. None means all."""

    video: StoredVideo
    frames: Ints | None = None


@dataclass(frozen=True)
class Excerpts:
    """A prepared column of videos."""

    rows: Sequence[Excerpt]

    # As Pictures has them.
    arrays: ClassVar[Mapping[int, Any]] = {}

    @property
    def ranges(self) -> Ranges:
        return ranges_of([Span(row.video, 0, row.video.length) for row in self.rows])

    @classmethod
    def concatenate(cls, parts: Sequence["Excerpts"]) -> "Excerpts":
        return cls([row for part in parts for row in part.rows])

    def take(self, rows: Ints) -> "Excerpts":
        return Excerpts([self.rows[row] for row in rows.tolist()])


@dataclass(frozen=True)
class Video(PictureKind):
    """A video file, which arrives as a clip: `(N, frames, C, H, W)`. It needs the extra `video`.

    A value is a file's name or bytes. `T.Clip` or `T.SpreadFrames` chooses the frames; without
    them a clip has all. It takes every step that an Image takes.

    Args:
        mode: "RGB" or "L".
        stream: which of a file's video streams, from 0. By default the one that a player shows.
        scale: its size over that of the sample's first picture.
    """

    _: KW_ONLY
    mode: str = "RGB"
    stream: int | None = None

    _role = Role.IMAGE
    _extensions = VIDEO_EXTENSIONS
    # False where each sample is one frame, which then arrives as an image does.
    _is_clip: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _checks.choice("mode", self.mode, ("RGB", "L"))
        if self.stream is not None:
            _checks.integer("stream", self.stream, 0)
        if self.layout is not None:
            raise ValueError("layout is for arrays; declare a clip that is an array as fl.Image")

    def _value(self, value: Any) -> Any:
        if isinstance(value, Excerpt):
            return value
        if (file := as_file(value)) is None:
            raise TypeError(
                f"a video must be a file's name or bytes, not a {type(value).__name__}; declare "
                "frames that are decoded already, or a list of image files, as fl.Image"
            )
        return file

    def _gathered(self, values: list[Any]) -> Any:
        return values

    def _prepared(self, name: str, column: Any, ragged: bool = False) -> Excerpts:
        if isinstance(column, Excerpts):
            return column
        if isinstance(column, Pictures) and (column.arrays or column.frames is not None):
            raise TypeError(f"the field {name!r} holds pictures, not video files; use fl.Image")
        if isinstance(column, Pictures | Ranges):
            ranges = column.ranges if isinstance(column, Pictures) else column
            return Excerpts(list(map(Excerpt, StoredVideo.each_of(ranges))))
        values = each_row(name, self._value, column)
        return Excerpts([v if type(v) is Excerpt else Excerpt(StoredVideo.of(v)) for v in values])

    def _open(self, column: Excerpts, opening: Opening) -> Clips:
        options = self._options(opening.decode)
        opened = open_videos([row.video for row in column.rows], self.stream, opening.workers)
        videos, frames, causes = [], [], {}
        for row, (video, (_, chosen)) in enumerate(zip(opened, column.rows, strict=True)):
            if isinstance(video, str):
                causes[row] = video
            elif cause := _why_not(video, chosen, options):
                causes[row] = cause
            else:
                videos.append(video)
                frames.append(range(len(video.index)) if chosen is None else chosen)
        if causes:
            raise BadSamples(causes)
        return Clips(videos, frames, options)

    def _add_to(self, plan: Plan, name: str, column: Any, opening: Opening) -> None:
        clips = self._open_named(plan, name, column, opening)
        heights, widths = clips.sizes
        layer = Layer(name, self._role, clips, heights, widths, clips.channels)
        layer.frames, layer.is_main = clips.counts if self._is_clip else None, not plan._layers
        self._describe(layer)
        plan._layers.append(layer)
        if len(plan._layers) > 1:
            require_one_size(plan._layers[0], layer, owners_of(layer.frames, len(plan)))

    def _channels(self, decode: DecodeOptions) -> int:
        pyav()  # a loader that lacks it fails as it is made
        return self._options(decode).channels

    def _options(self, decode: DecodeOptions) -> DecodeOptions:
        if decode.mode == "RGBA":
            raise ValueError('videos have no alpha; leave mode="RGBA" out of T.Decode')
        return decode._in_mode(self.mode)


@dataclass(frozen=True)
class VideoFrame(Video):
    """One frame of a video, which its source has chosen."""

    _is_clip = False


def _why_not(video: IndexedVideo, chosen: Ints | None, options: DecodeOptions) -> str | None:
    height, width = video.index.size(options.exif)
    if height * width > options.max_pixels:
        return too_large(height, width, options.max_pixels)
    if chosen is not None and (last := max(chosen.tolist())) >= len(video.index):
        return f"it has no frame {last}: its frames count from 0 to {len(video.index) - 1}"
    return None
