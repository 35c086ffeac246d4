"""rocAL's readers. Most only choose the format, and the decoder that follows opens the data.

Labels and boxes come with every batch, so what is returned for them is a placeholder.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Unpack

import numpy as np

from feedline import DataError
from feedline._interface.formats import unchecked_folder, unchecked_list
from feedline._interface.support import PathLike, _checks
from feedline.compat.rocal._arguments import flag
from feedline.compat.rocal._constants import Color, Layout, MissingComponent
from feedline.compat.rocal._data import arrays
from feedline.compat.rocal._data.caffe import CaffeRecords
from feedline.compat.rocal._data.coco import Annotated
from feedline.compat.rocal._data.datasets import Dataset, Reader
from feedline.compat.rocal._data.reading import Reading
from feedline.compat.rocal._data.records import Archives, NumberedRecordIO, Records
from feedline.compat.rocal._data.sharding import ShardArguments, Sharding
from feedline.compat.rocal._graph import Extent, Node, current_graph
from feedline.compat.rocal._operators.labels import Placeholder
from feedline.compat.rocal._operators.nodes import fixed
from feedline.compat.rocal._operators.sources import decoded
from feedline.compat.rocal._sequence_readers import sequence_reader, video, video_resize

__all__ = [
    "caffe",
    "caffe2",
    "cifar10",
    "coco",
    "file",
    "mxnet",
    "numpy",
    "sequence_reader",
    "tfrecord",
    "video",
    "video_resize",
    "webdataset",
]


def file(
    file_root: PathLike = "",
    file_filters: Any = None,
    file_list: PathLike = "",
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, Placeholder]:
    """Reads a folder for each class, or a list of `path label`. `file_filters` has no effect."""

    def open_(root: PathLike, channels: int) -> Dataset:
        source = unchecked_list(file_list, root or None) if file_list else unchecked_folder(root)
        return Dataset(source, channels)

    path = file_root or ("" if file_list else None)
    _choose(Reader("labelReader", open_, path, sharding, file_list=file_list))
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
    polygon_masks: bool = False,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, Placeholder, Placeholder]:
    """Reads the images that have objects. Categories are numbered from 1, in the file's order.

    Args:
        ltrb: False gives boxes as x, y, width and height.
        masks, polygon_masks: add polygons for `get_mask_coordinates`, and leave out crowds.
        pixelwise_masks: adds class maps for `get_pixelwise_labels`.
        ratio, is_box_encoder, is_box_iou_matcher: have no effect. Calling the operator is enough.
    """
    opener = functools.partial(
        Annotated,
        annotations_file,
        flag("masks", masks) | flag("polygon_masks", polygon_masks),
        flag("pixelwise_masks", pixelwise_masks),
        not flag("avoid_class_remapping", avoid_class_remapping),
        flag("aspect_ratio_grouping", aspect_ratio_grouping),
    )
    _choose(Reader("COCOReader", opener, file_root, sharding, gives_sizes=not flag("ltrb", ltrb)))
    return [], [], []


def caffe(
    path: PathLike,
    bbox: bool = False,
    *,
    channel_order: Literal["BGR", "RGB"] | None = None,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, ...]:
    """Reads an LMDB database of Caffe's Datum records, or with `bbox` of AnnotatedDatum records.

    Args:
        channel_order: for records that hold raw colour pixels, as for `fl.LMDB`.
    """
    return _choose_lmdb("caffe", path, flag("bbox", bbox), channel_order, sharding)


def caffe2(
    path: PathLike,
    bbox: bool = False,
    *,
    channel_order: Literal["BGR", "RGB"] | None = None,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> tuple[Placeholder, ...]:
    """Reads an LMDB database of Caffe2's TensorProtos records. The arguments are `caffe`'s."""
    return _choose_lmdb("caffe2", path, flag("bbox", bbox), channel_order, sharding)


def mxnet(path: PathLike, device: Any = None, **sharding: Unpack[ShardArguments]) -> Placeholder:
    """Reads a folder of RecordIO files."""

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
    """Reads a folder of TFRecord files: with a label each, or with boxes if `reader_type` is 1."""
    detection = bool(_checks.integer("reader_type", reader_type, 0, 1))
    name = "TFRecordReaderDetection" if detection else "TFRecordReaderClassification"
    opener = functools.partial(Records, user_feature_key_map, detection)
    _choose(Reader(name, opener, path, sharding, repeated="user_feature_key_map"))
    return {**features, "image/encoded": [], "image/class/label": []}


def webdataset(
    path: PathLike,
    index_paths: PathLike = "",
    ext: Sequence[Collection[str]] | None = None,
    missing_components_behavior: MissingComponent = MissingComponent.MISSING_COMPONENT_ERROR,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Placeholder:
    """Reads a folder of tar files.

    Args:
        index_paths: a folder with an index for each tar file. Only the samples in those are read.
        ext: the components, such as [{"jpg", "cls"}]. Those of a set are taken in sorted order.
    """
    missing = MissingComponent.parse("missing_components_behavior", missing_components_behavior)
    extensions: list[str] = []
    for group in ext or [["jpg", "jpeg", "png"]]:
        members = sorted(group) if isinstance(group, set | frozenset) else group
        extensions += members.split(";") if isinstance(members, str) else members
    opener = functools.partial(Archives, extensions, missing, index_path=index_paths)
    _choose(Reader("WebDataset", opener, path, sharding, repeated="index_path"))
    return []


def numpy(
    file_root: PathLike = "",
    files: Sequence[PathLike] = (),
    output_layout: Layout = Layout.NONE,
    seed: int | None = None,
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Node:
    """Reads the .npy files below a folder. No decoder follows.

    A pipeline may have several of these readers, as for volumes and their labels. Their files pair
    up in sorted order.

    Args:
        seed: decides the shuffle, in place of the pipeline's seed.
    """
    layout, graph = Layout.parse("output_layout", output_layout), current_graph()
    dataset, rules, key = (
        arrays.NumpyFiles(file_root, files, layout),
        Sharding.parse(sharding),
        None,
    )
    if seed is not None:
        dataset.seed = _checks.integer("seed", seed, -(2**63), 2**64 - 1) % 2**64
    extent = Extent(tuple(dataset.shapes.max(axis=0).tolist()))
    if dataset.channels:
        sizes = dataset.shapes[:, 1:] if layout == Layout.NCHW else dataset.shapes[:, :2]
        extent = Extent(tuple(sizes.max(axis=0).tolist()), sizes)
    first = graph.supply
    if isinstance(first, Reading) and isinstance(first.dataset, arrays.NumpyFiles):
        if (first.sharding, first.dataset.seed) != (rules, dataset.seed):
            raise ValueError(
                "the numpy readers of a pipeline need the same seed, shuffle and shard"
            )
        key = first.dataset.pair_with(dataset)
    else:
        graph.set_supply(Reading(dataset, rules, graph))
    graph.reader_name, dtype = "NumpyReader", np.dtype(dataset.dtype)
    return Node(
        graph, "readers.numpy", (), layout, dtype, dataset.channels, lambda: extent, key=key
    )


def cifar10(
    file_root: PathLike = "",
    image_type: Color = Color.RGB_PLANAR,
    filename_prefix: str = "data_batch_",
    device: Any = None,
    **sharding: Unpack[ShardArguments],
) -> Node:
    """Reads CIFAR-10's binary files. No decoder follows."""
    color = Color.parse("image_type", image_type, Color.RGB_PLANAR, Color.RGB, Color.BGR)
    graph, dataset = current_graph(), arrays.cifar10(file_root, filename_prefix)
    graph.set_supply(Reading(dataset, Sharding.parse(sharding), graph))
    graph.reader_name = "labelReader"
    return decoded(graph, color, fixed(arrays.CIFAR_SIDE, arrays.CIFAR_SIDE))


def _choose_lmdb(
    layout: Literal["caffe", "caffe2"],
    path: PathLike,
    detection: bool,
    channel_order: Literal["BGR", "RGB"] | None,
    sharding: ShardArguments,
) -> tuple[Placeholder, ...]:
    opener = functools.partial(CaffeRecords, layout, detection, channel_order)
    _choose(Reader(f"{layout.title()}Reader{'Detection' * detection}", opener, path, sharding))
    return ([], [], []) if detection else ([], [])


def _choose(reader: Reader) -> None:
    Sharding.parse(reader.sharding)
    # rocAL ignores these on a reader, and scripts pass the opposite of what the decoder assumes.
    reader.sharding.pop("stick_to_shard", None)
    reader.sharding.pop("pad_last_batch", None)
    current_graph().set_reader(reader)
