"""A folder of sounds with a subfolder for each class."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from feedline._codecs.audio.samples import AUDIO_EXTENSIONS
from feedline._errors import DataError
from feedline._fields.audio import Audio
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.folder_listing import Files, Listing, list_folder
from feedline._sources.image_folder import ImageFolder
from feedline._types import Ints, PathLike

# The layouts that can be read in two ways are those of images, but the remedies differ.
_REWORDED = {
    r"(?<= )image(?=s?[ ,;])": "sound",
    r"fl\.ImageFolder": "fl.AudioFolder",
    r"fl\.ImageList\(.*\.Path\((.*)\)\.glob\((.)\*(.*?)\)\)\)": (
        r"fl.Files(\1, audio=fl.Audio(\2{label}\3), label=fl.Label())"
    ),
    r"give fl\.open .*?, labels\)": "read it with fl.Table(file, audio=fl.Audio(...), label=...)",
}


class AudioFolder(ImageFolder):
    """The sounds below `root/<class>/`, labelled as by ImageFolder. It unpacks as `audio, label`.

    It needs the extra `audio`.
    """

    schema = Schema({"audio": Audio(), "label": Label()})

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
            cause = error.cause
            for of_images, of_sounds in _REWORDED.items():
                cause = re.sub(of_images, of_sounds, cause)
            raise type(error)(cause, error.path) from None

    def _list(self, root: str) -> Listing:
        found = list_folder(root)
        listing = Listing(_sounds(found.top), {n: _sounds(of) for n, of in found.folders.items()})
        if not (listing.filled or listing.top.images):
            raise DataError(f"it holds no sounds; looked for {' '.join(AUDIO_EXTENSIONS)}", root)
        return listing

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"audio": Ranges.of_files(self._names, indices), "label": self._labels[indices]}

    def __repr__(self) -> str:
        return f"<AudioFolder: {len(self):,} sounds in {len(self.classes)} classes>"


def _sounds(files: Files) -> Files:
    found = Files(others=list(files.images))
    for name in sorted(files.others, key=lambda name: name.rpartition("/")[::2]):
        (found.images if name.lower().endswith(AUDIO_EXTENSIONS) else found.others).append(name)
    return found
