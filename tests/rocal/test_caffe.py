import numpy as np
import pytest

from feedline import DataError
from feedline.compat.rocal import fn
from feedline.compat.rocal.plugin.pytorch import ROCALClassificationIterator
from support.images import encode
from support.lmdb import annotated_datum, datum, tensor_protos, write_lmdb
from support.rocal import PICTURES, pipeline, samples

FILES = [encode(image, "PNG") for image in PICTURES]
# For each picture: labels, and x, y, width and height.
BOXES = [{3: (4, 6, 20, 10), 5: (30, 0, 15, 40)}, {}, {1: (12, 12, 24, 24)}, {2: (0, 0, 75, 31)}]


def corners(*numbers):
    return dict(zip(["xmin", "ymin", "xmax", "ymax"], numbers, strict=True))


def in_pixels(n):
    return annotated_datum(
        FILES[n], {0: [corners(*box) | {"label": k} for k, box in BOXES[n].items()]}
    )


def in_fractions(n):
    high, wide, _ = PICTURES[n].shape
    groups = {
        label: [corners(x / wide, y / high, (x + w) / wide, (y + h) / high)]
        for label, (x, y, w, h) in BOXES[n].items()
    }
    return annotated_datum(FILES[n], groups)


def as_tensors(n):
    sides = [side for box in BOXES[n].values() for side in box]
    return tensor_protos(
        {"string_data": [FILES[n]]}, {"int32_data": list(BOXES[n])}, {"dims": sides}
    )


def opened(reader, path, bbox=False, graph=lambda x: x, **options):
    with pipeline(4, **options) as pipe:
        jpegs, *others = reader(path=path, bbox=bbox)
        assert len(others) == 1 + bbox
        pipe.set_outputs(graph(fn.decoders.image(jpegs, path=path)))
    return pipe.build()


@pytest.mark.parametrize(
    ("reader", "other", "record"),
    [
        (
            fn.readers.caffe,
            fn.readers.caffe2,
            lambda n: datum(data=FILES[n], label=7 * n, encoded=True),
        ),
        (
            fn.readers.caffe2,
            fn.readers.caffe,
            lambda n: tensor_protos({"string_data": [FILES[n]]}, {"int32_data": [7 * n]}),
        ),
    ],
)
def test_classification(tmp_path, reader, other, record):
    path = write_lmdb(tmp_path / "db", list(map(record, range(4))))
    pipe = opened(reader, path)
    assert all(map(np.array_equal, samples(pipe.run()[0]), PICTURES))
    assert pipe.get_image_labels().tolist() == [0, 7, 14, 21]
    assert pipe.get_image_name(32) == b"00000000000000010000000200000003"
    with pytest.raises(DataError, match="no boxes; pass bbox=False"):
        opened(reader, path, bbox=True)
    with pytest.raises(DataError, match=f"read it with fn.readers.{reader.__name__}$"):
        opened(other, path)


@pytest.mark.parametrize(
    ("reader", "record"),
    [
        (fn.readers.caffe, in_pixels),
        (fn.readers.caffe, in_fractions),
        (fn.readers.caffe2, as_tensors),
    ],
)
def test_detection(tmp_path, reader, record):
    path = write_lmdb(tmp_path / "db", list(map(record, range(4))))
    pipe = opened(reader, path, True, lambda x: fn.resize(x, resize_width=100, resize_height=100))
    _, boxes, labels = next(ROCALClassificationIterator(pipe))
    assert labels[..., 0].tolist() == [[3, 5], [0, 0], [1, 0], [2, 0]]
    for own, stored, image in zip(boxes, BOXES, PICTURES, strict=True):
        expected = np.zeros((2, 4))
        for row, (x, y, w, h) in enumerate(stored.values()):
            expected[row] = np.array([x, y, x + w, y + h]) * 100 / np.tile(image.shape[1::-1], 2)
        assert np.allclose(own, expected, atol=1e-4)


def test_a_bad_record_is_named_or_skipped(tmp_path):
    records = [datum(data=file, label=n, encoded=True) for n, file in enumerate(FILES)]
    records[2] = records[2][:-40]
    path = write_lmdb(tmp_path / "db", records)
    with pytest.raises(DataError, match="record 00000002"):
        opened(fn.readers.caffe, path).run()
    pipe = opened(fn.readers.caffe, path, on_error="skip")
    pipe.run()
    assert pipe.get_image_labels().tolist() == [0, 1, 3, 0]
    assert [error.record for error in pipe.errors] == ["00000002"]
