"""The public names of containers."""

from feedline._sources.opening import open
from feedline._sources.parquet import Parquet
from feedline._sources.tfrecord import TFRecord
from feedline._sources.webdataset import WebDataset

__all__ = ["Parquet", "TFRecord", "WebDataset", "open"]
