"""ImageRecordIter and its relatives. docs/mxnet.md describes the arguments."""

import dataclasses
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from feedline import Batch
from feedline._interface.support import PathLike, _checks, files
from feedline.compat.mxnet._arguments import extract, iterator, options
from feedline.compat.mxnet._colours import ColourOptions, Colours
from feedline.compat.mxnet._detection import Detection, DetectionOptions
from feedline.compat.mxnet._geometry import Geometry, GeometryOptions
from feedline.compat.mxnet._objects import MALFORMED, well_formed
from feedline.compat.mxnet._recipes import Augment, AugmentObjects, Mirror, Normalize
from feedline.compat.mxnet._record_iterator import LabelFields, RecordIter
from feedline.compat.mxnet._records import Records
from feedline.transforms import Transform

_NO_MEANS = (0.0,) * 4


def _names(*groups: Any) -> frozenset[str]:
    return frozenset(field.name for group in groups for field in dataclasses.fields(group))


@options
class _MeanOptions:
    mean_img: PathLike = ""
    mean_r: float = 0.0
    mean_g: float = 0.0
    mean_b: float = 0.0
    mean_a: float = 0.0
    scale: float = 1.0

    @property
    def _means(self) -> tuple[float, ...]:
        return self.mean_r, self.mean_g, self.mean_b, self.mean_a


@options
class _NormalizeOptions(_MeanOptions):
    std_r: float = 1.0
    std_g: float = 1.0
    std_b: float = 1.0
    std_a: float = 1.0
    max_random_contrast: float = 0.0
    max_random_illumination: float = 0.0

    def _normalize(self, channels: int) -> Normalize:
        deviations = [self.std_r, self.std_g, self.std_b, self.std_a][:channels]
        if 0 in deviations:
            raise ValueError(
                f"std_{'rgba'[deviations.index(0)]} must not be 0; 1 divides by nothing"
            )
        return Normalize(
            _NO_MEANS if self.mean_img else self._means,
            [self.scale / deviation for deviation in deviations],
            self.max_random_contrast,
            self.max_random_illumination,
        )


@options
class _MirrorOptions:
    mirror: bool = False
    rand_mirror: bool = False

    def _mirror(self) -> Mirror:
        return Mirror(1 if self.mirror else 0.5 if self.rand_mirror else 0)


@options
class _IndexOptions:
    path_imgidx: PathLike = ""
    seed_aug: int | None = None


@options
class _ClassificationIter(RecordIter, GeometryOptions, ColourOptions):
    def _augmenter(self) -> Transform:
        geometry = extract(Geometry, self)
        geometry.check()
        return Augment(geometry, extract(Colours, self), self._times("aug_default"))

    def _label_fields(self, records: Records, part: range) -> LabelFields:
        width = _checks.integer("label_width", self.label_width, 1)
        labels, _ = self._labels(records, part)
        return lambda rows: {"label": labels.first(rows, width)}


@options
class _IndexedIter(_ClassificationIter, _IndexOptions, _MirrorOptions):
    def _indexes(self) -> list[str]:
        paths = str(self.path_imgidx).split(";")
        return [files.locate("path_imgidx", path) for path in paths if path]

    def _augmentation_seed(self) -> int:
        return self.seed if self.seed_aug is None else self.seed_aug


@iterator
class ImageRecordIter(_IndexedIter, _NormalizeOptions):
    """Delivers augmented and normalised images from RecordIO files, with their channels first."""

    dtype: Literal["float32", "uint8", "int8"] | None = None

    def _last_steps(self) -> list[Transform]:
        if self.dtype == "uint8":
            return [self._mirror()]
        steps = [] if self.dtype == "int8" else [self._normalize(self.data_shape[0])]
        self._mean = self._mean_image(self.mean_img)
        return [self._mirror(), *steps]

    def _finished(self, loaded: Batch) -> NDArray[Any]:
        if self.dtype != "int8":
            return super()._finished(loaded)
        means = np.array(self._means)[: self.data_shape[0], None, None]
        mean = means if self._mean is None else self._mean
        rounded = np.trunc(mean + np.copysign(0.5, mean)).clip(-512, 512).astype(np.int16)
        images: NDArray[np.int8] = loaded.image.view(np.int8)
        for pixels, result, mirrored in zip(loaded.image, images, loaded.mirrored, strict=True):
            result[...] = (pixels - (rounded[..., ::-1] if mirrored else rounded)).clip(-128, 127)
        return images


@iterator
class ImageRecordInt8Iter(ImageRecordIter):
    """ImageRecordIter with `dtype="int8"`."""

    dtype: Literal["int8"] = "int8"


@iterator
class ImageRecordUInt8Iter(_IndexedIter):
    """ImageRecordIter without the normalisation."""

    _IGNORED = _names(_NormalizeOptions) | {"dtype"}

    def _last_steps(self) -> list[Transform]:
        return [self._mirror()]


@iterator
class ImageRecordIter_v1(_ClassificationIter, _MirrorOptions, _NormalizeOptions):
    """ImageRecordIter for float32, without an index."""

    dtype: Literal["float32"] | None = None

    _IGNORED = _names(_IndexOptions)

    def _last_steps(self) -> list[Transform]:
        steps: list[Transform] = [self._mirror(), self._normalize(self.data_shape[0])]
        self._mean = self._mean_image(self.mean_img)
        return steps


@iterator
class ImageRecordUInt8Iter_v1(_ClassificationIter):
    """ImageRecordUInt8Iter without an index, and without mirroring."""

    dtype: Literal["uint8"] | None = None

    _IGNORED = _names(_IndexOptions, _MirrorOptions, _NormalizeOptions)

    def _last_steps(self) -> list[Transform]:
        return []


@iterator
class ImageDetRecordIter(RecordIter, DetectionOptions, _MeanOptions):
    """Delivers augmented images from RecordIO files, with their objects.

    A row of the label is [channels, height, width, n, the n values of the label, padding].
    """

    path_imgrec: PathLike = "./data/imgrec.rec"
    aug_seq: str = "det_aug_default"
    label_width: int = -1
    label_pad_width: int = 0
    label_pad_value: float = -1.0
    std_r: float = 0.0
    std_g: float = 0.0
    std_b: float = 0.0
    std_a: float = 0.0
    dtype: Literal["float32"] | None = None

    _IGNORED = _names(_IndexOptions)

    def _label_fields(self, records: Records, part: range) -> LabelFields:
        labels, longest = self._labels(records, part)
        if not (fits := well_formed(labels, np.array(part))).all():
            where = f" in {self.path_imglist}" if self.path_imglist else ""
            raise records._error(part[fits.argmin()], f"its label{where} {MALFORMED}")
        if 0 < self.label_pad_width < longest:
            raise ValueError(
                f"label_pad_width is {self.label_pad_width}, but a label has {longest} values"
            )
        self._padded_width = max(self.label_pad_width, longest)
        return lambda rows: {"label": labels.padded(rows), "label_length": labels.counts[rows]}

    def _augmenter(self) -> Transform:
        detection = extract(Detection, self)
        detection.check()
        times = self._times("det_aug_default")
        return AugmentObjects(detection, times, self._padded_width, self.label_pad_value)

    def _last_steps(self) -> list[Transform]:
        mean = self._mean_image(self.mean_img)
        self._mean = None if any(self._means) else mean
        deviations = self.std_r, self.std_g, self.std_b, self.std_a
        return [
            Normalize(self._means, [self.scale / (std if std > 0 else 1) for std in deviations])
        ]
