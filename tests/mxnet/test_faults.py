"""MXNet's faults, numbered as in docs/mxnet.md, and the right behaviour for each."""

import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import feedline as fl
from feedline.compat import mxnet as mx
from feedline.compat.mxnet import im2rec
from support.images import encode, picture
from support.mxnet import coordinates, epoch, first_batch, flat, ids, pack_images
from support.records import MAGIC, MXNET, image_record, write_rec

BOX = [2, 5, 0, 0.3, 0.3, 0.7, 0.7]


@pytest.fixture
def ten(tmp_path):
    return pack_images(tmp_path / "ten.rec", [picture(12, 12, i) for i in range(10)])


@pytest.fixture
def text(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    return write


def images(path, kind=mx.io.ImageRecordIter, **arguments):
    return kind(**{"path_imgrec": path, "data_shape": (3, 8, 8), "batch_size": 4} | arguments)


def index_of(path):
    return Path(path).with_suffix(".idx")


def mnist(folder, count, labels=None):
    labels = count if labels is None else labels
    (folder / "x").write_bytes(struct.pack(">4I", 0x803, count, 1, 1) + bytes(count))
    (folder / "y").write_bytes(struct.pack(">2I", 0x801, labels) + bytes(labels))
    return {"image": folder / "x", "label": folder / "y"}


def test_1_pad_counts_exactly_the_padding(ten):
    iterator = images(ten)
    assert [[b.pad for b in epoch(iterator)] for _ in range(4)] == [[0, 0, 2], [0, 0]] * 2
    iterator = images(ten, round_batch=False)
    assert [[b.pad for b in epoch(iterator)] for _ in range(2)] == [[0, 0, 2]] * 2


@pytest.mark.parametrize("indexed", [False, True])
def test_2_index_is_the_whole_id(tmp_path, indexed):
    wanted = [2**40 + 1, 2**64 - 1, 7]
    file = encode(flat((1, 2, 3)))
    path = write_rec(
        tmp_path / "a.rec", {i: image_record(0, file, id) for i, id in enumerate(wanted)}
    )
    assert ids(images(path, path_imgidx=index_of(path) if indexed else None)) == wanted


def test_2_mnist_index_is_the_position_in_the_file(tmp_path):
    iterator = mx.io.MNISTIter(**mnist(tmp_path, 20), batch_size=5, num_parts=2, part_index=1)
    assert sorted(ids(iterator)) == list(range(10, 20))


def test_3_batches_stay_valid(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat((i, i, i), 200, 200) for i in range(30)])
    batches = list(images(path, data_shape=(3, 200, 200), batch_size=1, prefetch_buffer=1))
    copies = [batch.data[0].asnumpy() for batch in batches]
    assert [copy.mean() for copy in copies] == list(range(30))


@pytest.mark.parametrize("taken", [0, 1, 2])
def test_4_an_early_reset_starts_at_the_first_sample(ten, taken):
    iterator = images(ten, prefetch_buffer=16)
    for _ in range(taken):
        iterator.next()
    iterator.reset()
    assert ids(iterator) == list(range(10))
    assert iterator.next().index.tolist() == [2, 3, 4, 5]
    iterator.reset()
    assert iterator.next().index.tolist() == [0, 1, 2, 3]


def test_5_crops_are_resampled_from_intact_pixels(tmp_path):
    path = pack_images(tmp_path / "a.rec", [coordinates(32, 32)])
    data, _ = first_batch(path, (3, 32, 32), min_crop_size=16, max_crop_size=16, inter_method=0)
    want = coordinates(32, 32)[8:24, 8:24].repeat(2, axis=0).repeat(2, axis=1)
    np.testing.assert_array_equal(data[0].transpose(1, 2, 0), want)


@pytest.mark.parametrize("kind", ["classes", "objects"])
def test_6_randomness_depends_on_seed_epoch_and_sample(tmp_path, kind):
    pictures = [picture(40, 40)] * 12
    if kind == "classes":
        path = pack_images(tmp_path / "a.rec", pictures)
        settings = {"random_resized_crop": True, "min_random_area": 0.1, "max_aspect_ratio": 0.6}
        settings |= {"rand_mirror": True, "brightness": 0.3, "pca_noise": 0.1, "inter_method": 10}
    else:
        path = pack_images(tmp_path / "a.rec", pictures, [BOX] * 12)
        settings = {"kind": mx.io.ImageDetRecordIter, "rand_crop_prob": 0.9, "num_crop_sampler": 3}
        settings |= {"rand_pad_prob": 0.5, "max_pad_scale": 2, "inter_method": 10}
        settings |= {"max_random_contrast": 0.5, "random_contrast_prob": 1}

    def pixels(**arguments):
        iterator = images(path, **settings, round_batch=False, **arguments)
        return {
            (number, int(batch.index[row])): batch.data[0][row].asnumpy().tobytes()
            for number in range(2)
            for batch in epoch(iterator)
            for row in range(len(batch.index) - batch.pad)
        }

    usual = pixels()
    assert len(set(usual.values())) == 24
    assert pixels(preprocess_threads=1, batch_size=5, shuffle=True) == usual
    assert pixels(num_parts=2, part_index=1).items() < usual.items()
    assert not pixels(seed=1).items() & usual.items()
    if kind == "classes":
        assert pixels(seed=1, seed_aug=0) == usual


def test_7_records_in_several_parts(tmp_path):
    records = {i: image_record(i, encode(flat((i, i, i)), "PNG"), 0xCED7230A) for i in range(40)}
    path = write_rec(tmp_path / "a.rec", records)
    assert path.read_bytes().count(MAGIC) == 80
    data, labels = first_batch(path, (3, 8, 8), 40, path_imgidx=index_of(path))
    assert data.mean(axis=(1, 2, 3)).tolist() == labels.tolist() == list(range(40))


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: b"x" + data[1:]])
def test_8_a_damaged_file_is_an_error(ten, damage):
    Path(ten).write_bytes(damage(Path(ten).read_bytes()))
    with pytest.raises(mx.MXNetError, match=r"ten\.rec, record [09]"):
        images(ten)


@pytest.mark.parametrize("kind", [mx.io.ImageRecordIter, mx.io.ImageRecordIter_v1])
def test_8_a_bad_image_is_an_error_or_skipped_on_request(tmp_path, kind):
    files = [encode(picture(64, 64))] * 10
    files[5], files[8] = files[5][:-500], b"no image"
    iterator = images(path := pack_images(tmp_path / "a.rec", files), kind)
    iterator.next()
    with pytest.raises(mx.MXNetError, match=r"a\.rec, record 5: .*truncated") as raised:
        iterator.next()
    assert isinstance(raised.value, fl.DataError)

    iterator = images(path, kind, on_error="skip")
    assert ids(iterator) == [0, 1, 2, 3, 4, 6, 7, 9]
    assert [error.record for error in iterator.errors] == [5, 8]


def test_8_skipping_has_a_limit(tmp_path):
    path = pack_images(tmp_path / "a.rec", [encode(flat((1, 2, 3))), b"no image"] * 20)
    with pytest.raises(mx.MXNetError, match="over the limit of 10"):
        list(images(path, on_error="skip"))


@pytest.mark.parametrize("channels", [1, 4])
def test_8_sixteen_bits_keep_their_top_eight(tmp_path, channels):
    cv2 = pytest.importorskip("cv2")
    file = cv2.imencode(".png", np.full((8, 8, channels), 0x12F0, np.uint16))[1].tobytes()
    data, _ = first_batch(pack_images(tmp_path / "a.rec", [file]), (channels, 8, 8))
    assert (data == 0x12).all()


def test_9_the_whole_part_is_shuffled(tmp_path):
    path = pack_images(tmp_path / "a.rec", [encode(flat((1, 2, 3))) + bytes(100_000)] * 200)
    iterator = images(path, shuffle=True)
    first, second = ids(iterator), ids(iterator)
    assert sorted(first) == sorted(second) == list(range(200)) and first != second
    assert abs(np.corrcoef(first, range(200))[0, 1]) < 0.25
    assert ids(images(path, shuffle_chunk_size=1)) == list(range(200))

    def pieces(**arguments):
        order = ids(images(path, shuffle=True, shuffle_chunk_size=5, **arguments))
        assert order != sorted(order) == list(range(200))
        return [sorted(order[start : start + 40]) for start in range(0, 200, 40)]

    # 20 MB make five pieces of about 40 records.
    assert all(piece[-1] - piece[0] < 45 or piece[-2] - piece[1] < 45 for piece in pieces())
    assert pieces(seed=1) != pieces(seed=1, shuffle_chunk_seed=2)


def test_10_exactly_the_listed_records(ten, text):
    lines = index_of(ten).read_text().splitlines(keepends=True)
    subset = text("some.idx", "".join(lines[i] for i in (7, 2, 4)))
    assert ids(images(ten, path_imgidx=subset)) == [2, 4, 7]
    for arguments, message in [
        ({"path_imgidx": "missing.idx"}, r"missing\.idx"),
        ({"path_imgidx": text("empty.idx", "")}, r"empty\.idx"),
        ({"path_imgidx": subset, "num_parts": 4, "part_index": 3}, "part_index=3 .* has 0"),
        ({"num_parts": 1000, "part_index": 1}, "part_index=1 .* has 0"),
    ]:
        with pytest.raises(mx.MXNetError, match=message):
            images(ten, **arguments)


def test_11_libsvm_labels_go_by_row(text):
    arguments = {
        "data_libsvm": text(
            "x", "".join(f"0 0:{i}{'.' + '0' * 40 * (i < 3)}\n" for i in range(12))
        ),
        "label_libsvm": text("y", "".join(f"0 1:{i}\n" for i in range(12))),
    }
    seen = []
    for part in range(2):
        for batch in mx.io.LibSVMIter(
            **arguments, data_shape=2, label_shape=2, batch_size=1, num_parts=2, part_index=part
        ):
            seen.append((batch.data[0].asnumpy()[0, 0], batch.label[0].asnumpy()[0, 1]))
    assert seen == [(i, i) for i in range(12)]


def test_12_mnist_parts_and_checks(tmp_path):
    last = mx.io.MNISTIter(
        **mnist(tmp_path, 60_000), batch_size=8572, num_parts=7, part_index=6, shuffle=False
    )
    assert ids(last) == list(range(51_428, 60_000))
    with pytest.raises(mx.MXNetError, match="y: it has 9 labels"):
        mx.io.MNISTIter(**mnist(tmp_path, 10, labels=9), batch_size=2)
    files = mnist(tmp_path, 10)
    for image, label in [("label", "label"), ("image", "image"), ("label", "image")]:
        with pytest.raises(mx.MXNetError, match=str(tmp_path)):
            mx.io.MNISTIter(image=files[image], label=files[label], batch_size=2)


def test_13_folders_are_read_by_name(tmp_path, text, ten):
    for name in "cab":
        text(f"rows/{name}", str(ord(name)))
    batch = mx.io.CSVIter(data_csv=tmp_path / "rows", data_shape=1, batch_size=3).next()
    assert batch.data[0].asnumpy().tolist() == [[97], [98], [99]]
    text("ten.lst", "0\t0\ta.png\n")
    assert ids(images(tmp_path)) == list(range(10))


@pytest.mark.parametrize("index", [None, MXNET / "face.idx"])
def test_14_the_face_layout(index):
    iterator = images(MXNET / "face.rec", path_imgidx=index, batch_size=6)
    (batch,) = list(iterator)
    assert batch.index.tolist() == [1, 2, 3, 4, 5, 6]
    assert batch.label[0].asnumpy().tolist() == fl.RecordIO(MXNET / "face.rec").labels.tolist()


def test_15_the_mean_image_averages_pixels(tmp_path):
    pictures = [picture(8, 8, i) for i in range(5)]
    path, mean = pack_images(tmp_path / "a.rec", pictures), tmp_path / "mean.nd"
    images(path, mean_img=mean, scale=0.5, mirror=True)
    saved = np.frombuffer(mean.read_bytes(), "<f4", 192, 72).reshape(3, 8, 8)
    np.testing.assert_allclose(saved, np.mean(pictures, axis=0).transpose(2, 0, 1), atol=1e-4)
    with pytest.raises(mx.MXNetError, match=r"mean\.nd: .*\(3, 8, 8\).*\(3, 4, 4\)"):
        images(path, mean_img=mean, data_shape=(3, 4, 4))


def test_16_no_objects_and_tiny_crops(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat((9, 9, 9), 3, 3)] * 2, [[2, 5], BOX])
    data, rows = first_batch(path, (3, 4, 4), 400, mx.io.ImageDetRecordIter, rand_crop_prob=1)
    assert (data == 9).all()
    assert (rows[::2] == [3, 4, 4, 2, 2, 5, -1, -1, -1, -1, -1]).all()


def test_17_one_label_width_for_all_parts(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat((9, 9, 9))] * 4, [BOX] * 3 + [BOX + BOX[2:]])
    for part in range(2):
        iterator = images(path, mx.io.ImageDetRecordIter, num_parts=2, part_index=part)
        assert iterator.provide_label[0].shape == (4, 16)


def test_18_what_has_a_clear_meaning_works(ten, text):
    (batch,) = list(images(ten, batch_size=25, prefetch_buffer=0))
    assert (batch.index.tolist(), batch.pad) == ([i % 10 for i in range(25)], 15)
    turned, _ = first_batch(ten, (3, 12, 12), rotate=30, inter_method=0)
    assert set(turned.ravel()) <= {255, *picture(12, 12, 0).ravel()}
    plain, _ = first_batch(ten, (1, 8, 8), 10)
    for name in ("brightness", "contrast", "pca_noise", "random_l"):
        assert (first_batch(ten, (1, 8, 8), 10, **{name: 20})[0] != plain).any()
    assert (first_batch(ten, (1, 8, 8), 10, saturation=1, random_h=9)[0] == plain).all()
    rows = mx.io.LibSVMIter(
        data_libsvm=text("x", "1 0:1\n" * 3), data_shape=1, batch_size=2, round_batch=False
    )
    assert [ids(rows), ids(rows)] == [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"aug_seq": "mine"}, "aug_seq"),
        ({"aug_seq": ""}, "record 0: it is 12 high"),
        ({"max_crop_size": 9}, "min_crop_size"),
    ],
)
def test_18_the_rest_is_refused_at_construction(ten, arguments, message):
    with pytest.raises(mx.MXNetError, match=message):
        images(ten, **arguments)


def test_19_luma_negative_means_and_zero_deviations(tmp_path):
    path = pack_images(tmp_path / "a.rec", [flat((255, 0, 0))])
    data, _ = first_batch(path, (3, 1, 1), 2000, saturation=1)
    assert data[:, 1].max() == pytest.approx(0.299 * 255, abs=1)
    with pytest.raises(mx.MXNetError, match="std_g must not be 0"):
        images(path, std_g=0)
    path = pack_images(tmp_path / "b.rec", [flat((255, 0, 0))], [BOX])
    data, _ = first_batch(path, (3, 1, 1), 1, mx.io.ImageDetRecordIter, mean_g=-5)
    assert data.ravel().tolist() == [255, 5, 0]


def test_20_csv_numbers_are_decimal(text):
    path, labels = text("x", "010,09,1e3\n"), text("y", "1,2\n")
    batch = mx.io.CSVIter(
        data_csv=path,
        data_shape=3,
        dtype="int32",
        label_csv=labels,
        label_shape=(1, 2),
        batch_size=1,
    ).next()
    assert batch.data[0].asnumpy().tolist() == [[10, 9, 1000]]
    assert batch.label[0].asnumpy().tolist() == [[[1, 2]]]
    for content, message in [("1\n2\n", "y: it has 2 rows"), ("z\n", "y, line 1")]:
        with pytest.raises(mx.MXNetError, match=message):
            mx.io.CSVIter(data_csv=path, data_shape=3, label_csv=text("y", content), batch_size=1)


@pytest.mark.parametrize(
    ("row", "dtype"),
    [("1x,2", None), ("1e50,2", None), ("1,,2", None), ("1, ", None), ("3000000000,1", "int32")],
)
def test_20_malformed_csv_is_an_error(text, row, dtype):
    path = text("x", f"1,2\n{row}\n3,4\n")
    with pytest.raises(mx.MXNetError, match="x, line 2"):
        list(mx.io.CSVIter(data_csv=path, data_shape=2, dtype=dtype, batch_size=1))


def test_21_libsvm_is_sorted_and_checked(text):
    def rows(content):
        return mx.io.LibSVMIter(data_libsvm=text("x", content), data_shape=3, batch_size=2).next()

    data = rows("1 2:5 0:nan\n# 12 more\n0 1:0\n").data[0]
    assert data.indices.asnumpy().tolist() == [0, 2, 1]
    np.testing.assert_array_equal(data.data.asnumpy(), [np.nan, 5, 0])
    for row, message in [
        ("1 3:1", "one-based"),
        ("1 1:1 1:2", "repeats"),
        ("1 1:", ""),
        ("1 1", ""),
    ]:
        with pytest.raises(mx.MXNetError, match=f"x, line 2.*{message}"):
            rows(f"1 0:1\n{row}\n")


def test_22_misspellings_none_and_short_lists(ten, text, tmp_path, monkeypatch):
    with pytest.warns(UserWarning, match="rand_miror; did you mean rand_mirror") as caught:
        assert len(ids(images(ten, rand_miror=True))) == 10
    assert caught[0].filename == __file__
    monkeypatch.chdir(tmp_path)
    assert (first_batch(ten, (3, 8, 8), mean_img=None)[0] == first_batch(ten, (3, 8, 8))[0]).all()
    assert not Path("None").exists()
    with pytest.raises(mx.MXNetError, match=r"a\.lst, line 1: it has 1 labels"):
        images(ten, path_imglist=text("a.lst", "0\t1\t0001.jpg\n"), label_width=2)


def test_23_iter_next_moves_one_batch(ten):
    iterator, seen = images(ten), []
    while iterator.iter_next():
        assert iterator.getdata().shape == (4, 3, 8, 8)
        assert iterator.getlabel().asnumpy().tolist() == iterator.getindex().tolist()
        seen.append((iterator.getindex()[0], iterator.getpad()))
    assert seen == [(0, 0), (4, 0), (8, 2)]


def test_24_pickling(ten, tmp_path):
    reader = mx.recordio.MXIndexedRecordIO(index_of(ten), ten, "r")
    first = reader.read()
    assert pickle.loads(pickle.dumps(reader)).read() == first
    assert reader.is_open and reader.read() == reader.read_idx(1)
    with mx.recordio.MXRecordIO(tmp_path / "w.rec", "w") as writer:
        writer.write(b"kept")
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(writer)
    assert mx.recordio.MXRecordIO(tmp_path / "w.rec", "r").read() == b"kept"


@pytest.mark.parametrize("threads", ["1", "3"])
def test_24_im2rec_reports_bad_files(tmp_path, text, capsys, threads):
    (tmp_path / "good.jpg").write_bytes(encode(flat((1, 2, 3))))
    text("bad.jpg", "no image")
    text("a.lst", "0\t0\tbad.jpg\n1\t0\tgood.jpg\n2\t0\tgone.jpg\n")
    assert im2rec.main([str(tmp_path / "a"), str(tmp_path), "--num-thread", threads]) == 0
    out, err = capsys.readouterr()
    assert "1 records, 2 bad files" in out and "bad.jpg" in err and "gone.jpg" in err
    assert ids(images(tmp_path / "a.rec")) == [1]
