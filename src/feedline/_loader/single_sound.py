"""One sound at a time, on the calling thread."""

import os

from feedline import _checks
from feedline._codecs.audio.columns import with_each_sound
from feedline._codecs.audio.samples import HIGHEST_RATE, Decoder, Samples
from feedline._codecs.audio.window import Window
from feedline._codecs.options import Undecodable
from feedline._codecs.stored import Pictures, as_file
from feedline._errors import DataError, MissingFileError
from feedline._loader.single import Encoded
from feedline._runtime import files
from feedline._runtime.workers import Workers


def decode_audio(
    audio: Encoded,
    *,
    rate: int | None = None,
    mono: bool = True,
    start: float = 0.0,
    seconds: float | None = None,
) -> tuple[Samples, int]:
    """Decodes a file or its bytes, and returns the float32 samples and their rate.

    Args:
        rate, mono: as for `T.DecodeAudio`. The shape is (samples,), or else (channels, samples).
        start, seconds: the window to decode, which ends with the sound at the latest.
    """
    file = None if audio is None else as_file(audio)
    if file is None:
        raise TypeError(f"audio must be a path or a file's bytes, not a {type(audio).__name__}")
    rate = None if rate is None else _checks.integer("rate", rate, 1, HIGHEST_RATE)
    mono, start = _checks.boolean("mono", mono), _checks.real("start", start, 0, 1e9)
    seconds = None if seconds is None else _checks.real("seconds", seconds, 1e-6, 1e9)

    def decode(row: int, decoder: Decoder) -> tuple[Samples, int]:
        whole = Window.whole(decoder, rate, mono)
        first = round(start * whole.rate)
        if (rest := whole.length - first) <= 0:
            raise Undecodable(
                f"it lasts {decoder.info.seconds:.3f} s, so none is left at {start} s"
            )
        count = rest if seconds is None else min(max(round(seconds * whole.rate), 1), rest)
        return whole.part(first, count).decode(), whole.rate

    (result,) = with_each_sound(Pictures.of([file]).ranges, Workers(), decode)
    if not isinstance(result, str):
        return result
    if isinstance(file, bytes):
        raise DataError(f"the sound cannot be used: {result}")
    is_missing = not files.is_remote(file) and not os.path.lexists(file)
    raise (MissingFileError if is_missing else DataError)(result, file)
