"""Chooses a sound's decoder by its first bytes, whatever its name."""

import contextlib
from collections.abc import Iterator

from feedline._codecs.audio import flac, libsndfile, ogg
from feedline._codecs.audio.ffmpeg import FfmpegStream
from feedline._codecs.audio.indexed import Indexed
from feedline._codecs.audio.mp3 import Mp3, is_mp3
from feedline._codecs.audio.samples import Decoder
from feedline._codecs.audio.stored import StoredSound, stored_sound
from feedline._codecs.audio.wav import is_wav, open_wav
from feedline._codecs.options import Undecodable
from feedline._runtime.workers import Workers

_HEAD_BYTES = 12
_ID3_HEADER_BYTES = 10
_ID3_HAS_FOOTER = 0x10
_MOST_ID3_TAGS = 16


@contextlib.contextmanager
def open_sound(file: str | bytes, workers: Workers) -> Iterator[Decoder]:
    """The decoder for a local path or a file's bytes. Raises Undecodable."""
    with stored_sound(file, workers) as stored, contextlib.ExitStack() as stack:
        if not stored.size:
            raise Undecodable("it is empty (0 bytes)")
        with workers.shared.timing("reading"):
            decoder = _decoder(stored, stack)
        if not decoder.info.frames:
            raise Undecodable("it has no samples")
        yield decoder


def _decoder(stored: StoredSound, stack: contextlib.ExitStack) -> Decoder:
    start, head = _after_tags(stored)
    if not start and is_wav(head) and (wav := open_wav(stored)):
        return wav
    if not head.startswith(b"fLaC") and is_mp3(stored, start, has_tag=start > 0):
        return Mp3(stored, start)
    if not ogg.is_ogg(head) or ogg.is_one_stream(stored):
        try:
            file = stack.enter_context(libsndfile.opened(stored))
        except libsndfile.Unrecognised as refusal:
            return Indexed(stored, FfmpegStream(stored, str(refusal)))
        libsndfile.require_whole(file, stored)
        if libsndfile.Lossless.fits(file):
            if file.format == "FLAC":
                flac.require_length(stored, start, file.frames)
            return libsndfile.Lossless(file)
        # It would only guess the length of what `Mp3` does not take, such as Layer II.
        if not file.subtype.startswith("MPEG"):
            stream = libsndfile.SndfileStream(stored, file)
            stack.close()
            return Indexed(stored, stream)
        stack.close()
    return Indexed(stored, FfmpegStream(stored, "it would not read all of this kind of file"))


def _after_tags(stored: StoredSound) -> tuple[int, bytes]:
    """Where the file goes on after any ID3 tags, and its first bytes there."""
    start = 0
    for _ in range(_MOST_ID3_TAGS):
        head = stored.read(start, _HEAD_BYTES)
        if not head.startswith(b"ID3") or len(head) < _ID3_HEADER_BYTES:
            break
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(head[9:5:-1]))
        start += size + _ID3_HEADER_BYTES * (2 if head[5] & _ID3_HAS_FOOTER else 1)
    return start, head
