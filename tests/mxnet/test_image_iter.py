"""ImageIter and ImageDetIter, where MXNet has no result to compare with."""

import multiprocessing
import os
import random

import numpy as np
import pytest

import feedline as fl
from feedline.compat import mxnet as mx
from support.images import encode, picture
from support.mxnet import epoch, flat, pack_images

SHAPE = (3, 8, 8)
JPEG = encode(picture(40, 50))


def labels(batches):
    return [batch.label[0].asnumpy().tolist() for batch in batches]


@pytest.fixture
def with_bad_files(tmp_path):
    """Of ten images, 1 is missing, 3 is no image, and 6 is cut within its pixels."""
    for number in {*range(10)} - {1}:
        (tmp_path / f"{number}.jpg").write_bytes({3: b"junk", 6: JPEG[:-400]}.get(number, JPEG))
    return {"imglist": [[n, f"{n}.jpg"] for n in range(10)], "path_root": tmp_path}


def test_a_bad_file_is_named_and_no_good_one_is_lost(with_bad_files):
    iterator = mx.image.ImageIter(4, SHAPE, **with_bad_files)
    batches, failed = [], []
    for _ in range(5):
        try:
            batches.append(iterator.next())
        except mx.MXNetError as error:
            assert isinstance(error, fl.DataError)
            failed.append(error.path[-5:])
    assert failed == ["1.jpg", "3.jpg", "6.jpg"]
    assert labels(batches) == [[0, 2, 4, 5], [7, 8, 9, 0]]


@pytest.mark.parametrize("own", [[], [lambda image: image + 0]], ids=["pending", "own"])
def test_bad_files_are_skipped_on_request(with_bad_files, own):
    augmenters = mx.image.CreateAugmenter(SHAPE) + own
    iterator = mx.image.ImageIter(3, SHAPE, aug_list=augmenters, on_error="skip", **with_bad_files)
    for batches in (epoch(iterator), epoch(iterator)):
        assert labels(batches) == [[0, 2, 4], [5, 7, 8], [9, 0, 2]] and batches[-1].pad == 2
    assert [error.path[-5:] for error in iterator.errors] == ["1.jpg", "3.jpg", "6.jpg"]


def test_an_empty_list_is_named(tmp_path):
    (file := tmp_path / "a.lst").touch()
    with pytest.raises(mx.MXNetError, match=r"a\.lst: it lists no image"):
        mx.image.ImageIter(2, SHAPE, path_imglist=file)


def test_skipping_has_its_limit(tmp_path):
    entries = [[0, f"{number}.jpg"] for number in range(50)]
    iterator = mx.image.ImageIter(2, SHAPE, imglist=entries, path_root=tmp_path, on_error="skip")
    with pytest.raises(mx.MXNetError, match="11 bad samples among 50"):
        iterator.next()


def test_a_cut_file_without_an_index_cannot_be_skipped(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat([1, 2, 3])] * 3)
    os.truncate(path, os.stat(path).st_size - 20)  # noqa: PTH116
    with pytest.raises(mx.MXNetError, match=r"a\.rec"):
        mx.image.ImageIter(3, SHAPE, path_imgrec=path, on_error="skip").next()


def test_a_batch_at_once_equals_one_image_at_a_time():
    """Any use of its values makes a pending image an ordinary array."""

    class InMemory(mx.image.ImageIter):
        def read_image(self, fname):
            return encode(picture(30 + 9 * int(fname), 70 - 5 * int(fname), int(fname)))

    options = {"resize": 28, "rand_crop": True, "rand_resize": True, "rand_mirror": True}
    options |= {"inter_method": 10, "contrast": 0.4, "hue": 0.2, "rand_gray": 0.3, "mean": True}
    results = []
    for between in ([], [mx.nd.array]):
        random.seed(0)
        augmenters = mx.image.CreateAugmenter((3, 20, 24), **options)
        steps = [step for augmenter in augmenters for step in (*between, augmenter)]
        entries = [[0, str(number)] for number in range(8)]
        batch = InMemory(8, (3, 20, 24), imglist=entries, aug_list=steps).next()
        results.append(batch.data[0].asnumpy())
    np.testing.assert_allclose(*results, rtol=0, atol=1e-3)


def test_lists(tmp_path):
    (tmp_path / "a b.jpg").write_bytes(JPEG)
    (tmp_path / "joined.lst").write_text("0\t5\ta b.jpg\n0\t6\ta b.jpg\n")
    iterator = mx.image.ImageIter(
        5, SHAPE, path_imglist=tmp_path / "joined.lst", path_root=tmp_path
    )
    assert labels(iterator) == [[5, 6, 5, 6, 5]]
    records = pack_images(tmp_path / "a.rec", [JPEG])
    iterator = mx.image.ImageIter(
        1, SHAPE, path_imgrec=records, path_imglist=tmp_path / "joined.lst"
    )
    assert labels(iterator) == [[6]]


@pytest.mark.parametrize(
    ("label", "arguments", "message"),
    [
        (1, {"label_width": 2}, "has 1 labels, but label_width is 2"),
        (2**24 + 1, {"dtype": "int64"}, "would round its label"),
        (1, {"aug_list": []}, r"shape is \(3, 40, 50\) after the augmenters"),
        (1, {"aug_list": [mx.image.BrightnessJitterAug(0.5)]}, "CastAug"),
    ],
)
def test_what_would_be_wrong_is_an_error(tmp_path, label, arguments, message):
    (path := tmp_path / "a.jpg").write_bytes(JPEG)
    with pytest.raises(mx.MXNetError, match=message):
        mx.image.ImageIter(1, SHAPE, imglist=[[label, path]], **arguments).next()


def test_arguments_that_aug_list_overrides_are_pointed_out():
    with pytest.warns(UserWarning, match="rand_mirror has no effect"):
        mx.image.ImageIter(1, SHAPE, imglist=[[0, "a.jpg"]], aug_list=[], rand_mirror=True)


def test_images_without_objects_and_label_shapes(tmp_path):
    box = [7, 0.25, 0.25, 0.5, 1]
    stored = [[2, 5], [2, 5, *[-1] * 5], [2, 5, *box], [2, 5, *box, *box]]
    few, many = (
        mx.image.ImageDetIter(3, SHAPE, pack_images(tmp_path / f"{n}.rec", [JPEG] * n, stored[:n]))
        for n in (3, 4)
    )
    assert few.sync_label_shape(many).label_shape == few.label_shape == (2, 5)
    none = [-1] * 5
    assert labels(few) == [[[none, none], [none, none], [box, none]]]
    with pytest.raises(ValueError, match="at least 2"):
        few.reshape(label_shape=(1, 5))
    with pytest.raises(mx.MXNetError, match=r"record 0: its label is not \[header"):
        mx.image.ImageDetIter(1, SHAPE, pack_images(tmp_path / "plain.rec", [JPEG]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_it_goes_on_after_a_fork(tmp_path):
    iterator = mx.image.ImageIter(2, SHAPE, path_imgrec=pack_images(tmp_path / "a.rec", [JPEG] * 2))
    expected = iterator.next().data[0].asnumpy()

    def check():
        iterator.reset()
        os._exit(int((iterator.next().data[0].asnumpy() != expected).any()))

    (child := multiprocessing.get_context("fork").Process(target=check)).start()
    child.join()
    assert child.exitcode == 0
