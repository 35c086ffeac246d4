"""ImageDetIter, which calls a list of augmenters on each image and its objects."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray as NumPyArray

from feedline import Location
from feedline._interface.support import PathLike
from feedline.compat.mxnet._array_iterator import LastBatch
from feedline.compat.mxnet._failures import MXNetDataError, log
from feedline.compat.mxnet._objects import MALFORMED
from feedline.compat.mxnet._protocol import DataDesc
from feedline.compat.mxnet.base import MXNetError
from feedline.compat.mxnet.image._detection_augmenters import CreateDetAugmenter, Label
from feedline.compat.mxnet.image._iterator import ImageIter, Sample
from feedline.compat.mxnet.ndarray import NDArray

_LEAST_OBJECT_WIDTH = 5


class ImageDetIter(ImageIter):
    """Delivers batches of images with their objects, as ImageIter does for classification.

    A stored label is `[header width, object width, ..., object, object, ...]`. A batch's label has
    the shape (batch, most objects, object width), with rows of -1 as padding. `aug_list` holds
    DetAugmenters, and is by default `CreateDetAugmenter(data_shape, **kwargs)`.

    Attributes:
        label_shape: the most objects of any image, and the width of one.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: PathLike | None = None,
        path_imglist: PathLike | None = None,
        path_root: PathLike | None = None,
        path_imgidx: PathLike | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: list[Any] | None = None,
        imglist: list[Any] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: LastBatch = "pad",
        *,
        on_error: str = "raise",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            batch_size,
            data_shape,
            path_imgrec=path_imgrec,
            path_imglist=path_imglist,
            path_root=path_root,
            path_imgidx=path_imgidx,
            shuffle=shuffle,
            part_index=part_index,
            num_parts=num_parts,
            aug_list=[],
            imglist=imglist,
            data_name=data_name,
            last_batch_handle=last_batch_handle,
            on_error=on_error,
        )
        self.auglist = self._augmenters(CreateDetAugmenter, aug_list, kwargs)
        self.label_shape = self._estimate_label_shape()
        self.provide_label = [DataDesc(label_name, (batch_size, *self.label_shape))]

    def augmentation_transform(self, data: NDArray, label: Label) -> Any:  # type: ignore[override]
        """Applies `auglist` to an image and its objects."""
        for augmenter in self.auglist:
            data, label = augmenter(data, label)
        return data, label

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        """Changes the shapes of the batches. For a new `data_shape`, replace `auglist` too."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [DataDesc(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            shape = (self.batch_size, *label_shape)
            self.provide_label = [DataDesc(self.provide_label[0][0], shape)]

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Raises ValueError unless the shape has room for all objects, and their width."""
        most, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < most or label_shape[1] != width:
            raise ValueError(f"label_shape must be (at least {most}, {width}), not {label_shape}")

    def sync_label_shape(self, it: "ImageDetIter", verbose: bool = False) -> "ImageDetIter":
        """Gives this iterator and `it` the larger of their label shapes, and returns `it`."""
        shape = max(self.label_shape[0], it.label_shape[0]), self.label_shape[1]
        it.reshape(label_shape=shape)
        self.reshape(label_shape=shape)
        if verbose:
            log.info("both iterators now have the label shape %s", shape)
        return it

    def draw_next(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Raises NotImplementedError."""
        raise NotImplementedError(
            "feedline does not have ImageDetIter.draw_next; draw a batch's boxes with Pillow, or "
            "run `feedline preview` on the .rec file"
        )

    def _estimate_label_shape(self) -> tuple[int, ...]:
        self.reset()
        shapes = {}
        for label in self._stored_labels():
            with self._skipping():
                shapes[self._parse_label(label).shape] = self._location
        self.reset()
        if not shapes:
            raise MXNetError("ImageDetIter has no sample with a label that can be read")
        (_, width), *_ = shapes
        for (_, other), location in shapes.items():
            if other != width:
                cause = f"its objects have {other} numbers, and those of others have {width}"
                raise MXNetDataError.of(location.error(cause))
        return max(1, *(count for count, _ in shapes)), width

    def _stored_labels(self) -> Iterator[Any]:
        """Yields each sample's label. Listed images are not read for that."""
        if self.imgrec is None and type(self).next_sample is ImageIter.next_sample:
            for label, name in map(self.imglist.get, self.seq or ()):
                self._location = Location(self._path_of(name))
                yield label
            return
        with contextlib.suppress(StopIteration):
            while True:
                with self._skipping():
                    yield self.next_sample()[0]

    def _parse_label(self, label: Any) -> Label:
        """Returns a row for each object that has an area."""
        stored = np.ravel(label).astype(np.float32)
        header, width = stored[:2].tolist() if len(stored) > 1 else (0, 0)
        is_sound = 2 <= header <= len(stored) and width >= _LEAST_OBJECT_WIDTH
        if not is_sound or header % 1 or width % 1 or (len(stored) - header) % width:
            raise self._bad(f"its label {MALFORMED}")
        objects = stored[int(header) :].reshape(-1, int(width))
        return objects[(objects[:, 3:5] > objects[:, 1:3]).all(axis=1)]

    def _augmented(self, label: Any, file: bytes) -> list[Sample]:
        image = self.imdecode(file)
        if not self._is_wanted([image]):
            return []
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        objects, (most, width) = np.array(objects), self.label_shape
        if objects.ndim != 2 or len(objects) > most or objects.shape[1] != width:
            raise self._bad(
                f"its label has the shape {objects.shape} after the augmenters, but label_shape "
                f"is {self.label_shape}; make room with reshape()"
            )
        return [self._finished(image, objects)]

    def _batch_of(self, labels: list[NumPyArray[Any]]) -> NumPyArray[np.float32]:
        batch = np.full((len(labels), *self.label_shape), -1, np.float32)
        for row, objects in zip(batch, labels, strict=True):
            row[: len(objects)] = objects
        return batch
