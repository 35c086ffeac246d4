"""rocAL's decoders, which open the data of the last reader. Their inputs are placeholders."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from feedline._interface.support import PathLike, _checks, files
from feedline.compat.rocal import readers
from feedline.compat.rocal._arguments import flag, length, require_float
from feedline.compat.rocal._constants import Color, DataType, DecodeSize, Layout
from feedline.compat.rocal._data.reading import Reading
from feedline.compat.rocal._data.records import Records
from feedline.compat.rocal._data.sharding import ShardArguments, Sharding
from feedline.compat.rocal._data.sounds import RATES, Sounds
from feedline.compat.rocal._graph import Edit, Extent, Node, current_graph
from feedline.compat.rocal._operators.audio import resample
from feedline.compat.rocal._operators.sources import channels_of, decoded, fitted
from feedline.compat.rocal._operators.windows import RandomWindow

__all__ = ["audio", "image", "image_random_crop", "image_raw", "image_slice", "webdataset"]

_USUAL_SLOT = 1000
_GIVEN_SIZES = DecodeSize.USER_GIVEN_SIZE, DecodeSize.USER_GIVEN_SIZE_ORIG
# Arguments that concern the reader, or choose among rocAL's decoding libraries.
_NOT_FOR_DECODING = (
    "annotations_file",
    "user_feature_key_map",
    "index_path",
    "decoder_type",
    "device",
)


class _Decoding(ShardArguments, total=False):
    """The keywords that every image decoder takes."""

    file_root: PathLike
    path: PathLike
    output_type: Color
    color_format: Color
    decode_size_policy: DecodeSize
    max_decoded_width: int
    max_decoded_height: int
    annotations_file: PathLike
    user_feature_key_map: Any
    index_path: Any
    decoder_type: Any
    device: Any


def image(*inputs: Any, **arguments: Unpack[_Decoding]) -> Node:
    """Decodes whole images. They are scaled down only to fit a maximum size that is given."""
    return _decode(arguments)


webdataset = image


def image_random_crop(
    *inputs: Any,
    random_area: Sequence[float] = (0.08, 1.0),
    random_aspect_ratio: Sequence[float] = (0.8, 1.25),
    num_attempts: int = 10,
    **arguments: Unpack[_Decoding],
) -> Node:
    """Decodes a random window of each image, and no other pixels."""
    return _decode(arguments, _window(random_area, random_aspect_ratio, num_attempts))


def image_slice(
    *inputs: Any,
    random_area: Sequence[float] = (0.08, 1.0),
    random_aspect_ratio: Sequence[float] = (0.75, 1.33333),
    num_attempts: int = 100,
    **arguments: Unpack[_Decoding],
) -> Node:
    """Decodes the window that random_bbox_crop has chosen, or else a random one."""
    window = _window(random_area, random_aspect_ratio, num_attempts)
    return _decode(arguments, current_graph().box_crop or window)


def image_raw(*inputs: Any, **arguments: Unpack[_Decoding]) -> Node:
    """Reads HWC pixels from TFRecords: of the size that they state, or else the maximum size."""
    return _decode(arguments, raw=True)


def audio(
    *inputs: Any,
    file_root: PathLike = "",
    file_list_path: PathLike = "",
    bytes_per_sample_hint: Any = None,
    downmix: bool = False,
    dtype: DataType = DataType.FLOAT,
    quality: float = 50.0,
    sample_rate: float = 0.0,
    seed: int = 1,
    decode_size_policy: DecodeSize = DecodeSize.MAX_SIZE,
    max_decoded_samples: int = 522320,
    max_decoded_channels: int = 1,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Node:
    """Decodes whole sounds to float32 of shape (frames, channels). It needs the extra `audio`.

    Args:
        file_list_path: a file with lines of `path label`. Without it, folders give the labels.
        downmix: gives the mean of the channels.
        sample_rate, quality: if the rate is not 0, resamples to it as `fn.resample` does.
        decode_size_policy: with `USER_GIVEN_SIZE` or `USER_GIVEN_SIZE_ORIG`, sounds are padded to
            `max_decoded_samples` by `max_decoded_channels`, and a larger one is a bad sample.
            Otherwise all headers are read, and they are padded to the largest.
    """
    graph = current_graph()
    if graph.reader is None:
        readers.file()
    reader = graph.reader
    if reader is None or reader.name != "labelReader":
        raise ValueError("decoders.audio must follow readers.file")
    require_float("dtype", dtype)
    rate, slot = _checks.real("sample_rate", sample_rate, 0), None
    if DecodeSize.parse("decode_size_policy", decode_size_policy) in _GIVEN_SIZES:
        slot = (
            _checks.integer("max_decoded_samples", max_decoded_samples, 1),
            _checks.integer("max_decoded_channels", max_decoded_channels, 1),
        )
    root, file_list = file_root or reader.path or "", file_list_path or reader.file_list
    if not (root or file_list):
        raise ValueError("the decoder needs file_root, the folder of the sounds")
    lists = {files.locate("file_list", one) for one in (file_list_path, reader.file_list) if one}
    if len(lists) > 1:
        raise ValueError(
            f"readers.file has the list {reader.file_list}, and decoders.audio has "
            f"{file_list_path}; pass the same one to both"
        )
    # After resampling, it is the result that must fit.
    limits = (slot[0] if slot and not rate else math.inf), (slot[1] if slot else math.inf)
    sounds = Sounds(root, file_list, flag("downmix", downmix), limits)
    rules = ShardArguments(pad_last_batch_repeated=False) | reader.sharding | sharding
    graph.set_supply(Reading(sounds, Sharding.parse(rules), graph))

    def extent() -> Extent:
        if slot:
            return Extent(slot)
        frames, channels, rates = sounds.headers.T
        return Extent((int(frames.max()), int(channels.max())), seconds=(frames / rates).max())

    rates = Node(
        graph, "rates", (), Layout.NONE, np.dtype("i8"), 0, lambda: Extent((1,)), key=RATES
    )
    node = Node(graph, "decoders.audio", (), Layout.NHW, np.dtype("f4"), 0, extent, rate=rates)
    if not rate:
        return node
    return resample(
        node, resample_rate=rate, resample_hint=slot[0] if slot else -1, quality=quality
    )


def _window(area: Sequence[float], ratio: Sequence[float], attempts: int) -> RandomWindow:
    return RandomWindow(
        _checks.interval("random_area", area, 0, 1),
        _checks.interval("random_aspect_ratio", ratio, 1e-6),
        _checks.integer("num_attempts", attempts, 0),
    )


def _decode(arguments: _Decoding, window: Edit | None = None, raw: bool = False) -> Node:
    graph = current_graph()
    rest: Any = {name: value for name, value in arguments.items() if name not in _NOT_FOR_DECODING}
    if graph.reader is None:
        readers.file()
    reader = graph.reader
    assert reader is not None
    paths = rest.pop("file_root", ""), rest.pop("path", ""), reader.path
    color = Color.parse("output_type", rest.pop("output_type", rest.pop("color_format", 0)))
    policy = DecodeSize.parse(
        "decode_size_policy", rest.pop("decode_size_policy", DecodeSize.USER_GIVEN_SIZE_ORIG)
    )
    most = [length(n, rest.pop(n, 0)) for n in ("max_decoded_height", "max_decoded_width")]
    height, width = (side or _USUAL_SLOT for side in most)
    sharding = Sharding.parse(reader.sharding | rest)
    if (path := paths[0] or paths[1] or paths[2]) is None:
        raise ValueError("the decoder needs file_root, the folder of the images")

    repeated = {
        name: value for name, value in arguments.items() if name == reader.repeated and value
    }
    dataset = reader.open(path, channels_of(color), **repeated)
    if graph.box_crop and (window is not graph.box_crop or not dataset.has_boxes):
        raise ValueError("random_bbox_crop needs a reader that has boxes, and decoders.image_slice")
    if raw:
        if not isinstance(dataset, Records):
            raise ValueError("image_raw needs readers.tfrecord")
        dataset.raw_size = height, width
    graph.set_supply(Reading(dataset, sharding, graph))

    is_given = policy in _GIVEN_SIZES
    node = decoded(graph, color, lambda: dataset.extent(_USUAL_SLOT if is_given else 1), window)
    if policy == DecodeSize.MOST_FREQUENT_SIZE:
        sizes, counts = np.unique(dataset.sizes, axis=0, return_counts=True)
        return fitted(node, *sizes[counts.argmax()].tolist())
    return fitted(node, height, width) if is_given and any(most) else node
