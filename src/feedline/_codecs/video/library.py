"""Finds FFmpeg's functions in the libraries that PyAV has loaded."""

import ctypes
import functools
import platform

from feedline import _native
from feedline._codecs.ffmpeg import pyav


@functools.cache
def ffmpeg() -> _native.FFmpeg | None:
    """None for a version that the native loops do not know. They then run through PyAV."""
    av = pyav()
    # A module's handle also finds the functions of the libraries that it is linked to.
    modules = [ctypes.CDLL(each.__file__) for each in (av.container.core, av.video.reformatter)]

    def find(name: str) -> int:
        found = next((getattr(each, name) for each in modules if hasattr(each, name)), None)
        return ctypes.cast(found, ctypes.c_void_p).value or 0  # type: ignore[arg-type]

    library = _native.FFmpeg(find)
    return library if library.is_known else None


def build() -> str:
    """All that the checksums of decoded frames depend on."""
    return f"{pyav().library_versions['libavcodec']} {platform.machine()} {bool(ffmpeg())}"
