import hashlib
import multiprocessing
import os
import pickle
import sys

import lmdb
import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._runtime import index_cache
from support.images import encode, picture, reference
from support.lmdb import annotated_datum, datum, tensor_protos, write_lmdb

# Small values lie among the keys, and large ones on pages of their own.
FILES = [
    encode(picture(8 + 30 * n, 9 + 20 * n, n), ["JPEG", "PNG", "WEBP"][n % 3]) for n in range(6)
]
LSUN = {hashlib.sha1(file).hexdigest(): file for file in FILES}
SMALL = [T.Resize((8, 8))]


def assert_images(source, expected):
    assert len(source) == len(expected)
    for sample, image in zip(source, expected, strict=True):
        wanted = reference(image) if isinstance(image, bytes) else image
        np.testing.assert_array_equal(sample[0], wanted)


def delivered(source, **options):
    """The indices that arrive, and the errors of the others."""
    loader = fl.Loader(source, SMALL, batch_size=4, on_error="skip", **options)
    indices = [at for b in loader for at in b.indices[: len(b.indices) - b.pad].tolist()]
    return indices, {error.record: error.cause for error in loader.errors}


def text_set(words, first=1, digits=9, **more):
    entries = {"num-samples": b"%d" % len(words)}
    for at, word in enumerate(words):
        entries[f"image-{at + first:0{digits}}"] = FILES[at % 6]
        entries[f"label-{at + first:0{digits}}"] = word.encode()
    return entries | more


@pytest.fixture(scope="module")
def lsun(tmp_path_factory):
    return fl.LMDB(write_lmdb(tmp_path_factory.mktemp("lsun") / "bedroom_train_lmdb", LSUN))


def test_image_files_come_in_the_order_of_their_keys(lsun):
    assert lsun.keys == sorted(LSUN)
    assert_images(lsun, [LSUN[key] for key in sorted(LSUN)])
    assert (lsun.layout, lsun.classes, lsun.labels.tolist()) == ("images", ["bedroom"], [0] * 6)


@pytest.mark.parametrize("version", [0, 1])
def test_a_single_file_opens_beside_the_users_own_handle_and_nothing_is_written(tmp_path, version):
    file = write_lmdb(tmp_path / "photos", FILES, subdir=False, lib_version=version)
    before = file.stat().st_mtime_ns
    with lmdb.open(str(file), subdir=False, readonly=True, lock=False):
        assert_images(fl.open(file), FILES)
    assert (list(tmp_path.iterdir()), file.stat().st_mtime_ns) == ([file], before)


def _first_batch(source):
    return fl.Loader(source, SMALL, batch_size=6, threads=2).peek().image.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_survives_pickling_and_a_fork(lsun):
    expected = _first_batch(lsun)
    assert _first_batch(pickle.loads(pickle.dumps(lsun))) == expected
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(_first_batch(lsun) != expected)
    )
    child.start()
    child.join()
    assert child.exitcode == 0


def test_lsuns_categories_are_the_classes_and_a_split_must_be_chosen(tmp_path):
    for name in ("tower_train", "tower_val", "church_outdoor_train", "church_outdoor_val"):
        write_lmdb(tmp_path / f"{name}_lmdb", FILES[: 1 + len(name) % 2])
    with pytest.raises(fl.DataError, match='split="train"'):
        fl.open(tmp_path)
    source = fl.open(tmp_path, split="val")
    assert (source.classes, source.labels.tolist()) == (["church_outdoor", "tower"], [0, 1, 1])
    for pattern in ("*_val_lmdb", "*_val_lmdb/", "*_val_lmdb/*"):
        assert fl.LMDB(f"{tmp_path}/{pattern}").labels.tolist() == [0, 1, 1]
    with pytest.raises(FileNotFoundError, match="no database matches"):
        fl.LMDB(tmp_path / "*_test_lmdb")


def test_databases_that_could_be_classes_are_refused(tmp_path):
    paths = [write_lmdb(tmp_path / name, FILES[:2]) for name in ("cats", "dogs")]
    with pytest.raises(fl.DataError, match=r"labels=\[0, 1\]"):
        fl.LMDB(paths)
    assert fl.LMDB(paths, labels=[3, 5]).labels.tolist() == [3, 3, 5, 5]


def test_groups_of_keys_are_refused_until_they_are_explained(tmp_path):
    entries = {f"{size}-{n:05}": FILES[n + (size > 128)] for size in (128, 256) for n in range(3)}
    path = write_lmdb(tmp_path / "faces", entries | {"length": b"3"})
    with pytest.raises(fl.DataError, match='prefix="256-"'):
        fl.LMDB(path)
    assert_images(fl.LMDB(path, prefix="256-"), FILES[1:4])
    assert fl.LMDB(path, labels=lambda key: int(key[0])).labels.tolist() == [1] * 3 + [2] * 3


@pytest.mark.parametrize(("first", "digits"), [(0, 9), (1, 9), (1, 8)])
def test_text_recognition(tmp_path, first, digits):
    words = ["STOP", "007", "", "Straße 中"]
    stale = {f"image-{9:0{digits}}": FILES[0], f"label-{9:0{digits}}": b"old"}
    source = fl.open(write_lmdb(tmp_path / "words", text_set(words, first, digits, **stale)))
    assert_images(source, FILES[:4])
    assert fl.Loader(source, SMALL, batch_size=4).peek().text == words
    assert source.keys[0] == f"image-{first:0{digits}}"


def test_bad_records_of_a_text_set_are_named_and_skipped(tmp_path):
    entries = text_set(["a"] * 40, **{"image-000000002": b"junk", "label-000000005": b"\xff"})
    del entries["label-000000003"]
    indices, errors = delivered(fl.LMDB(write_lmdb(tmp_path / "words", entries)))
    assert indices == [0, 3, *range(5, 40)]
    assert errors.keys() == {f"image-00000000{n}" for n in (2, 3, 5)}
    assert errors["image-000000003"] == "its label is missing"


def test_a_text_set_with_other_keys_names_its_prefix(tmp_path):
    entries = {key.replace("image", "image_hr"): v for key, v in text_set(["a", "b"]).items()}
    path = write_lmdb(tmp_path / "zoom", entries)
    with pytest.raises(fl.DataError, match='prefix="image_hr-"'):
        fl.LMDB(path)
    assert_images(fl.LMDB(path, prefix="image_hr-"), FILES[:2])


def test_caffes_encoded_images_with_bad_records_among_them(tmp_path):
    values = [datum(data=FILES[n % 6], label=n - 1, encoded=True) for n in range(40)]
    values[1] = datum(channels=3, height=38, width=29, data=FILES[1], label=0)
    values[2], values[3] = values[2][:-40], datum(channels=1, height=2, width=2, data=b"abc")
    source = fl.LMDB(write_lmdb(tmp_path / "train", values))
    assert source.labels.tolist() == [-1, 0, -1, -1, *range(3, 39)]
    assert_images(fl.Subset(source, [0, 1, 4]), [FILES[0], FILES[1], FILES[4]])
    indices, errors = delivered(source)
    assert indices == [0, 1, *range(4, 40)]
    assert "cut or damaged" in errors["00000002"]
    assert "do not fit its shape (1, 2, 2)" in errors["00000003"]


def test_raw_colours_need_their_order(tmp_path):
    colour, grey = picture(5, 7), picture(6, 4, channels=1)
    planes = colour[..., ::-1].transpose(2, 0, 1).tobytes()
    values = [
        datum(channels=1, height=6, width=4, data=grey.tobytes()),
        datum(channels=3, height=5, width=7, data=planes, label=300),
    ]
    path = write_lmdb(tmp_path / "raw", values)
    with pytest.raises(fl.DataError, match=r'record 00000001: .*channel_order="BGR"'):
        fl.LMDB(path)
    source = fl.LMDB(path, channel_order="BGR")
    assert_images(source, [grey.repeat(3, 2), colour])
    assert source.labels.tolist() == [0, 300]


@pytest.mark.parametrize("layout", ["caffe", "caffe2"])
def test_floats_arrive_as_they_are_stored(tmp_path, layout):
    arrays = np.random.default_rng(0).normal(size=(4, 2, 3, 5)).astype(np.float32)

    def record(label, floats):
        if layout == "caffe":
            return datum(channels=2, height=3, width=5, float_data=floats, label=label)
        return tensor_protos({"dims": (2, 3, 5), "float_data": floats}, {"int32_data": [label]})

    values = [record(label, array.ravel().tolist()) for label, array in enumerate(arrays)]
    data, labels = fl.Loader(fl.LMDB(write_lmdb(tmp_path / "db", values)), batch_size=4).peek()
    np.testing.assert_array_equal(data, arrays)
    assert labels.tolist() == [0, 1, 2, 3]


def test_ssds_boxes_are_fractions(tmp_path):
    image = encode(picture(40, 80))
    box = {"xmin": 0.25, "ymin": 0.5, "xmax": 0.5, "ymax": 1}
    groups = {7: [box], 2: [{"xmax": 1, "ymax": 0.5, "difficult": True}]}
    values = [annotated_datum(image, groups), annotated_datum(image, {})]
    batch = fl.Loader(fl.LMDB(write_lmdb(tmp_path / "voc", values)), batch_size=2).peek()
    _, boxes, labels = batch
    assert [each.tolist() for each in boxes] == [[[20, 20, 40, 40], [0, 0, 80, 20]], []]
    assert (labels[0].tolist(), batch.difficult[0].tolist()) == ([7, 2], [False, True])


def test_boxes_in_pixels(tmp_path):
    image, box = (
        encode(picture(40, 80)),
        {"xmin": 10, "ymin": 5, "xmax": 30, "ymax": 20, "label": 4},
    )
    caffe = write_lmdb(tmp_path / "caffe", [annotated_datum(image, {0: [box]})])
    with pytest.raises(fl.DataError, match='box_format="xywh"'):
        fl.LMDB(caffe)
    tensors = (
        {"dims": (40, 80, 3), "byte_data": image},
        {"int32_data": [4]},
        {"dims": (10, 5, 30, 20)},
    )
    caffe2 = write_lmdb(tmp_path / "caffe2", [tensor_protos(*tensors)])
    for source in (fl.LMDB(caffe, box_format="xywh"), fl.LMDB(caffe2)):
        _, boxes, labels = fl.Loader(source, batch_size=1).peek()
        assert (boxes[0].tolist(), labels[0].tolist()) == ([[10, 5, 40, 25]], [4])


def test_caffe2s_images_with_several_labels(tmp_path):
    raw = picture(5, 7)
    firsts = [
        {"dims": [1], "data_type": 4, "string_data": [FILES[0]]},
        {"dims": raw.shape, "data_type": 3, "byte_data": raw.tobytes()},
        {"dims": (3, 5, 7), "data_type": 3, "byte_data": raw.transpose(2, 0, 1).tobytes()},
    ]
    labels = [[3], [1, 400], [-2, 0, 9]]
    values = [
        tensor_protos(first, {"int32_data": label}, {"float_data": [0.5]})
        for first, label in zip(firsts, labels, strict=True)
    ]
    source = fl.LMDB(write_lmdb(tmp_path / "db", values), channel_order="RGB")
    assert_images(source, [FILES[0], raw, raw])
    batch = fl.Loader(source, SMALL, batch_size=3).peek()
    assert [each.tolist() for each in batch.label] == labels
    assert [each.tolist() for each in batch.extras] == [[0.5]] * 3


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([pickle.dumps((FILES[0], 1))], "never unpickles"),
        ([bytes(48)], "starts with b'\\\\x00"),
        ([], "is empty"),
        (text_set(["a"], **{"num-samples": b"9" * 30}), "num-samples is"),
        ({"image-000000001": FILES[0], "label-000000001": b"a"}, 'prefix="image-"'),
    ],
)
def test_what_is_not_certain_is_refused(tmp_path, entries, cause):
    with pytest.raises(fl.DataError, match=cause):
        fl.LMDB(write_lmdb(tmp_path / "db", entries))


@pytest.mark.parametrize("damage", ["cut", "zeros"])
def test_an_unfinished_download_is_an_error(tmp_path, damage):
    file = write_lmdb(tmp_path / "db", FILES * 40) / "data.mdb"
    size = file.stat().st_size
    os.truncate(file, size // 8192 * 4096)
    if damage == "zeros":
        os.truncate(file, size)
    with pytest.raises(fl.DataError, match="cut or damaged"):
        fl.LMDB(file)


def test_a_database_that_changes_gives_errors_and_a_new_index(tmp_path, monkeypatch):
    monkeypatch.setattr(index_cache, "WORTH_KEEPING_SECONDS", 0)
    path = write_lmdb(tmp_path / "db", FILES[:2])
    source = fl.LMDB(path)
    with monkeypatch.context() as without_lmdb:
        without_lmdb.setitem(sys.modules, "lmdb", None)
        assert_images(fl.LMDB(path), FILES[:2])
        with pytest.raises(ModuleNotFoundError, match=r"feedline\[lmdb\]"):
            fl.LMDB(path, cache_dir=False)
    write_lmdb(path, FILES[2:])
    with pytest.raises(fl.DataError, match="has changed"):
        source[0]
    assert_images(fl.LMDB(path), FILES[2:])
