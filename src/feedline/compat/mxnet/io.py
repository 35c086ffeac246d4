"""MXNet's data iterators. They take keyword arguments only, and raise MXNetError."""

from feedline.compat.mxnet._image_iterators import (
    ImageDetRecordIter,
    ImageRecordIter,
    ImageRecordIter_v1,
    ImageRecordUInt8Iter,
    ImageRecordUInt8Iter_v1,
)
from feedline.compat.mxnet._protocol import DataBatch, DataDesc, DataIter
from feedline.compat.mxnet._table_iterators import CSVIter, LibSVMIter, MNISTIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
    "LibSVMIter",
    "MNISTIter",
]
