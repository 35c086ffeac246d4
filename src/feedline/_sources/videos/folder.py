"""A folder of videos with a subfolder for each class."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from feedline._codecs.extensions import VIDEO_EXTENSIONS
from feedline._errors import DataError
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._fields.video import Video
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.folder_listing import Files, Listing, list_folder
from feedline._sources.image_folder import ImageFolder
from feedline._sources.videos.files import digest_of, is_video_name
from feedline._types import Ints, PathLike


class VideoFolder(ImageFolder):
    """The videos below `root/<class>/`, labelled as by ImageFolder. It unpacks as `video, label`.

    A sample is a whole video, of which `T.Clip` or `T.SpreadFrames` keeps some frames. Each file is
    indexed when it is first read. It needs the extra `video`.
    """

    schema = Schema({"video": Video(), "label": Label()})

    def __init__(
        self,
        root: PathLike,
        *,
        classes: Iterable[str] | Literal["numeric", "text"] | None = None,
        skip_other_classes: bool = False,
    ) -> None:
        try:
            super().__init__(root, classes=classes, skip_other_classes=skip_other_classes)
        except DataError as error:
            # The layouts that can be read in two ways are those of images, and so are the remedies.
            cause = re.sub(r"(?<= )image(?=s?[ ,;])", "video", error.cause)
            cause = cause.replace("fl.ImageFolder", "fl.VideoFolder")
            raise type(error)(cause, error.path) from None

    def _list(self, root: str) -> Listing:
        found = list_folder(root)
        listing = Listing(_videos(found.top), {n: _videos(of) for n, of in found.folders.items()})
        if not (listing.filled or listing.top.images):
            raise DataError(f"it holds no videos; looked for {' '.join(VIDEO_EXTENSIONS)}", root)
        return listing

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"video": Ranges.of_files(self._names, indices), "label": self._labels[indices]}

    def _digest(self, index: int) -> str:
        return digest_of(self._names[index], int(self._labels[index]))

    def __repr__(self) -> str:
        return f"<VideoFolder: {len(self):,} videos in {len(self.classes)} classes>"


def _videos(files: Files) -> Files:
    names = sorted(files.others, key=lambda name: name.rpartition("/")[::2])
    others = [name for name in names if not is_video_name(name)]
    return Files(list(filter(is_video_name, names)), others + files.images)
