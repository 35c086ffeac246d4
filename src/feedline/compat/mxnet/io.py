"""MXNet's data iterators."""

from typing import TYPE_CHECKING

from feedline.compat.mxnet._absent import refusing
from feedline.compat.mxnet._array_iterator import NDArrayIter
from feedline.compat.mxnet._image_iterators import (
    ImageDetRecordIter,
    ImageRecordInt8Iter,
    ImageRecordIter,
    ImageRecordIter_v1,
    ImageRecordUInt8Iter,
    ImageRecordUInt8Iter_v1,
)
from feedline.compat.mxnet._protocol import DataBatch, DataDesc, DataIter
from feedline.compat.mxnet._table_iterators import CSVIter, LibSVMIter, MNISTIter
from feedline.compat.mxnet._wrappers import PrefetchingIter, ResizeIter

__all__ = [
    "CSVIter",
    "DataBatch",
    "DataDesc",
    "DataIter",
    "ImageDetRecordIter",
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
    "LibSVMIter",
    "MNISTIter",
    "NDArrayIter",
    "PrefetchingIter",
    "ResizeIter",
]

if not TYPE_CHECKING:
    __getattr__ = refusing("mx.io", {"MXDataIter": "use DataIter, the base of all iterators"})
