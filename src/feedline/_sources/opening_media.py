"""Tells videos and sounds by their names, for `fl.open`."""

import collections
from collections.abc import Iterable
from typing import Any

from feedline._codecs.audio.samples import AUDIO_EXTENSIONS
from feedline._codecs.extensions import IMAGE_EXTENSIONS, VIDEO_EXTENSIONS
from feedline._errors import DataError
from feedline._fields.audio import Audio
from feedline._fields.video import Video
from feedline._runtime import files
from feedline._sources.audio_folder import AudioFolder
from feedline._sources.base import Source
from feedline._sources.custom.typed import Typed
from feedline._sources.folder_listing import neighbours
from feedline._sources.spelling import literal
from feedline._sources.videos.folder import VideoFolder

_ENDINGS = {"video": VIDEO_EXTENSIONS, "audio": AUDIO_EXTENSIONS, "image": IMAGE_EXTENSIONS}
_KINDS = {"video": Video, "audio": Audio}
_FOLDERS = {"video": VideoFolder, "audio": AudioFolder}
# Files that are outnumbered so many times are strays.
_OUTNUMBERED = 10


def medium_of(name: str) -> str | None:
    """One of "video", "audio" and "image", or None."""
    name = files.without_query(name).lower()
    return next((medium for medium, endings in _ENDINGS.items() if name.endswith(endings)), None)


def open_media_files(locations: list[str], **options: Any) -> Source | None:
    """A sample for each file, if all are videos or all are sounds. `options` go to the kind."""
    if (medium := medium_of(locations[0])) not in _KINDS:
        return None
    assert medium
    if other := next((at for at in locations if medium_of(at) != medium), None):
        raise DataError(f"it is not of the same kind as {locations[0]}; name one kind", other)
    files.status(locations[0])
    return Typed(locations, **{medium: _KINDS[medium](0, **options)})


def open_media_folder(folder: str, names: Iterable[str], **options: Any) -> Source | None:
    """None unless `names`, which are some of its files, have more videos or sounds than images."""
    counts = collections.Counter(map(medium_of, names))
    most, fewer = sorted(_FOLDERS, key=lambda medium: -counts[medium])
    if counts[most] <= counts["image"]:
        return None
    if counts[fewer] * _OUTNUMBERED > counts[most]:
        lines = " or ".join(f"fl.{of.__name__}({literal(folder)})" for of in _FOLDERS.values())
        raise DataError(f"it holds both videos and sounds; choose with {lines}", folder)
    return _FOLDERS[most](folder, **options)


def first_names(folder: str) -> list[str]:
    """The files at its top and in its first and last subfolder, which show what it holds."""
    inner = [] if files.is_url(folder) else neighbours(folder)
    places = (files.join(folder, name) for name in {*inner[:1], *inner[-1:]})
    return files.names_in(folder) + [name for at in places for name in files.names_in(at, depth=2)]
