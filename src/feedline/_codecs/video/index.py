"""All that is needed to decode any frame of a video, and the form in which that is stored."""

import enum
import json
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from feedline._types import Floats, Ints

VERSION = 1
_MAGIC = b"feedline video index %d\n" % VERSION
_CHECKSUM_BYTES = 8
# Matroska rounds times to milliseconds, that of the first frame too.
_TIME_SLACK = 1e-3
_LAST_UNTURNED = 4


class Use(enum.IntEnum):
    """What a packet is to those after it."""

    REFERENCE = 0
    ENTRY = 1  # decoding can start here
    UNREFERENCED = 2  # no other frame depends on it


class Stream(NamedTuple):
    """A video stream, as its decoder must be told of it.

    Attributes:
        number: its place among all streams of the file.
        decoder, options: as FFmpeg names them.
        side_data: what the container tells the decoder on the way: packet, type and bytes.
        height, width: of the first frame, as it is stored.
        orientation: how it is turned upright, as in EXIF.
        delay: the seconds from the start of the file to its first frame.
    """

    number: int
    container: str
    codec: str
    decoder: str
    options: dict[str, str]
    extradata: bytes
    side_data: tuple[tuple[int, int, bytes], ...]
    height: int
    width: int
    orientation: int
    delay: float
    is_contiguous: bool


@dataclass(frozen=True, eq=False)
class VideoIndex:
    """Packets are numbered in decoding order, and frames in the order of a sequential decode.

    Attributes:
        offsets, sizes: where each packet's bytes are. If the stream is not contiguous, as in
            MPEG-TS, an offset is only where the demuxer finds the packet.
        uses: each packet's Use.
        frames: each packet's frame, or -1 if it is not shown.
        needs: each packet's entry point, or -1 if it or a packet that it depends on is known to be
            damaged or lost.
        packets: each frame's packet.
        times: when each frame is shown, in seconds from the first, and then when the last one ends.
        checksums: of each frame's pixels, if the packets alone do not prove which frame is which.
    """

    stream: Stream
    offsets: NDArray[np.int64]
    sizes: NDArray[np.int32]
    uses: NDArray[np.uint8]
    frames: NDArray[np.int32]
    needs: NDArray[np.int32]
    packets: NDArray[np.int32]
    times: Floats
    checksums: Ints

    def __len__(self) -> int:
        return len(self.packets)

    @property
    def is_checked(self) -> bool:
        """Whether frames are known by their checksums."""
        return len(self.checksums) > 0

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @property
    def memory(self) -> int:
        """About the bytes that it takes."""
        return 4096 + 21 * len(self.sizes) + 20 * len(self)

    def size(self, upright: bool) -> tuple[int, int]:
        """The frames' height and width."""
        stream = self.stream
        is_turned = upright and stream.orientation > _LAST_UNTURNED
        return (stream.width, stream.height) if is_turned else (stream.height, stream.width)

    def frames_at(self, seconds: Any) -> Ints:
        """The frames that are on show at these times. After the end, the number of frames."""
        found: Ints = self.times.searchsorted(seconds + _TIME_SLACK, "right") - 1
        return found

    def starts_before(self, seconds: float) -> int:
        """How many frames come on show before this time."""
        return int(self.times.searchsorted(seconds - _TIME_SLACK))

    def to_bytes(self, label: str) -> bytes:
        """`label` says what it is the index of."""
        arrays = [getattr(self, field.name) for field in fields(self)[1:]]
        shapes = [(array.dtype.str, len(array)) for array in arrays]
        head = json.dumps([label, self.stream._asdict(), shapes], default=bytes.hex).encode()
        body = b"".join([head, b"\n", *(array.tobytes() for array in arrays)])
        return _MAGIC + xxhash.xxh3_64_digest(body) + body

    @classmethod
    def from_bytes(cls, data: bytes, label: str) -> "VideoIndex | None":
        """None if the bytes are damaged, or have another version or label."""
        start = len(_MAGIC) + _CHECKSUM_BYTES
        if data[:start] != _MAGIC + xxhash.xxh3_64_digest(memoryview(data)[start:]):
            return None
        end = data.index(b"\n", start) + 1
        found, stream, shapes = json.loads(data[start:end])
        if found != label:
            return None
        stream["extradata"] = bytes.fromhex(stream["extradata"])
        stream["side_data"] = tuple((n, t, bytes.fromhex(b)) for n, t, b in stream["side_data"])
        arrays: list[Any] = []
        for dtype, count in shapes:
            part = data[end : (end := end + np.dtype(dtype).itemsize * count)]
            arrays.append(np.frombuffer(part, dtype))
        return cls(Stream(**stream), *arrays)
