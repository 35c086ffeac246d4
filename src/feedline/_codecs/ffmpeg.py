"""Opens media files through PyAV so that FFmpeg reads their bytes, and no other file or address."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from feedline import _checks, _forks
from feedline._codecs.options import Undecodable

# Formats that hold their frames or samples themselves. Playlists and lists of files do not.
_DEMUXERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,mxf,nut,dv,rm,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo,obu,"
    "aac,ac3,eac3,aiff,amr,ape,au,caf,dts,flac,mp3,nistsphere,tta,w64,wav,wv"
)
# It also binds the decoders that FFmpeg runs as it opens a file.
MAX_FRAME_PIXELS = 8192 * 8192


def pyav() -> Any:
    """The module, whose import also silences FFmpeg's log."""
    return _checks.import_extra("av", "video")


def confining(protocols: str = "none") -> dict[str, str]:
    """The options of a demuxer that may use only these protocols."""
    return {"format_whitelist": _DEMUXERS, "protocol_whitelist": protocols}


def open_with(target: str | BinaryIO, options: dict[str, str]) -> Any:
    """PyAV's container. `options` include those of `confining`. Raises FFmpegError."""
    av, of_decoders = pyav(), {"max_pixels": str(MAX_FRAME_PIXELS)}
    with _forks.postponed():  # PyAV takes the locks of imports for every stream
        return av.open(
            target, "r", options=of_decoders, container_options=options, metadata_errors="ignore"
        )


@contextlib.contextmanager
def open_container(file: BinaryIO) -> Iterator[Any]:
    """The container of an open file that can seek. FFmpeg's errors within become Undecodable."""
    try:
        with open_with(file, confining()) as container:
            yield container
    except pyav().FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise Undecodable(f"it is damaged, or is no media file: {error.strerror}") from None
