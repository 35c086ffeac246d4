"""Parses the values of a database: image files, Caffe's Datum and Caffe2's TensorProtos."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from feedline._signatures import SIGNATURE_BYTES, Signature, identify
from feedline._sources.lmdb.protobuf import DELIMITED, FIXED32, Field, Malformed, Message, floats_in

_IMAGE_FILES = [
    *(Signature.JPEG, Signature.PNG, Signature.WEBP, Signature.GIF, Signature.TIFF),
    *(Signature.JPEG_2000, Signature.BMP, Signature.PNM, Signature.HEIF),
]
_IMAGE_CHANNELS = (1, 3, 4)
_MOST_NUMBERS = 1 << 16
# The numbers of the fields in Caffe's and Caffe2's .proto files.
_CHANNELS, _HEIGHT, _WIDTH, _DATA, _LABEL, _FLOAT_DATA, _ENCODED = range(1, 8)
_DATUM, _GROUPS = 1, 3
_GROUP_LABEL, _ANNOTATIONS, _BOX, _BOX_LABEL, _DIFFICULT = 1, 2, 2, 5, 6
_TENSORS, _DIMS, _FLOATS, _INT32S, _BYTES, _STRINGS, _DOUBLES, _INT64S = 1, 1, 3, 4, 5, 6, 9, 10
# A box's row is its four stored numbers, its label, and whether it is difficult.
BOX_WIDTH = 6


class Storage(NamedTuple):
    """How a record's image or array is stored."""

    form: Literal["file", "CHW", "HWC", "bytes", "floats", "tagged floats"]
    shape: tuple[int, ...] = ()

    @property
    def is_image(self) -> bool:
        return self.form in ("file", "CHW", "HWC")

    @property
    def has_raw_colors(self) -> bool:
        return self.form in ("CHW", "HWC") and self.shape[self.form.index("C")] > 1


FILE = Storage("file")


class Record(NamedTuple):
    """Where a value's image or array lies within it, and the numbers that come with it."""

    storage: Storage
    start: int
    end: int
    label: Sequence[float] = ()
    boxes: Sequence[float] = ()
    extras: Sequence[float] = ()


def image_file(value: memoryview) -> Record:
    """Takes a value as an image file, as in LSUN. The decoder finds out if it is not."""
    return Record(FILE, 0, len(value))


def caffe(value: memoryview) -> Record:
    """Parses a Datum, or the AnnotatedDatum of Caffe's SSD branch."""
    message = Message(value)
    if not any(field.wire_type == DELIMITED for field in message.fields.get(_DATUM, ())):
        return _datum(message)
    boxes: list[float] = []
    for group in message.messages(_GROUPS):
        for annotation in group.messages(_ANNOTATIONS):
            for box in annotation.messages(_BOX):
                labels = box.integer(_BOX_LABEL), group.integer(_GROUP_LABEL), 0
                boxes += [(box.floats(number) or [0])[-1] for number in range(1, 5)]
                boxes.append(next(label for label in labels if label is not None))
                boxes.append(box.integer(_DIFFICULT) or 0)
    if not all(map(math.isfinite, boxes)):
        raise Malformed("a box has a number that is not finite")
    return _datum(message.messages(_DATUM)[-1])._replace(boxes=boxes)


def caffe2(value: memoryview) -> Record:
    """Parses a TensorProtos: the image or array, the label, and any further numbers."""
    message = Message(value)
    if message.fields.keys() != {_TENSORS}:
        raise Malformed("it is not a Caffe2 TensorProtos")
    first, *others = message.messages(_TENSORS)
    record, numbers = _first_tensor(first), list(map(_numbers_of, others))
    label = numbers[0] if numbers else []
    # rocAL's detection files keep x, y, width and height in the third tensor's dimensions.
    if len(others) == 2 and not numbers[1] and (places := others[1].integers(_DIMS)):
        if len(places) != 4 * len(label):
            raise Malformed(
                f"it has {len(label)} labels, but {len(places)} numbers for their boxes"
            )
        rows = ([*places[4 * at : 4 * at + 4], each, 0] for at, each in enumerate(label))
        return record._replace(boxes=[number for row in rows for number in row])
    return record._replace(label=label, extras=[each for row in numbers[1:] for each in row])


PARSERS: dict[str, Callable[[memoryview], Record]] = {
    "images": image_file,
    "caffe2": caffe2,
    "caffe": caffe,
}


def layout_of(value: memoryview) -> str | None:
    """Returns the name in PARSERS of the one that takes this value, if any does."""
    if _is_image_file(value):
        return "images"
    for name in ("caffe2", "caffe"):
        try:
            PARSERS[name](value)
        except Malformed:
            continue
        return name
    return None


def _is_image_file(data: memoryview) -> bool:
    return identify(bytes(data[:SIGNATURE_BYTES]), _IMAGE_FILES) is not None


def _datum(datum: Message) -> Record:
    shape = tuple(datum.integer(number) or 0 for number in (_CHANNELS, _HEIGHT, _WIDTH))
    label = datum.integers(_LABEL)[-1:]
    data = datum.strings(_DATA)[-1:]
    if not data or data[0].start == data[0].end:
        return _float_array(datum, _FLOAT_DATA, shape)._replace(label=label)
    if datum.integer(_ENCODED):
        record = Record(FILE, data[0].start, data[0].end)
    else:
        form = "CHW" if shape[0] in _IMAGE_CHANNELS else "bytes"
        record = _raw_or_file(datum, data[0], Storage(form, shape))  # type: ignore[arg-type]
    # Many forks of Caffe keep a label of several numbers in float_data.
    floats = _limited(datum.floats(_FLOAT_DATA))
    return record._replace(label=label or floats, extras=floats if label else ())


def _first_tensor(tensor: Message) -> Record:
    shape = tuple(tensor.integers(_DIMS))
    if len(strings := tensor.strings(_STRINGS)) == 1:
        return Record(FILE, strings[0].start, strings[0].end)
    if not (data := tensor.strings(_BYTES)):
        return _float_array(tensor, _FLOATS, shape)
    storage = Storage("bytes", shape)
    if len(shape) == 2:
        storage = Storage("HWC", (*shape, 1))
    elif len(shape) == 3 and (shape[0] in _IMAGE_CHANNELS) != (shape[2] in _IMAGE_CHANNELS):
        storage = Storage("CHW" if shape[0] in _IMAGE_CHANNELS else "HWC", shape)
    return _raw_or_file(tensor, data[-1], storage)


def _raw_or_file(message: Message, data: Field, storage: Storage) -> Record:
    """Tells pixels from an image file, which some writers give a shape and do not mark."""
    _, start, end = data
    fits = _has_size(storage.shape, end - start)
    if not (fits and storage.is_image) and _is_image_file(message.data[start:end]):
        return Record(FILE, start, end)
    if not fits:
        raise Malformed(f"it has {end - start:,} bytes, which do not fit its shape {storage.shape}")
    return Record(storage, start, end)


def _float_array(message: Message, number: int, shape: tuple[int, ...]) -> Record:
    fields = message.fields.get(number, [])
    if len(fields) != 1 or fields[0].wire_type not in (FIXED32, DELIMITED):
        raise Malformed("it holds no image, bytes or floats")
    wire_type, start, end = fields[0]
    count = len(floats_in(message.data[start:end], wire_type == FIXED32))
    if not _has_size(shape := shape if any(shape) else (count,), count):
        raise Malformed(f"it has {count:,} floats, which do not fit its shape {shape}")
    return Record(Storage("tagged floats" if wire_type == FIXED32 else "floats", shape), start, end)


def _has_size(shape: tuple[int, ...], size: int) -> bool:
    return min(shape, default=0) > 0 and math.prod(shape) == size


def _numbers_of(tensor: Message) -> list[float]:
    if tensor.fields.keys() & {_BYTES, _STRINGS, _DOUBLES}:
        raise Malformed("a tensor after its first holds neither integers nor 32-bit floats")
    integers = tensor.integers(_INT32S) + tensor.integers(_INT64S)
    if any(abs(integer) > 2**53 for integer in integers):
        raise Malformed("it has an integer above 2**53, the limit for a label")
    return _limited([*integers, *tensor.floats(_FLOATS)])


def _limited(numbers: list[float]) -> list[float]:
    if len(numbers) > _MOST_NUMBERS:
        raise Malformed(
            f"it has more than {_MOST_NUMBERS:,} numbers in a label, which is the limit"
        )
    return numbers
