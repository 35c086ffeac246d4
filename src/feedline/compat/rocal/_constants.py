"""rocAL's constants as enumerations. `types` exports their members."""

from enum import Enum, IntEnum
from typing import Any, Self


class Constant(IntEnum):
    @classmethod
    def parse(cls, name: str, value: Any, *allowed: Self) -> Self:
        """Returns the member for an argument, which may be its number. `allowed` limits them."""
        options = allowed or tuple(cls)
        foreign = isinstance(value, Enum | bool) and not isinstance(value, cls)
        if foreign or value not in options:
            names = ", ".join(map(repr, options))
            raise ValueError(f"{name} must be one of {names}, not {value!r}")
        return cls(value)

    def __repr__(self) -> str:
        return f"types.{self.name}"


class Status(Constant):
    OK = 0
    CONTEXT_INVALID = 1
    RUNTIME_ERROR = 2
    UPDATE_PARAMETER_FAILED = 3
    INVALID_PARAMETER_TYPE = 4


class ProcessMode(Constant):
    GPU = 0
    CPU = 1


class MemoryType(Constant):
    HOST_MEMORY = 0
    DEVICE_MEMORY = 1
    PINNED_MEMORY = 2


class DataType(Constant):
    FLOAT = 0
    FLOAT16 = 1
    UINT8 = 2
    INT8 = 3
    UINT32 = 4
    INT32 = 5
    INT16 = 6


class Layout(Constant):
    NHWC = 0
    NCHW = 1
    NFHWC = 2
    NFCHW = 3
    NHW = 4
    NFT = 5
    NTF = 6
    NDHWC = 7
    NCDHW = 8
    NONE = 9


class Color(Constant):
    RGB = 0
    BGR = 1
    GRAY = 2
    RGB_PLANAR = 3


class DecodeSize(Constant):
    MAX_SIZE = 0
    USER_GIVEN_SIZE = 1
    MOST_FREQUENT_SIZE = 2
    USER_GIVEN_SIZE_ORIG = 3
    MAX_SIZE_ORIG = 4


class Decoder(Constant):
    DECODER_TJPEG = 0
    DECODER_OPENCV = 1
    DECODER_HW_JEPG = 2
    DECODER_VIDEO_FFMPEG_SW = 3
    DECODER_VIDEO_FFMPEG_HW = 4
    DECODER_AUDIO_GENERIC = 5
    DECODER_VIDEO_ROCDECODE = 6
    DECODER_ROCJPEG = 7


class DecodeDevice(Constant):
    HARDWARE_DECODE = 0
    SOFTWARE_DECODE = 1


class Scaling(Constant):
    SCALING_MODE_DEFAULT = 0
    SCALING_MODE_STRETCH = 1
    SCALING_MODE_NOT_SMALLER = 2
    SCALING_MODE_NOT_LARGER = 3
    SCALING_MODE_MIN_MAX = 4


class Interpolation(Constant):
    NEAREST_NEIGHBOR_INTERPOLATION = 0
    LINEAR_INTERPOLATION = 1
    CUBIC_INTERPOLATION = 2
    LANCZOS_INTERPOLATION = 3
    GAUSSIAN_INTERPOLATION = 4
    TRIANGULAR_INTERPOLATION = 5


class ExternalMode(Constant):
    EXTSOURCE_FNAME = 0
    EXTSOURCE_RAW_COMPRESSED = 1
    EXTSOURCE_RAW_UNCOMPRESSED = 2


class LastBatch(Constant):
    LAST_BATCH_FILL = 0
    LAST_BATCH_DROP = 1
    LAST_BATCH_PARTIAL = 2


class MissingComponent(Constant):
    MISSING_COMPONENT_ERROR = 0
    MISSING_COMPONENT_SKIP = 1
    MISSING_COMPONENT_EMPTY = 2


class AudioBorder(Constant):
    ZERO = 0
    CLAMP = 1
    REFLECT = 2


class OutOfBounds(Constant):
    PAD = 0
    TRIMTOSHAPE = 1
    ERROR = 2


class MelScale(Constant):
    MELSCALE_SLANEY = 0
    MELSCALE_HTK = 1


# For each layout of an image, that of a sequence of them.
SEQUENCE_LAYOUTS = {Layout.NHWC: Layout.NFHWC, Layout.NCHW: Layout.NFCHW}
