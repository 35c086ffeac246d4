"""rocAL's constants."""

from feedline.compat.rocal import _constants

OK, CONTEXT_INVALID, RUNTIME_ERROR, UPDATE_PARAMETER_FAILED, INVALID_PARAMETER_TYPE = (
    _constants.Status
)
GPU, CPU = _constants.ProcessMode
HOST_MEMORY, DEVICE_MEMORY, PINNED_MEMORY = _constants.MemoryType
FLOAT, FLOAT16, UINT8, INT8, UINT32, INT32, INT16 = _constants.DataType
NHWC, NCHW, NFHWC, NFCHW, NHW, NFT, NTF, NDHWC, NCDHW, NONE = _constants.Layout
RGB, BGR, GRAY, RGB_PLANAR = _constants.Color
MAX_SIZE, USER_GIVEN_SIZE, MOST_FREQUENT_SIZE, USER_GIVEN_SIZE_ORIG, MAX_SIZE_ORIG = (
    _constants.DecodeSize
)
(
    DECODER_TJPEG,
    DECODER_OPENCV,
    DECODER_HW_JEPG,
    DECODER_VIDEO_FFMPEG_SW,
    DECODER_VIDEO_FFMPEG_HW,
    DECODER_AUDIO_GENERIC,
    DECODER_VIDEO_ROCDECODE,
    DECODER_ROCJPEG,
) = _constants.Decoder
HARDWARE_DECODE, SOFTWARE_DECODE = _constants.DecodeDevice
(
    SCALING_MODE_DEFAULT,
    SCALING_MODE_STRETCH,
    SCALING_MODE_NOT_SMALLER,
    SCALING_MODE_NOT_LARGER,
    SCALING_MODE_MIN_MAX,
) = _constants.Scaling
(
    NEAREST_NEIGHBOR_INTERPOLATION,
    LINEAR_INTERPOLATION,
    CUBIC_INTERPOLATION,
    LANCZOS_INTERPOLATION,
    GAUSSIAN_INTERPOLATION,
    TRIANGULAR_INTERPOLATION,
) = _constants.Interpolation
EXTSOURCE_FNAME, EXTSOURCE_RAW_COMPRESSED, EXTSOURCE_RAW_UNCOMPRESSED = _constants.ExternalMode
LAST_BATCH_FILL, LAST_BATCH_DROP, LAST_BATCH_PARTIAL = _constants.LastBatch
MISSING_COMPONENT_ERROR, MISSING_COMPONENT_SKIP, MISSING_COMPONENT_EMPTY = (
    _constants.MissingComponent
)
ZERO, CLAMP, REFLECT = _constants.AudioBorder
PAD, TRIMTOSHAPE, ERROR = _constants.OutOfBounds
MELSCALE_SLANEY, MELSCALE_HTK = _constants.MelScale


def data_type_function(dtype: _constants.Constant) -> str:
    """A constant's name."""
    if not isinstance(dtype, _constants.Constant):
        raise TypeError(f"dtype must be one of the constants in types, not {dtype!r}")
    return dtype.name
