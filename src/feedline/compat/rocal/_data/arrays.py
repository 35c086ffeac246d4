"""Samples that need no decoder: .npy files, and CIFAR-10's records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from feedline import _checks
from feedline._codecs.images import RawImages
from feedline._errors import BadSamples, DataError, unreadable
from feedline._runtime.ranges import Fetched, FileNames, Ranges
from feedline._runtime.workers import Workers
from feedline._sources.image_files import ImageFiles
from feedline._sources.sharded.members import decode_member
from feedline._sources.tables.tensors import TensorDataset
from feedline._types import Ints, PathLike
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._data.datasets import Dataset

CIFAR_SIDE = 32
_CIFAR_RECORD = np.dtype([("label", "u1"), ("pixels", "u1", (3, CIFAR_SIDE, CIFAR_SIDE))])


class NumpyFiles(Dataset):
    """Arrays of one type and rank. Those that are 8-bit images can take the image operators."""

    def __init__(self, root: PathLike, names: Sequence[PathLike], layout: Layout) -> None:
        folder = _checks.path("file_root", root)
        paths = [folder / name for name in names] or _files(folder, "**/*.npy")
        headers = [_header(path) for path in paths]
        self.dtype, rank = headers[0][0], len(headers[0][1])
        for path, (dtype, shape) in zip(paths, headers, strict=True):
            if (dtype, len(shape)) != (self.dtype, rank):
                raise DataError(
                    f"it holds {dtype} in {len(shape)} dimensions, "
                    f"but {paths[0].name} holds {self.dtype} in {rank}",
                    path,
                )
        self.shapes = np.array([shape for _, shape in headers], np.int64)
        self._is_planar = layout == Layout.NCHW
        channels = 0
        if self.dtype == np.uint8 and rank == 3 and layout in (Layout.NHWC, Layout.NCHW):
            counts = set(self.shapes[:, 0 if self._is_planar else 2].tolist())
            channels = counts.pop() if counts in ({1}, {3}) and self.shapes.all() else 0
        source = ImageFiles(FileNames(map(str, paths)), np.zeros(len(paths), np.int64), [])
        super().__init__(source, channels)

    def read(self, indices: Ints, workers: Workers) -> Inputs:
        ranges = self.source._select(indices, workers).images
        assert isinstance(ranges, Ranges)
        fetched = Fetched(ranges, workers)
        causes, arrays = fetched.failures(), []
        for row, index in enumerate(indices.tolist()):
            try:
                arrays.append(array := decode_member("npy", fetched.blobs[row]))
                if (array.dtype, array.shape) != (self.dtype, tuple(self.shapes[index])):
                    raise ValueError("its type or shape has changed since the pipeline was made")
            except ValueError as error:
                causes.setdefault(row, str(error))
        if causes:
            raise BadSamples(causes)
        inputs = Inputs(arrays, lambda: self._names(indices))
        if self.channels:
            axes = (1, 2, 0) if self._is_planar else (0, 1, 2)
            inputs.data = RawImages.pack([array.transpose(axes) for array in arrays])
        return inputs


def cifar10(root: PathLike, prefix: str) -> Dataset:
    parts = []
    for path in _files(_checks.path("file_root", root), f"{prefix}*"):
        if (size := path.stat().st_size) % _CIFAR_RECORD.itemsize:
            raise DataError(
                f"its {size:,} bytes are not whole records of {_CIFAR_RECORD.itemsize:,}; "
                "use the binary version of CIFAR-10",
                path,
            )
        parts.append(np.fromfile(path, _CIFAR_RECORD))
    records = np.concatenate(parts)
    return Dataset(TensorDataset(records["pixels"], records["label"])._for_images(), 3)


def _files(folder: Path, pattern: str) -> list[Path]:
    try:
        folder.stat()
    except OSError as error:
        raise unreadable(folder, error) from error
    paths = sorted(path for path in folder.glob(pattern) if path.is_file() and path.name[0] != ".")
    if not paths:
        raise DataError(f"it holds no files like {pattern}", folder)
    return paths


def _header(path: Path) -> tuple[np.dtype[Any], tuple[int, ...]]:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise unreadable(path, error) from error
    except Exception as error:  # NumPy's parser fails in many ways on damaged bytes
        raise DataError(f"it is not a .npy file of numbers ({error})", path) from None
    return array.dtype.newbyteorder("="), array.shape
