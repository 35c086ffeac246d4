import json
import shutil

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from support.images import encode, picture, reference
from support.records import MAGIC, MXNET, image_record, write_rec

RECORDED = json.loads((MXNET / "records.json").read_text())
IMAGES = [encode(picture(16, 24, seed)) for seed in range(4)]


@pytest.fixture
def rec(tmp_path):
    records = {10 * i: image_record(i, data, id=i) for i, data in enumerate(IMAGES)}
    return write_rec(tmp_path / "train.rec", records)


@pytest.mark.parametrize("index", [None, False])
@pytest.mark.parametrize("name", sorted(set(RECORDED) - {"raw.rec", "face.rec"}))
def test_files_that_mxnet_wrote(name, index):
    source, expected = fl.RecordIO(MXNET / name, index=index, detection=False), RECORDED[name]
    assert source.keys == [entry["key" if index is None else "id"] for entry in expected]
    (batch,) = fl.Loader(source, [T.Decode(exif=False)], batch_size=99, ragged=True)
    for entry, image, label, listed in zip(expected, *batch, source.labels, strict=True):
        assert list(image.shape[1:]) == entry["unpack_img_shape"][:2]
        assert label.tolist() == listed.tolist() == entry["label"]


def test_pixels_are_those_of_the_packed_files():
    listed = fl.ImageList(MXNET / "jpeg.lst", root=MXNET / "images")
    for (image, label), path, expected in zip(
        fl.RecordIO(MXNET / "jpeg.rec"), listed.keys, listed.labels, strict=True
    ):
        np.testing.assert_array_equal(image, reference(path))
        assert label == expected


def test_a_record_in_many_parts(tmp_path):
    magic_label = np.frombuffer(MAGIC, "<f4").item()
    payload = IMAGES[0][:2] + b"\xff\xfe\x00\x0c\0\0" + MAGIC * 2 + IMAGES[0][2:]
    records = {0: image_record([1.5, magic_label], payload), 1: image_record([2, 3], IMAGES[1])}
    source = fl.RecordIO(write_rec(tmp_path / "a.rec", records))
    assert (tmp_path / "a.rec").read_bytes().count(MAGIC) == 5
    assert source.labels.tolist() == [[1.5, magic_label], [2, 3]]
    images = fl.Loader(source, batch_size=2, layout="NHWC").peek().image
    np.testing.assert_array_equal(images, [reference(data) for data in IMAGES[:2]])


@pytest.mark.parametrize("index", [None, False])
def test_the_face_layout_is_recognised(index):
    source = fl.RecordIO(MXNET / "face.rec", index=index)
    images, labels = fl.Loader(source, batch_size=9).peek()
    assert (source.keys, images.shape) == ([1, 2, 3, 4, 5, 6], (6, 3, 40, 40))
    assert (labels.tolist(), labels.dtype) == ([0, 0, 0, 1, 2, 2], np.int64)


def test_a_label_vector_on_key_0_is_not_the_face_layout(tmp_path):
    records = {i: image_record([i, 7], data) for i, data in enumerate(IMAGES)}
    labels = fl.RecordIO(write_rec(tmp_path / "a.rec", records)).labels
    assert (labels.shape, labels.dtype) == ((4, 2), np.float32)


def test_one_fraction_makes_all_labels_floats(rec, tmp_path):
    assert fl.RecordIO(rec).labels.dtype == np.int64
    other = write_rec(tmp_path / "z.rec", {5: image_record(0.5, IMAGES[3], id=6)}, index=False)
    for source in (fl.RecordIO([rec, other]), fl.RecordIO(tmp_path)):
        assert (source.labels.tolist(), source.labels.dtype) == ([0, 1, 2, 3, 0.5], np.float32)
        assert source.keys == [0, 10, 20, 30, 6]
        np.testing.assert_array_equal(source[4][0], reference(IMAGES[3]))


def test_an_index_selects_records_in_file_order(rec, tmp_path):
    lines = rec.with_suffix(".idx").read_text().splitlines()
    (tmp_path / "some.idx").write_bytes(f"\ufeff{lines[3]}\r\n\r\n{lines[1]}".encode())
    assert fl.RecordIO(rec, index=tmp_path / "some.idx").keys == [10, 30]


@pytest.mark.parametrize(("index", "record"), [(None, 30), (False, 3)])
@pytest.mark.parametrize("kept", [3, 20, 200])
def test_a_cut_file(rec, index, record, kept):
    data = rec.read_bytes()
    rec.write_bytes(data[: data.rindex(MAGIC) + kept])
    with pytest.raises(fl.DataError, match=rf"train\.rec, record {record}: the file is cut short"):
        fl.RecordIO(rec, index=index)


def test_a_file_cut_after_it_was_opened(rec):
    loader = fl.Loader(fl.RecordIO(rec), batch_size=4)
    rec.write_bytes(rec.read_bytes()[:-100])
    with pytest.raises(fl.DataError, match=r"train\.rec, record \d+: .*has changed"):
        loader.peek()


def test_another_files_index(rec):
    shutil.copyfile(MXNET / "jpeg.idx", rec.with_suffix(".idx"))
    with pytest.raises(
        fl.DataError, match=r"train\.rec, record \d+: .*train\.idx is not its index"
    ):
        fl.RecordIO(rec)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "index is empty"),
        ("0\t0\n1\tabc\n", "line 2: expected a key and a byte offset"),
        ("0\t0\n1\t-8\n", "line 2"),
        ("0\t0\n1\t0\n", "record 1: it has the same offset"),
    ],
)
def test_malformed_indexes(rec, text, message):
    rec.with_suffix(".idx").write_text(text)
    with pytest.raises(fl.DataError, match=rf"train\.idx.*{message}"):
        fl.RecordIO(rec)


def test_files_that_are_not_image_records(tmp_path):
    (tmp_path / "empty.rec").touch()
    for path, message in [
        (tmp_path / "missing.rec", "no such file"),
        (tmp_path / "empty.rec", "empty"),
        (MXNET / "data.csv", "not a RecordIO file"),
        (MXNET / "raw.rec", "record 0: it is not an image record"),
    ]:
        with pytest.raises(fl.DataError, match=f"{path.name}.*{message}"):
            fl.RecordIO(path)


def test_a_bad_image_names_its_record(test_data):
    source = fl.RecordIO(test_data / "wild/recordio/sample.rec")
    assert (source.keys, source.labels.tolist()) == (list(range(1, 11)), [1, 0] * 5)
    with pytest.raises(fl.DataError, match=r"sample\.rec, record 3: it is not an image"):
        source[2]
