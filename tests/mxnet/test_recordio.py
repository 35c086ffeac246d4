import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline.compat import mxnet as mx
from feedline.compat.mxnet.recordio import (
    MXIndexedRecordIO,
    MXRecordIO,
    pack,
    pack_img,
    unpack,
    unpack_img,
)
from support.images import encode, picture
from support.records import MAGIC, write_rec

RECORDS = {key: bytes([key]) * key * 50 for key in range(20, 0, -1)}
CONTENTS = st.lists(st.sampled_from([MAGIC, b"abcd"]) | st.binary(max_size=5), max_size=6).map(
    b"".join
)


@pytest.fixture
def reader(tmp_path):
    return MXIndexedRecordIO(tmp_path / "a.idx", write_rec(tmp_path / "a.rec", RECORDS), "r")


@given(st.lists(CONTENTS, max_size=4))
def test_any_records_round_trip(tmp_path, records):
    with MXRecordIO(tmp_path / "a.rec", "w") as writer:
        for record in records:
            writer.write(record)
    reference = write_rec(tmp_path / "b.rec", dict(enumerate(records)))
    assert (tmp_path / "a.rec").read_bytes() == reference.read_bytes()
    with MXRecordIO(tmp_path / "a.rec", "r") as reader:
        assert [*iter(reader.read, None), reader.read()] == [*records, None]


def test_seeking_and_states(reader):
    assert reader.keys == list(RECORDS)
    reader.seek(3)
    assert [reader.read(), reader.read()] == [RECORDS[3], RECORDS[2]]
    reader.reset()
    assert reader.read() == RECORDS[20]
    with pytest.raises(KeyError):
        reader.read_idx(99)
    with pytest.raises(mx.MXNetError, match="flag 'r'"):
        reader.write(b"")
    reader.close()
    reader.close()
    with pytest.raises(mx.MXNetError, match="closed"):
        reader.read()
    with pytest.raises(ValueError, match="flag"):
        MXRecordIO(reader.uri, "a")
    with pytest.raises(mx.MXNetError, match="no such file"):
        MXRecordIO(reader.uri + "x", "r")


def test_text_keys_and_repeats(tmp_path):
    files = tmp_path / "a.idx", tmp_path / "a.rec"
    writer = MXIndexedRecordIO(*files, "w", key_type=str)
    writer.write_idx("gone", b"")
    writer.reset()
    for content in (b"old", b"new"):
        writer.write_idx("a b", content)
    assert writer.tell() == 24
    del writer
    reader = MXIndexedRecordIO(*files, "r", key_type=str)
    assert (reader.keys, reader.read_idx("a b")) == (["a b"] * 2, b"new")
    with pytest.raises(mx.MXNetError, match=r"a\.idx, line 1.*key_type"):
        MXIndexedRecordIO(*files, "r")


def test_a_cut_file_names_the_record(reader):
    os.truncate(reader.uri, reader.idx[1] + 20)
    with pytest.raises(mx.MXNetError, match=r"a\.rec, record 1: .*cut short"):
        reader.read_idx(1)


def test_threads_share_a_reader(reader):
    keys = list(RECORDS) * 100
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(reader.read_idx, keys)) == [RECORDS[key] for key in keys]


def read_all(reader):
    with pytest.raises(RuntimeError, match="fork"):
        reader.read()
    assert all(reader.read_idx(key) == RECORDS[key] for key in list(RECORDS) * 50)


def test_forked_workers_share_a_reader(reader):
    reader.read()
    workers = [
        multiprocessing.get_context("fork").Process(target=read_all, args=(reader,)) for _ in "ab"
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of threads that other tests have left
        for worker in workers:
            worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0]
    assert reader.read() == RECORDS[19]


def test_a_spawned_worker_gets_a_copy(reader):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(reader.read_idx, RECORDS) == list(RECORDS.values())


def test_headers():
    assert unpack(pack((9, np.float32(1.5), 2, 3), b"x")) == ((0, 1.5, 2, 3), b"x")
    header, _ = unpack(pack(mx.recordio.IRHeader(0, [4], 2, 3), b""))
    assert (header.flag, header.label.tolist(), header.label.dtype) == (1, [4], np.float32)
    with pytest.raises(mx.MXNetError, match="too few"):
        unpack(b"short")


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3), (20, 30, 4)])
@pytest.mark.parametrize("format", [".jpg", ".PNG"])
def test_images_are_packed_as_opencv_would(shape, format):
    cv2 = pytest.importorskip("cv2")
    image = picture(20, 30, channels=np.prod(shape[2:], dtype=int)).reshape(shape)
    record = pack_img((0, 1, 2, 3), image, 80 if format == ".jpg" else 3, format)
    theirs = cv2.imencode(format, image, [cv2.IMWRITE_JPEG_QUALITY, 80] * (format == ".jpg"))[1]
    ours = np.frombuffer(unpack(record)[1], np.uint8)
    np.testing.assert_array_equal(cv2.imdecode(ours, -1), cv2.imdecode(theirs, -1))
    for flag in (-1, 0, 1):
        np.testing.assert_array_equal(unpack_img(record, flag)[1], cv2.imdecode(ours, flag))


def test_orientation_and_undecodable_images():
    record = pack((0, 0, 0, 0), encode(picture(20, 30), orientation=6))
    assert [unpack_img(record, flag)[1].shape for flag in (-1, 1)] == [(20, 30, 3), (30, 20, 3)]
    assert unpack_img(pack((0, 0, 0, 0), b"no image"))[1] is None
    with pytest.raises(mx.MXNetError):
        mx.image.imdecode(b"no image")


def test_imdecode():
    image = picture(20, 30)
    file, out = encode(image, "PNG"), mx.nd.array(np.zeros_like(image), np.uint8)
    np.testing.assert_array_equal(mx.image.imdecode(np.frombuffer(file, np.uint8)).asnumpy(), image)
    assert mx.image.imdecode(file, to_rgb=0, out=out) is out
    np.testing.assert_array_equal(out.asnumpy(), image[..., ::-1])
    assert mx.image.imdecode(file, flag=0).shape == (20, 30, 1)
