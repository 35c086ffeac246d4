import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline._runtime.workers import Workers
from feedline._sources.sharded import tfrecord_file
from support.archives import (
    TENSORFLOW,
    checked,
    example,
    framed,
    image_files,
    message,
    settled,
    write_tfrecord,
)
from support.images import reference

IMAGES = image_files(6)


def whole(source):
    return next(iter(fl.Loader(source, batch_size=len(source))))


@pytest.mark.parametrize("suffix", ["", ".gz", ".zlib"])
def test_files_that_tensorflow_wrote(suffix, each_path):
    path = TENSORFLOW / f"examples.tfrecord{suffix}"
    images, labels = whole(fl.TFRecord(path, cache_dir=False))
    expected = np.arange(60).reshape(4, 5, 3) + 40 * np.arange(5)[:, None, None, None]
    assert np.array_equal(images, expected.transpose(0, 3, 1, 2))
    assert labels.tolist() == [0, 1, 2, 0, 1] and labels.dtype == np.int64

    names = {name: name for name in ("ids", "weight", "xmin", "tags")}
    batch = whole(fl.TFRecord(path, fields=names | {"text": "image/filename"}))
    assert batch.ids.tolist() == [[-i, 2**62 + i] for i in range(5)]
    assert batch.weight.tolist() == [0, 0.25, 0.5, 0.75, 1] and batch.weight.dtype == np.float32
    assert [row.tolist() for row in batch.xmin] == [[0.5] * i for i in range(5)]
    assert batch.tags == [[b"tag"] * i for i in range(5)]
    assert batch.text == [f"naïve-{i}.png" for i in range(5)]


@pytest.mark.parametrize("at_once", [1, 700, 1 << 20])
def test_records_across_reads(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(tfrecord_file, "_SCANNED_AT_ONCE", at_once)
    source = fl.TFRecord(write_tfrecord(tmp_path / "a", IMAGES))
    assert source.keys == list(range(6))
    assert not source.read(np.arange(6), Workers())["image"].in_memory
    for i, (image, label) in enumerate(source):
        assert np.array_equal(image, reference(IMAGES[i])) and label == i % 5


def test_without_an_image_every_feature_is_a_field(tmp_path):
    records = [example(tokens=[7] * i, label=[1, 2][:i], pad=i) for i in (1, 2)]
    (tmp_path / "a").write_bytes(b"".join(map(framed, records)))
    batch = whole(fl.TFRecord(tmp_path / "a"))
    assert [row.tolist() for row in batch.tokens] == [[7], [7, 7]]
    assert [row.tolist() for row in batch.label] == [[1], [1, 2]]
    assert batch.pad_.tolist() == [1, 2]
    with pytest.raises(fl.DataError, match="found: label, pad, tokens"):
        fl.TFRecord(tmp_path / "a", fields={"image": "image"})


def test_a_length_that_looks_like_compression(tmp_path):
    content = next(c for n in range(40000, 40100) if len(c := example(x=bytes(n))) == 0x9C78)
    (tmp_path / "a").write_bytes(framed(content))
    assert len(fl.TFRecord(tmp_path / "a")) == 1


def test_an_empty_shard_among_others(tmp_path):
    (tmp_path / "train-00000-of-00003").touch()
    (tmp_path / "train-00002-of-00003").write_bytes(
        gzip.compress(write_tfrecord(tmp_path / "train-00001-of-00003", IMAGES).read_bytes())
    )
    (tmp_path / "dataset_info.json").write_text("{}")
    source = fl.TFRecord(tmp_path)
    assert len(source) == 12 and np.array_equal(source[0][0], source[6][0])


def test_every_damaged_byte_is_found(tmp_path):
    records = [framed(example(label=i, x=b"abcdefghijklmnopq")) for i in range(3)]
    start = len(records[0])
    for at in range(start, 2 * start):
        data = bytearray(b"".join(records))
        data[at] ^= 0x10
        (tmp_path / "a").write_bytes(data)
        with pytest.raises(fl.DataError, match=rf"a, record 1: .*at byte {start}"):
            fl.TFRecord(tmp_path / "a")[1]


def test_damaged_records_can_be_skipped(tmp_path):
    records = [framed(example(image=image, label=1)) for image in image_files(30)]
    records[0] = records[0][:-1] + bytes([records[0][-1] ^ 1])
    records[9] = framed(b"\xff plain bytes")
    (tmp_path / "a").write_bytes(b"".join(records))
    loader = fl.Loader(fl.TFRecord(tmp_path / "a"), batch_size=10, on_error="skip")
    assert sum(10 - batch.pad for batch in loader) == 28
    causes = {error.record: error.cause for error in loader.errors}
    assert "checksum" in causes[0] and "not a tf.Example" in causes[9]


def test_every_cut_is_refused(tmp_path):
    record = framed(example(label=1))
    for length in range(1, len(record)):
        (tmp_path / "a").write_bytes(record + record[:length])
        with pytest.raises(fl.DataError, match="record 1: the file is cut short"):
            fl.TFRecord(tmp_path / "a")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a text" * 20, "not a TFRecord file"),
        (checked(struct.pack("<Q", 2**64 - 1)), "the limit is 2,147,483,647"),
        (framed(b"\xff"), "not a tf.Example"),
    ],
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(fl.DataError, match=cause):
        fl.TFRecord(tmp_path / "a")


@given(st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4), min_size=1, max_size=4))
def test_integers_are_exact(tmp_path, rows):
    (tmp_path / "a").write_bytes(b"".join(framed(example(x=row)) for row in rows))
    assert [np.ravel(x).tolist() for (x,) in fl.TFRecord(tmp_path / "a")] == rows


def write(path, records):
    path.write_bytes(b"".join(map(framed, records)))
    return path


@pytest.mark.parametrize("rows", [[[1, 2], None, [3]], [None, [1], [2]], [None, None]])
def test_a_feature_of_no_kind_is_an_empty_list(tmp_path, rows):
    source = fl.TFRecord(write(tmp_path / "a", [example(label=1, tags=row) for row in rows]))
    assert [list(row) for row in whole(source).tags] == [row or [] for row in rows]


def test_an_empty_feature_yields_to_a_later_alternative(tmp_path):
    path = write(tmp_path / "a", [example(image=IMAGES[0], label=None, target=4)])
    assert fl.TFRecord(path).labels.tolist() == [4]


def test_features_that_the_first_record_lacks_are_kept(tmp_path):
    batch = whole(fl.TFRecord(write(tmp_path / "a", [example(x=1), example(x=2, note=b"late")])))
    (x,) = batch
    assert x.tolist() == [1, 2] and batch.note == [None, b"late"]


def test_feature_lists_are_refused_by_name(tmp_path):
    steps = message(1, message(3, b"\x08\x07"))
    lists = message(2, message(1, message(1, b"frames") + message(2, steps)))
    path = write(tmp_path / "a", [example(label=3), example(label=4) + lists])
    (context,) = settled(fl.TFRecord, path, r"SequenceExample, whose feature lists \(frames\)")
    assert context.labels.tolist() == [3, 4]
    with pytest.raises(fl.DataError, match="SequenceExample"):
        fl.TFRecord(path, fields={"data": "frames"})
    with pytest.raises(fl.DataError, match="SequenceExample"):
        fl.TFRecord(write(path, [lists]))
