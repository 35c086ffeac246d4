"""Readers say what format the data has. The decoder that follows opens it.

Labels and boxes come with every batch, so what is returned for them is a placeholder.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from feedline import DataError
from feedline._interface.formats import unchecked_folder, unchecked_list
from feedline._interface.support import PathLike, _checks
from feedline.compat.rocal._absent import absent
from feedline.compat.rocal._arguments import flag
from feedline.compat.rocal._constants import Color, Layout, MissingComponent
from feedline.compat.rocal._data import arrays
from feedline.compat.rocal._data.coco import Annotated
from feedline.compat.rocal._data.datasets import Dataset, Reader
from feedline.compat.rocal._data.reading import Reading
from feedline.compat.rocal._data.records import Archives, NumberedRecordIO, Records
from feedline.compat.rocal._data.sharding import ShardArguments, Sharding
from feedline.compat.rocal._graph import Extent, Node, current_graph
from feedline.compat.rocal._operators.labels import Placeholder
from feedline.compat.rocal._operators.nodes import fixed
from feedline.compat.rocal._operators.sources import decoded

__all__ = ["cifar10", "coco", "file", "mxnet", "numpy", "tfrecord", "webdataset"]

caffe, caffe2 = (absent(f"readers.{name}", "Caffe LMDB readers") for name in ("caffe", "caffe2"))
video, video_resize, sequence_reader = (
    absent(f"readers.{name}", "video") for name in ("video", "video_resize", "sequence_reader")
)


def file(
    file_root: PathLike = "",
    file_filters: Any = None,
    file_list: PathLike = "",
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, Placeholder]:
    """A folder for each class, or a list of `path label`. As in rocAL, `file_filters` is unused."""

    def open_(root: PathLike, channels: int) -> Dataset:
        source = unchecked_list(file_list, root or None) if file_list else unchecked_folder(root)
        return Dataset(source, channels)

    _choose(Reader("labelReader", open_, file_root or ("" if file_list else None), sharding))
    return [], []


def coco(
    annotations_file: PathLike = "",
    ltrb: bool = True,
    masks: bool = False,
    ratio: bool = False,
    avoid_class_remapping: bool = False,
    pixelwise_masks: bool = False,
    is_box_encoder: bool = False,
    is_box_iou_matcher: bool = False,
    aspect_ratio_grouping: bool = False,
    file_root: PathLike | None = None,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, Placeholder, Placeholder]:
    """The images that have objects. Categories are numbered from 1, as the file lists them.

    As in rocAL, `ratio` and `pixelwise_masks` are unused. So are the two `is_box_*`: calling the
    operator is enough.
    """
    opener = functools.partial(
        Annotated,
        annotations_file,
        flag("masks", masks),
        not flag("avoid_class_remapping", avoid_class_remapping),
        flag("aspect_ratio_grouping", aspect_ratio_grouping),
    )
    _choose(Reader("COCOReader", opener, file_root, sharding, gives_sizes=not flag("ltrb", ltrb)))
    return [], [], []


def mxnet(path: PathLike, device: Any = None, **sharding: Unpack[ShardArguments]) -> Placeholder:
    """A folder of RecordIO files."""

    def open_(folder: PathLike, channels: int) -> Dataset:
        source = NumberedRecordIO(folder)
        if "label" not in source.schema:
            raise DataError("it holds boxes, which rocAL does not read; use fl.RecordIO", folder)
        return Dataset(source, channels)

    _choose(Reader("MXNETReader", open_, path, sharding))
    return []


def tfrecord(
    path: PathLike,
    user_feature_key_map: Mapping[str, str],
    features: Mapping[str, Any],
    reader_type: int = 0,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> dict[str, Any]:
    """A folder of tf.Example records: with a label each, or with boxes if `reader_type` is 1."""
    detection = bool(_checks.integer("reader_type", reader_type, 0, 1))
    name = "TFRecordReaderDetection" if detection else "TFRecordReaderClassification"
    _choose(
        Reader(name, functools.partial(Records, user_feature_key_map, detection), path, sharding)
    )
    return {**features, "image/encoded": [], "image/class/label": []}


def webdataset(
    path: PathLike,
    index_paths: Any = "",
    ext: Sequence[Collection[str]] | None = None,
    missing_components_behavior: MissingComponent = MissingComponent.MISSING_COMPONENT_ERROR,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Placeholder:
    """A folder of tar files. feedline makes and keeps its own index, so `index_paths` is unused.

    Args:
        ext: the components, such as [{"jpg", "cls"}]. Those of a set are taken in sorted order.
    """
    missing = MissingComponent.parse("missing_components_behavior", missing_components_behavior)
    extensions: list[str] = []
    for group in ext or [["jpg", "jpeg", "png"]]:
        members = sorted(group) if isinstance(group, set | frozenset) else group
        extensions += members.split(";") if isinstance(members, str) else members
    opener = functools.partial(Archives, extensions, missing)
    _choose(Reader("WebDataset", opener, path, sharding))
    return []


def numpy(
    file_root: PathLike = "",
    files: Sequence[PathLike] = (),
    output_layout: Layout = Layout.NONE,
    seed: int = 0,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Node:
    """The .npy files below a folder. No decoder follows. The pipeline's seed decides the order."""
    layout = Layout.parse("output_layout", output_layout)
    dataset = arrays.NumpyFiles(file_root, files, layout)
    extent = Extent(tuple(dataset.shapes.max(axis=0).tolist()))
    if dataset.channels:
        sizes = dataset.shapes[:, 1:] if layout == Layout.NCHW else dataset.shapes[:, :2]
        extent = Extent(tuple(sizes.max(axis=0).tolist()), sizes)
    graph = current_graph()
    graph.set_supply(Reading(dataset, Sharding.parse(sharding), graph))
    dtype = np.dtype(dataset.dtype)
    return Node(graph, "readers.numpy", (), layout, dtype, dataset.channels, lambda: extent)


def cifar10(
    file_root: PathLike = "",
    image_type: Color = Color.RGB_PLANAR,
    filename_prefix: str = "data_batch_",
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Node:
    """CIFAR-10's binary files. No decoder follows."""
    color = Color.parse("image_type", image_type, Color.RGB_PLANAR, Color.RGB, Color.BGR)
    graph, dataset = current_graph(), arrays.cifar10(file_root, filename_prefix)
    graph.set_supply(Reading(dataset, Sharding.parse(sharding), graph))
    return decoded(graph, color, fixed(arrays.CIFAR_SIDE, arrays.CIFAR_SIDE))


def _choose(reader: Reader) -> None:
    Sharding.parse(reader.sharding)
    # rocAL ignores these on a reader, and scripts pass the opposite of what the decoder assumes.
    reader.sharding.pop("stick_to_shard", None)
    reader.sharding.pop("pad_last_batch", None)
    current_graph().reader = reader
