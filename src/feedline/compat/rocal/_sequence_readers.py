"""The readers of videos and of folders of frames, which `readers` exports. No decoder follows."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from feedline._interface.support import PathLike, _checks
from feedline.compat.rocal._arguments import flag
from feedline.compat.rocal._constants import Color, Interpolation, Scaling
from feedline.compat.rocal._data.datasets import Dataset
from feedline.compat.rocal._data.reading import Reading
from feedline.compat.rocal._data.sequences import FrameFolders, Spacing, Videos
from feedline.compat.rocal._data.sharding import Sharding
from feedline.compat.rocal._graph import Extent, Node, current_graph
from feedline.compat.rocal._operators.geometry import resize
from feedline.compat.rocal._operators.labels import Placeholder
from feedline.compat.rocal._operators.nodes import like
from feedline.compat.rocal._operators.sources import channels_of, decoded

_LONGEST = 1 << 20


class _Unused(TypedDict, total=False):
    """The keywords that have no effect on these readers, here as in rocAL."""

    device: Any
    decoder_type: Any
    enable_frame_num: bool
    enable_timestamps: bool
    file_list_include_preceding_frame: bool
    normalized: bool
    skip_vfr_check: bool
    last_batch_policy: Any
    pad_last_batch: bool
    pad_last_batch_repeated: bool
    stick_to_shard: bool
    shard_size: int


def video(
    sequence_length: int,
    file_list_frame_num: bool = False,
    file_root: PathLike = "",
    image_type: Color = Color.RGB,
    num_shards: int = 1,
    random_shuffle: bool = False,
    step: int = 1,
    stride: int = 1,
    decoder_mode: Any = None,
    *,
    file_list: PathLike = "",
    **unused: Unpack[_Unused],
) -> Node:
    """Reads sequences of frames from videos. The last batch is filled with the last sequence.

    Args:
        file_root: a video, a folder of videos, a folder of class folders, or a .txt file with lines
            of `path label [start [end]]`. `file_list` is read in its place if it is empty.
        file_list_frame_num: whether `start` and `end` are frame numbers, and not seconds.
        num_shards, decoder_mode: have no effect. As in rocAL, one pipeline gives all sequences.
        step: the frames from one sequence's start to the next. 0 means `sequence_length`.
        stride: the frames from one member of a sequence to the next.
    """
    _refuse_unknown(unused)
    if not (path := file_root or file_list):
        raise ValueError("the video reader needs file_root")
    color, spacing = (
        Color.parse("image_type", image_type),
        _spacing(sequence_length, step or sequence_length, stride),
    )
    in_frames = flag("file_list_frame_num", file_list_frame_num)
    on_error = current_graph().on_error
    videos = Videos(path, not file_root, spacing, in_frames, channels_of(color), on_error)
    extent = Extent(videos.size, np.array([videos.size]))
    return _sequences("VideoDecoder", videos, random_shuffle, color, lambda: extent, spacing)


def video_resize(
    sequence_length: int,
    resize_width: int,
    resize_height: int,
    file_list_frame_num: bool = False,
    file_root: PathLike = "",
    image_type: Color = Color.RGB,
    num_shards: int = 1,
    random_shuffle: bool = False,
    step: int = 3,
    stride: int = 3,
    decoder_mode: Any = None,
    scaling_mode: Scaling = Scaling.SCALING_MODE_DEFAULT,
    interpolation_type: Interpolation = Interpolation.LINEAR_INTERPOLATION,
    resize_longer: int = 0,
    resize_shorter: int = 0,
    max_size: Sequence[int] = (),
    *,
    file_list: PathLike = "",
    **unused: Unpack[_Unused],
) -> tuple[Node, Placeholder]:
    """Reads sequences as `video` does, and resizes them as `fn.resize` does."""
    reading = file_list_frame_num, file_root, image_type, num_shards, random_shuffle, step, stride
    frames = video(sequence_length, *reading, file_list=file_list, **unused)
    frames.graph.reader_name = "VideoDecoderResize"
    resized = resize(
        frames,
        resize_width=resize_width,
        resize_height=resize_height,
        resize_longer=resize_longer,
        resize_shorter=resize_shorter,
        max_size=max_size,
        scaling_mode=scaling_mode,
        interpolation_type=interpolation_type,
        **like(frames),
    )
    return resized, []


def sequence_reader(
    file_root: PathLike,
    sequence_length: int,
    image_type: Color = Color.RGB,
    num_shards: int = 1,
    random_shuffle: bool = False,
    step: int = 3,
    stride: int = 1,
    **unused: Unpack[_Unused],
) -> Node:
    """Reads sequences of frames from folders of images, which are sorted by name. It has no labels.

    The arguments are those of `video`, except that a `step` of 0 means 1.
    """
    _refuse_unknown(unused)
    color, spacing = (
        Color.parse("image_type", image_type),
        _spacing(sequence_length, step or 1, stride),
    )
    folders = FrameFolders(file_root, spacing, channels_of(color))
    return _sequences("SequenceReader", folders, random_shuffle, color, folders.extent, spacing)


def _refuse_unknown(unused: _Unused) -> None:
    for name in unused.keys() - _Unused.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")


def _spacing(length: int, step: int, stride: int) -> Spacing:
    return Spacing(
        _checks.integer("sequence_length", length, 1, _LONGEST),
        _checks.integer("step", step, 1, 2**31),
        _checks.integer("stride", stride or 1, 1, 2**31),
    )


def _sequences(
    name: str,
    dataset: Dataset,
    shuffle: bool,
    color: Color,
    extent: Callable[[], Extent],
    spacing: Spacing,
) -> Node:
    graph = current_graph()
    graph.set_supply(Reading(dataset, Sharding.parse({"random_shuffle": shuffle}), graph))
    graph.reader_name = name
    return decoded(graph, color, extent, frames=spacing.length)
