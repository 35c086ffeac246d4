"""feedline turns the files you already have into training batches.

A source knows where samples are, transforms say what to make of each, and the loader decides the
order and delivers batches.
"""

from feedline import transforms
from feedline._containers.batch import Batch
from feedline._containers.descriptors import Allocator, Requirements, TensorBatchData
from feedline._containers.tensor_batch import TensorBatch, as_tensors
from feedline._errors import DataError, TensorBatchError
from feedline._exports_archives import *
from feedline._exports_rocal import *
from feedline._exports_runs import *
from feedline._exports_tables import *
from feedline._exports_transforms import *
from feedline._loader.loader import Loader
from feedline._loader.single import apply, decode
from feedline._sources.image_folder import ImageFolder
from feedline._sources.image_list import ImageList
from feedline._sources.recordio import RecordIO

__version__ = "0.1.0"

__all__ = [
    "Allocator",
    "Batch",
    "DataError",
    "ImageFolder",
    "ImageList",
    "Loader",
    "RecordIO",
    "Requirements",
    "TensorBatch",
    "TensorBatchData",
    "TensorBatchError",
    "apply",
    "as_tensors",
    "decode",
    "transforms",
]
