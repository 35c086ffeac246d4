"""A folder of videos with a subfolder for each class."""

from typing import Any

from feedline._codecs.extensions import VIDEO_EXTENSIONS
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._fields.video import Video
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.folder_listing import Medium
from feedline._sources.image_folder import ImageFolder
from feedline._sources.videos.files import digest_of
from feedline._types import Ints


class VideoFolder(ImageFolder):
    """The videos below `root/<class>/`, labelled as by ImageFolder. It unpacks as `video, label`.

    A sample is a whole video, of which `T.Clip` or `T.SpreadFrames` keeps some frames. Each file is
    indexed when it is first read. It needs the extra `video`.
    """

    schema = Schema({"video": Video(), "label": Label()})
    _medium = Medium("video", VIDEO_EXTENSIONS, "fl.VideoFolder", "video=fl.Video({})")

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"video": Ranges.of_files(self._names, indices), "label": self._labels[indices]}

    def _digest(self, index: int) -> str:
        return digest_of(self._names[index], int(self._labels[index]))
