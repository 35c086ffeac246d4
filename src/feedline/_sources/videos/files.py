"""What the sources of video files share."""

from feedline._codecs.extensions import VIDEO_EXTENSIONS
from feedline._errors import DataError
from feedline._runtime import files
from feedline._sources.fingerprints import fingerprint

_DIGESTED_BYTES = 64 << 10


def is_video_name(name: str) -> bool:
    return files.without_query(name).lower().endswith(VIDEO_EXTENSIONS)


def digest_of(location: str, number: int) -> str:
    """A sample's digest from the start of its file, which may have gigabytes."""
    try:
        size, start = files.status(location).size, files.read_start(location, _DIGESTED_BYTES)
    except DataError:
        return ""
    return fingerprint([number, size, start])
