import gc
import inspect
import logging
import pickle
import re
import struct
import threading
from pathlib import Path

import numpy as np
import pytest

from feedline.compat import mxnet as mx
from support.mxnet import epoch, first_batch, flat, ids, pack_images
from support.records import MXNET

IN_PYTHON = ("Data", "NDArray", "Prefetching", "Resize")
ITERATORS = [getattr(mx.io, name) for name in mx.io.__all__ if not name.startswith(IN_PYTHON)]
USUAL = {"path_imgrec": MXNET / "png.rec", "data_shape": (3, 8, 8), "batch_size": 4}


def test_the_manual_names_every_argument():
    manual = (Path(__file__).parents[2] / "docs" / "mxnet.md").read_text()
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", manual))))
    for kind in ITERATORS:
        arguments = inspect.signature(kind).parameters.values()
        assert all(a.kind == a.KEYWORD_ONLY and a.annotation is not a.empty for a in arguments)
        assert {argument.name for argument in arguments} - words == set()


@pytest.mark.parametrize("shape", ["(3,8,8)", "[3, 8, 8]", [3, 8, 8], tuple(np.array([3, 8, 8]))])
def test_values_may_be_anything_that_prints_right(shape):
    iterator = mx.io.ImageRecordIter(
        **USUAL | {"data_shape": shape, "batch_size": "4"}, shuffle="true", mirror=0, mean_r="1e1"
    )
    assert dict(iterator.provide_data) == {"data": (4, 3, 8, 8)}
    assert (iterator.batch_size, iterator.shuffle, iterator.mean_r) == (4, True, 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch_size": 10.0}, "batch_size must be an integer"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"batch_size": None}, "batch_size is required"),
        ({"shuffle": "yes"}, "shuffle"),
        ({"data_shape": (2, 8, 8)}, "data_shape"),
        ({"dtype": "float16"}, "dtype"),
        ({"ctx": "tpu"}, "ctx"),
        ({"inter_method": 5}, "inter_method"),
        ({"num_parts": 2, "part_index": 2}, "part_index"),
        ({"label_width": 2}, "record 757: it has 1 labels"),
        ({"random_resized_crop": True, "rand_crop": True}, "cannot be combined"),
        ({"min_crop_size": 9, "max_crop_size": 99}, "record 757: .*max_crop_size=99"),
        ({"path_imgrec": "nowhere.rec"}, r"nowhere\.rec: no such file"),
        ({"path_imglist": MXNET / "jpeg.lst"}, "id 757 is not in"),
        ({"mean_img": MXNET / "png.rec"}, "not one dense float32 array"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(mx.base.MXNetError, match=message):
        mx.io.ImageRecordIter(**USUAL | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path_imgrec": MXNET / "png.rec"}, "record 757: its label is not"),
        ({"label_pad_width": 7}, "label_pad_width is 7"),
        ({"label_width": 8}, "label_width is 8"),
        ({"min_crop_scales": 1}, "min_crop_scales"),
        ({"num_crop_sampler": 3, "max_crop_trials": (1, 2)}, "max_crop_trials has 2"),
    ],
)
def test_wrong_detection_arguments(arguments, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.io.ImageDetRecordIter(**USUAL | {"path_imgrec": MXNET / "det.rec"} | arguments)


def test_arguments_without_effect_are_logged(caplog):
    with caplog.at_level(logging.INFO):
        mx.io.ImageRecordUInt8Iter(**USUAL, mean_r=1, verbose=False)
        assert caplog.messages == ["ImageRecordUInt8Iter ignores mean_r, as it does in MXNet"]
        mx.io.ImageRecordUInt8Iter(**USUAL)
        assert "10 records" in caplog.messages[1]


def test_the_end_of_an_epoch_lasts_until_reset():
    iterator = mx.io.ImageRecordIter(**USUAL)
    assert iter(iterator) is iterator and iterator.getdata().shape == (4, 3, 8, 8)
    assert [len(list(iterator)), len(list(iterator))] == [3, 0]


def test_shuffled_passes_form_one_stream():
    iterator = mx.io.ImageRecordIter(**USUAL, path_imgidx=MXNET / "png.idx", shuffle=True)
    stream = np.concatenate([batch.index for _ in range(4) for batch in epoch(iterator)])
    passes = stream.reshape(4, 10)
    assert len({*map(tuple, passes)}) == 4 and len({*map(tuple, np.sort(passes))}) == 1


def test_a_dropped_iterator_stops_its_threads():
    gc.collect()
    before = set(threading.enumerate())
    iterator = mx.io.ImageRecordIter(**USUAL)
    threads = set(threading.enumerate()) - before
    del iterator
    for thread in threads:
        thread.join(10)
    assert threads and not any(thread.is_alive() for thread in threads)


def test_mnist_keeps_one_order():
    files = {"image": MXNET / "mnist-images-idx3-ubyte", "label": MXNET / "mnist-labels-idx1-ubyte"}
    iterator = mx.io.MNISTIter(**files, batch_size=10)
    order = ids(iterator)
    assert order == ids(iterator) != sorted(order)
    assert order != ids(mx.io.MNISTIter(**files, batch_size=10, seed=1))


@pytest.mark.parametrize("round_batch", [False, True])
def test_tables_of_many_batches(tmp_path, round_batch):
    (tmp_path / "x").write_text("".join(f"{i};{-i}\n" for i in range(1003)))
    iterator = mx.io.CSVIter(
        data_csv=f"{tmp_path}/x?delimiter=;", data_shape=2, batch_size=4, round_batch=round_batch
    )
    batches = epoch(iterator) + epoch(iterator)
    rows = [row for b in batches for row in b.data[0].asnumpy()[: 4 - b.pad * (not round_batch), 0]]
    assert rows[:2006] == list(range(1003)) * 2


@pytest.mark.parametrize(
    ("files", "parts"), [(["1 1:1\n" * 4], [3, 1]), (["1 1:1\n" * 2] * 2, [2, 2])]
)
def test_a_line_on_a_cut_stays_before_it_unless_it_starts_a_file(tmp_path, files, parts):
    for name, content in enumerate(files):
        (tmp_path / str(name)).write_text(content)
    for index, count in enumerate(parts):
        iterator = mx.io.LibSVMIter(
            data_libsvm=f"{tmp_path}?indexing_mode=1",
            data_shape=1,
            batch_size=1,
            num_parts=2,
            part_index=index,
        )
        assert [batch.data[0].asnumpy().item() for batch in iterator] == [1] * count


@pytest.mark.parametrize(
    "start",
    [
        struct.pack("<IiI3q", 0xF993FACA, 0, 3, 3, 1, 1),
        struct.pack("<II3q", 0xF993FAC8, 3, 3, 1, 1),
        struct.pack("<I3I", 3, 3, 1, 1),
    ],
)
def test_other_forms_of_mean_file(tmp_path, start):
    content = struct.pack("<3Q", 0x112, 0, 1) + start + struct.pack("<3i3fQ", 1, 0, 0, 1, 2, 3, 0)
    (tmp_path / "mean").write_bytes(content)
    path = pack_images(tmp_path / "a.rec", [flat((9, 9, 9))])
    assert first_batch(path, (3, 1, 1), mean_img=tmp_path / "mean")[0].ravel().tolist() == [8, 7, 6]


def test_arrays():
    array = mx.io.ImageRecordIter(**USUAL).next().data[0]
    assert (array.shape, array.dtype, array.ndim, len(array)) == ((4, 3, 8, 8), np.float32, 4, 4)
    shared, copy = np.from_dlpack(array), array.asnumpy()
    assert np.shares_memory(shared, np.asarray(array)) and not np.shares_memory(shared, copy)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(array[1:3])).asnumpy(), copy[1:3])
    assert array[0, 0, 0, 0].asscalar() == copy[0, 0, 0, 0]


def test_descriptors():
    desc = pickle.loads(pickle.dumps(mx.io.DataDesc("x", (2, 3), np.uint8, "TN")))
    assert (desc, desc.name, desc.dtype, desc.layout) == (("x", (2, 3)), "x", np.uint8, "TN")
    assert [*map(desc.get_batch_axis, ["TN", None, "CHW"])] == [1, 0, -1]
    assert desc.get_list([("x", (1,))], [("x", np.int8)])[0].dtype == np.int8


def test_an_iterator_of_ones_own():
    class Countdown(mx.io.DataIter):
        left = 2

        def iter_next(self):
            self.left -= 1
            return self.left >= 0

        def getdata(self):
            return [mx.nd.array([self.left])]

    assert [batch.data[0].asscalar() for batch in Countdown(1)] == [1, 0]
