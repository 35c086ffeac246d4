"""Samples that need no decoder: .npy files, and CIFAR-10's records."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from feedline import CIFAR, BadSamples, DataError
from feedline._interface.engine import FileNames, RawImages, Workers
from feedline._interface.formats import NumpyFiles as Arrays
from feedline._interface.support import Ints, PathLike, PlacedCause, _checks, unreadable
from feedline.compat.rocal._batches import Inputs
from feedline.compat.rocal._constants import Layout
from feedline.compat.rocal._data.datasets import Dataset

CIFAR_SIDE = 32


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
        source = Arrays(FileNames(map(str, paths)), np.zeros(len(paths), np.int64), [])
        super().__init__(source, channels)
        self._partners: dict[str, NumpyFiles] = {}

    def pair_with(self, other: "NumpyFiles") -> str:
        """Adds another reader's file i to each sample i. Returns its key in `Inputs.others`."""
        if len(other) != len(self):
            raise ValueError(
                f"the numpy readers of a pipeline must have equally many files, not {len(self):,} "
                f"and {len(other):,}"
            )
        key = f"numpy {len(self._partners)}"
        self._partners[key] = other
        return key

    def read(self, indices: Ints, workers: Workers) -> Inputs:
        inputs = Inputs(self._arrays(indices, workers), lambda: self._names(indices))
        for key, other in self._partners.items():
            try:
                inputs.others[key] = other._arrays(indices, workers)
            except BadSamples as bad:
                errors = {
                    r: other.source._error(int(indices[r]), why) for r, why in bad.causes.items()
                }
                raise BadSamples({row: PlacedCause.of(e) for row, e in errors.items()}) from None
        return inputs

    def _arrays(self, indices: Ints, workers: Workers) -> RawImages | list[NDArray[Any]]:
        arrays = self.source.read(indices, workers)["data"]
        causes = {
            row: "its type or shape has changed since the pipeline was made"
            for row, (array, shape) in enumerate(zip(arrays, self.shapes[indices], strict=True))
            if (array.dtype, array.shape) != (self.dtype, tuple(shape))
        }
        if causes:
            raise BadSamples(causes)
        if not self.channels:
            return list(arrays)
        axes = (1, 2, 0) if self._is_planar else (0, 1, 2)
        return RawImages.pack([array.transpose(axes) for array in arrays])


def cifar10(root: PathLike, prefix: str) -> Dataset:
    return Dataset(CIFAR(_files(_checks.path("file_root", root), f"{prefix}*")), 3)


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
