"""A folder of sounds with a subfolder for each class."""

from typing import Any

from feedline._codecs.audio.samples import AUDIO_EXTENSIONS
from feedline._fields.audio import Audio
from feedline._fields.schema import Schema
from feedline._fields.values import Label
from feedline._runtime.ranges import Ranges
from feedline._runtime.workers import Workers
from feedline._sources.folder_listing import Medium
from feedline._sources.image_folder import ImageFolder
from feedline._types import Ints


class AudioFolder(ImageFolder):
    """The sounds below `root/<class>/`, labelled as by ImageFolder. It unpacks as `audio, label`.

    It needs the extra `audio`.
    """

    schema = Schema({"audio": Audio(), "label": Label()})
    _medium = Medium("sound", AUDIO_EXTENSIONS, "fl.AudioFolder", "audio=fl.Audio({})")

    def read(self, indices: Ints, workers: Workers) -> dict[str, Any]:
        return {"audio": Ranges.of_files(self._names, indices), "label": self._labels[indices]}
