"""A batch of clips that are chosen, but not yet decoded: the pictures of a video field."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from feedline._backends.base import Request, SelfRendering
from feedline._backends.output_buffer import OutputBuffer
from feedline._codecs.options import DecodeOptions
from feedline._runtime.workers import Workers
from feedline._types import Ints

if TYPE_CHECKING:
    from feedline._codecs.video.opening import IndexedVideo


@dataclass(frozen=True, eq=False)
class Clips(SelfRendering):
    """For each sample, a video and the numbers of some of its frames. Each frame is a picture.

    Attributes:
        others: clips of the same samples that are decoded along with these, each for an output of
            its own.
    """

    videos: Sequence["IndexedVideo"]
    frames: Sequence[range | Ints]
    options: DecodeOptions
    others: Sequence["Clips"] = ()

    @property
    def channels(self) -> int:
        return self.options.channels

    @functools.cached_property
    def counts(self) -> Ints:
        """Each sample's number of pictures."""
        return np.array(list(map(len, self.frames)), np.int64)

    @property
    def sizes(self) -> Ints:
        """Each sample's height and width, in two rows."""
        sizes = [video.index.size(self.options.exif) for video in self.videos]
        return np.array(sizes, np.int64).reshape(-1, 2).T.copy()

    @property
    def heights(self) -> Ints:
        heights: Ints = self.sizes[0].repeat(self.counts)
        return heights

    @property
    def widths(self) -> Ints:
        widths: Ints = self.sizes[1].repeat(self.counts)
        return widths

    @property
    def origin(self) -> object:
        return self.videos

    def joined(self, each: Sequence["Clips"]) -> "Clips":
        return replace(each[0], others=each[1:])

    def render(self, requests: Sequence[Request], workers: Workers) -> list[OutputBuffer]:
        from feedline._backends.cpu_video import render_clips  # which fl.Video has loaded

        return render_clips(self, requests, workers)

    def place(self, picture: int) -> str:
        return self.videos[self._found(picture)[0]].stored.place

    def identity(self, picture: int) -> bytes:
        sample, frame = self._found(picture)
        return repr((self.videos[sample].key, frame)).encode()

    def take(self, pictures: Ints) -> "Clips":
        """Pictures that were one sample's and are neighbours stay one clip."""
        samples, frames = np.array(list(map(self._found, pictures.tolist()))).T
        starts = np.flatnonzero(np.diff(samples, prepend=-1))
        videos = [self.videos[sample] for sample in samples[starts].tolist()]
        return Clips(videos, np.split(frames, starts[1:]), self.options)

    def _found(self, picture: int) -> tuple[int, int]:
        """A picture's sample, and its frame there."""
        sample = int(self._ends.searchsorted(picture, "right"))
        return sample, int(self.frames[sample][picture - self._ends[sample]])

    @functools.cached_property
    def _ends(self) -> Ints:
        return self.counts.cumsum()
