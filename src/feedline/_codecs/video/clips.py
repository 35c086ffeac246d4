"""A batch of clips that are chosen, but not yet decoded: the pictures of a video field."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from feedline._codecs.options import DecodeOptions
from feedline._types import Ints

if TYPE_CHECKING:
    from feedline._codecs.video.opening import IndexedVideo


@dataclass(frozen=True, eq=False)
class Clips:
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
    def shared(self) -> object:
        """What the clips that can be `joined` have in common."""
        return self.videos

    def joined(self, clips: Sequence["Clips"]) -> "Clips":
        """One object for the clips of several views, which then share their passes."""
        return replace(clips[0], others=clips[1:])

    def place(self, picture: int) -> str:
        return self.videos[self._found(picture)[0]].stored.place

    def identity(self, picture: int) -> bytes:
        """Tells a picture from all others, and from what it was before its file changed."""
        sample, frame = self._found(picture)
        return repr((self.videos[sample].key, frame)).encode()

    def take(self, pictures: Ints, workers: object = None) -> "Clips":
        """Some of the pictures. Those that were one sample's and are neighbours stay one clip."""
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
