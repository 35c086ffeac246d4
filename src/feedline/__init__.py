"""feedline turns the files you already have into training batches.

A source knows where samples are, transforms say what to make of each, and the loader decides the
order and delivers batches.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from feedline import transforms
    from feedline._backends.to_tensor import to_tensor
    from feedline._data.batch import Batch
    from feedline._data.descriptors import Allocator, Requirements, TensorBatchData
    from feedline._data.tensor_batch import TensorBatch, as_tensors
    from feedline._errors import BadSamples, DataError, Location, TensorBatchError
    from feedline._fields.audio import Audio
    from feedline._fields.image import Image
    from feedline._fields.mask import Mask
    from feedline._fields.objects import Boxes, Keypoints, PerObject
    from feedline._fields.raster import Raster
    from feedline._fields.run_lengths import RunLengths
    from feedline._fields.schema import Schema
    from feedline._fields.values import Label, Text, Value
    from feedline._fields.video import Video
    from feedline._loader.aspect_groups import AspectGroups
    from feedline._loader.batch_transform import BatchTransform
    from feedline._loader.length_groups import LengthGroups
    from feedline._loader.loader import Loader
    from feedline._loader.samplers import Repeated, Weighted
    from feedline._loader.single import apply, decode
    from feedline._loader.single_sound import decode_audio
    from feedline._runtime.stats import Stats
    from feedline._sources.annotated.coco import Coco
    from feedline._sources.audio_folder import AudioFolder
    from feedline._sources.base import Source
    from feedline._sources.combining.concat import Concat, Mix
    from feedline._sources.combining.splitting import split
    from feedline._sources.combining.subset import Subset
    from feedline._sources.custom.external import External
    from feedline._sources.custom.typed import Typed
    from feedline._sources.image_folder import ImageFolder
    from feedline._sources.image_list import ImageList
    from feedline._sources.layouts.matched_files import Files
    from feedline._sources.layouts.table import Table
    from feedline._sources.layouts.voc import Voc
    from feedline._sources.layouts.yolo import Yolo
    from feedline._sources.lmdb.source import LMDB
    from feedline._sources.numpy_folder import NumpyFolder
    from feedline._sources.opening import open
    from feedline._sources.records.recordio import RecordIO
    from feedline._sources.sharded.parquet import Parquet
    from feedline._sources.sharded.tfrecord import TFRecord
    from feedline._sources.sharded.webdataset import WebDataset
    from feedline._sources.tables.cifar import CIFAR
    from feedline._sources.tables.csv import CSV
    from feedline._sources.tables.libsvm import LibSVM
    from feedline._sources.tables.mnist import MNIST
    from feedline._sources.tables.tensors import TensorDataset
    from feedline._sources.videos.decoding import decode_video
    from feedline._sources.videos.folder import VideoFolder
    from feedline._sources.videos.frames import VideoFrames

__version__ = "0.1.0"

__all__ = [
    "CIFAR",
    "CSV",
    "LMDB",
    "MNIST",
    "Allocator",
    "AspectGroups",
    "Audio",
    "AudioFolder",
    "BadSamples",
    "Batch",
    "BatchTransform",
    "Boxes",
    "Coco",
    "Concat",
    "DataError",
    "External",
    "Files",
    "Image",
    "ImageFolder",
    "ImageList",
    "Keypoints",
    "Label",
    "LengthGroups",
    "LibSVM",
    "Loader",
    "Location",
    "Mask",
    "Mix",
    "NumpyFolder",
    "Parquet",
    "PerObject",
    "Raster",
    "RecordIO",
    "Repeated",
    "Requirements",
    "RunLengths",
    "Schema",
    "Source",
    "Stats",
    "Subset",
    "TFRecord",
    "Table",
    "TensorBatch",
    "TensorBatchData",
    "TensorBatchError",
    "TensorDataset",
    "Text",
    "Typed",
    "Value",
    "Video",
    "VideoFolder",
    "VideoFrames",
    "Voc",
    "WebDataset",
    "Weighted",
    "Yolo",
    "apply",
    "as_tensors",
    "decode",
    "decode_audio",
    "decode_video",
    "open",
    "split",
    "to_tensor",
    "transforms",
]

# A name's module is imported when the name is first used, so a program pays only for what it uses.
_NAMES_BY_MODULE = {
    "_backends.to_tensor": ["to_tensor"],
    "_data.batch": ["Batch"],
    "_data.descriptors": ["Allocator", "Requirements", "TensorBatchData"],
    "_data.tensor_batch": ["TensorBatch", "as_tensors"],
    "_errors": ["BadSamples", "DataError", "Location", "TensorBatchError"],
    "_fields.audio": ["Audio"],
    "_fields.image": ["Image"],
    "_fields.mask": ["Mask"],
    "_fields.objects": ["Boxes", "Keypoints", "PerObject"],
    "_fields.raster": ["Raster"],
    "_fields.run_lengths": ["RunLengths"],
    "_fields.schema": ["Schema"],
    "_fields.values": ["Label", "Text", "Value"],
    "_sources.audio_folder": ["AudioFolder"],
    "_sources.base": ["Source"],
    "_sources.custom.typed": ["Typed"],
    "_sources.numpy_folder": ["NumpyFolder"],
    "_sources.tables.cifar": ["CIFAR"],
    "_loader.aspect_groups": ["AspectGroups"],
    "_loader.batch_transform": ["BatchTransform"],
    "_loader.length_groups": ["LengthGroups"],
    "_loader.loader": ["Loader"],
    "_loader.samplers": ["Repeated", "Weighted"],
    "_loader.single": ["apply", "decode"],
    "_loader.single_sound": ["decode_audio"],
    "_runtime.stats": ["Stats"],
    "_sources.annotated.coco": ["Coco"],
    "_sources.combining.concat": ["Concat", "Mix"],
    "_sources.custom.external": ["External"],
    "_sources.image_folder": ["ImageFolder"],
    "_sources.image_list": ["ImageList"],
    "_sources.layouts.matched_files": ["Files"],
    "_sources.layouts.table": ["Table"],
    "_sources.layouts.voc": ["Voc"],
    "_sources.layouts.yolo": ["Yolo"],
    "_sources.lmdb.source": ["LMDB"],
    "_sources.opening": ["open"],
    "_sources.sharded.parquet": ["Parquet"],
    "_sources.records.recordio": ["RecordIO"],
    "_sources.combining.subset": ["Subset"],
    "_sources.combining.splitting": ["split"],
    "_sources.tables.csv": ["CSV"],
    "_sources.tables.libsvm": ["LibSVM"],
    "_sources.tables.mnist": ["MNIST"],
    "_sources.tables.tensors": ["TensorDataset"],
    "_sources.sharded.tfrecord": ["TFRecord"],
    "_sources.sharded.webdataset": ["WebDataset"],
    "_fields.video": ["Video"],
    "_sources.videos.decoding": ["decode_video"],
    "_sources.videos.folder": ["VideoFolder"],
    "_sources.videos.frames": ["VideoFrames"],
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "transforms":
            return importlib.import_module("feedline.transforms")
        if name not in _HOMES:
            raise AttributeError(f"module 'feedline' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"feedline.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
