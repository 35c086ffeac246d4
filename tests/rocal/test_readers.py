import tarfile

import numpy as np
import pytest

from feedline import DataError
from feedline.compat.rocal import fn, types
from feedline.compat.rocal.plugin import generic
from feedline.compat.rocal.plugin.pytorch import ROCALGenericIterator, ROCALNumpyIterator
from support.archives import example, framed, write_tar
from support.images import encode
from support.records import MXNET, image_record, write_rec
from support.rocal import PICTURES, detection_record, pipeline, samples

FILES = [encode(image, "PNG") for image in PICTURES]
LIMIT = {"max_decoded_width": 80, "max_decoded_height": 60}
KEYS = {"image/encoded": "jpeg", "image/class/label": "kind", "image/filename": "name"}


def first_batch(pipe, images, plugin=ROCALGenericIterator):
    pipe.set_outputs(images)
    item = next(plugin(pipe.build()))
    return samples(pipe.get_output_tensors()[0]), *item[1:]


def are(images, numbers):
    return all(np.array_equal(own, PICTURES[n]) for own, n in zip(images, numbers, strict=True))


def test_file_lists_and_the_older_spelling(pictures, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"class0/00{i}.png {7 + i}\n" for i in (0, 1, 3, 2)))
    with pipeline(2) as pipe:
        files, _ = fn.readers.file(
            pictures, file_list=tmp_path / "list.txt", shard_id=1, num_shards=2
        )
        images, labels = first_batch(pipe, fn.decoders.image(files, file_root=pictures, **LIMIT))
    assert are(images, [3, 2]) and labels.tolist() == [10, 9]


def test_mxnet(tmp_path):
    write_rec(tmp_path / "a.rec", {i: image_record(5 + i, file) for i, file in enumerate(FILES)})
    with pipeline(4) as pipe:
        decoded = fn.decoders.image(fn.readers.mxnet(path=tmp_path), path=tmp_path, **LIMIT)
        images, labels = first_batch(pipe, decoded, generic.ROCALClassificationIterator)
    assert are(images, range(4)) and labels.tolist() == [5, 6, 7, 8]


def test_mxnets_detection_records_are_refused():
    with pipeline(1), pytest.raises(DataError, match="holds boxes"):
        fn.decoders.image(fn.readers.mxnet(MXNET / "det.rec"))


def test_f2_tfrecord_shards(tmp_path):
    records = (example(jpeg=file, kind=i, name=b"n%d" % i) for i, file in enumerate(FILES))
    (tmp_path / "any name").write_bytes(b"".join(map(framed, records)))
    with pipeline(2) as pipe:
        inputs = fn.readers.tfrecord(tmp_path, KEYS, {"other": 1})
        shard = {"shard_id": 1, "num_shards": 2, "user_feature_key_map": KEYS}
        decoded = fn.decoders.image(inputs["image/encoded"], path=tmp_path, **shard, **LIMIT)
        images, labels = first_batch(pipe, decoded)
    assert are(images, [2, 3]) and labels.tolist() == [2, 3] and pipe.get_image_name(4) == b"n2n3"


def test_tfrecords_of_pixels(tmp_path):
    records = [example(jpeg=PICTURES[0].tobytes(), kind=1), example(jpeg=b"short", kind=2)]
    (tmp_path / "a.tfrecord").write_bytes(b"".join(map(framed, records)))
    with pipeline(1) as pipe:
        fn.readers.tfrecord(tmp_path, KEYS, {})
        raw = fn.decoders.image_raw(path=tmp_path, max_decoded_width=60, max_decoded_height=40)
        assert are(first_batch(pipe, raw)[0], [0])
    with pytest.raises(DataError, match="record 1: it has 5 bytes"):
        pipe.run()


def test_f11_tfrecord_detection_gives_boxes(tmp_path):
    boxes = [[0, 0.25, 0.5, 1], [0.25, 0.5, 0.75, 0.75]]
    records = detection_record(FILES[0], [4, 9], boxes) + detection_record(FILES[1], [], [])
    (tmp_path / "a.record").write_bytes(records + detection_record(FILES[2], [3], boxes[:1]))
    with pipeline(3) as pipe:
        fn.readers.tfrecord(path=tmp_path, reader_type=1, features={}, user_feature_key_map=KEYS)
        _, found, labels = first_batch(pipe, fn.decoders.image(path=tmp_path, **LIMIT))
    assert labels[..., 0].tolist() == [[4, 9], [0, 0], [3, 0]]
    assert found[0].tolist() == [[0, 10, 30, 40], [15, 20, 45, 30]] and not found[1].any()


@pytest.mark.parametrize(
    ("missing", "numbers", "texts"),
    [
        (types.MISSING_COMPONENT_SKIP, [0, 2], [b"10", b"12"]),
        (types.MISSING_COMPONENT_EMPTY, [0, 1], [b"10", b""]),
        (types.MISSING_COMPONENT_ERROR, None, None),
    ],
)
def test_webdataset(tmp_path, missing, numbers, texts):
    members = [(f"{i}.PNG", file) for i, file in enumerate(FILES)]
    write_tar(tmp_path / "a.tar", members + [(f"{i}.cls", b"1%d" % i) for i in (0, 2, 3)])
    with pipeline(2) as pipe:
        raw = fn.readers.webdataset(
            tmp_path, ext=[{"PNG", "cls"}], missing_components_behavior=missing
        )
        decoded = fn.decoders.image(raw, file_root=tmp_path, index_path="", **LIMIT)
    if numbers is None:
        with pytest.raises(DataError, match="record 1: it has no component cls"):
            first_batch(pipe, decoded)
    else:
        images, [component] = first_batch(pipe, decoded)
        assert are(images, numbers) and [own.tobytes() for own in component] == texts


def test_numpy_arrays(tmp_path):
    arrays = [np.arange(2 * n * 3, dtype=np.int16).reshape(2, n, 3) for n in (1, 2, 4)]
    for i, array in enumerate(arrays):
        np.save(tmp_path / f"{i}.npy", array)
    with pipeline(2) as pipe:
        data = fn.readers.numpy(file_root=tmp_path)
        pipe.set_outputs(data, fn.log1p(fn.transpose(data, perm=[2, 0, 1])), data + data * 0.5)
    plain, logs, sums = next(ROCALNumpyIterator(pipe.build()))
    padded = np.stack([np.pad(own, [(0, 0), (0, 4 - own.shape[1]), (0, 0)]) for own in arrays[:2]])
    assert plain.numpy().dtype == np.int16 and np.array_equal(plain, padded)
    assert np.allclose(logs, np.log1p(padded.transpose(0, 3, 1, 2)))
    assert np.array_equal(sums, padded * 1.5)
    pipe.rocal_reset_loaders()
    cut = next(generic.ROCALNumpyIterator(pipe, return_max_roi=True))[0]
    assert np.array_equal(cut, padded[:, :, :2])

    np.save(tmp_path / "3.npy", np.array([{}]))
    with pipeline(1), pytest.raises(DataError, match=r"3\.npy: it is not"):
        fn.readers.numpy(file_root=tmp_path)


def test_numpy_images_take_operators(tmp_path):
    np.save(tmp_path / "a.npy", PICTURES[0].transpose(2, 0, 1))
    with pipeline(1) as pipe:
        data = fn.readers.numpy(file_root=tmp_path, files=["a.npy"], output_layout=types.NCHW)
        [image], _ = first_batch(pipe, fn.flip(data, vertical=1))
    assert np.array_equal(image, PICTURES[0][::-1])


def test_cifar10(tmp_path):
    planes = [image[:32, :32].transpose(2, 0, 1) for image in PICTURES[:2]]
    for i, image in enumerate(planes):
        (tmp_path / f"data_batch_{i}.bin").write_bytes(bytes([i + 3]) + image.tobytes())
    with pipeline(2) as pipe:
        pipe.set_outputs(fn.readers.cifar10(file_root=tmp_path))
    [images], labels = next(generic.ROCALGenericIterator(pipe.build()))
    assert np.array_equal(images, planes) and labels.tolist() == [3, 4]


def test_log1p_takes_the_magnitude(tmp_path):
    np.save(tmp_path / "a.npy", np.int16([[-32768, -1], [0, 2]]))
    with pipeline(1) as pipe:
        pipe.set_outputs(fn.log1p(fn.readers.numpy(file_root=tmp_path)))
    assert np.allclose(pipe.build().run()[0].at(0), np.log([[32769, 2], [1, 3]]))


def test_the_decoders_key_map_names_the_image(tmp_path):
    record = example(jpeg=FILES[0], other=FILES[1], kind=3, name=b"a")
    (tmp_path / "a.tfrecord").write_bytes(framed(record))
    with pipeline(1) as pipe:
        fn.readers.tfrecord(tmp_path, KEYS, {})
        pipe.set_outputs(fn.decoders.image(user_feature_key_map=KEYS | {"image/encoded": "other"}))
    assert np.array_equal(samples(pipe.build().run()[0])[0], PICTURES[1])


def test_a_webdataset_index_chooses_the_samples(tmp_path):
    (tars := tmp_path / "tars").mkdir(), (indexes := tmp_path / "indexes").mkdir()
    members = {
        f"{n}.{end}": data
        for n, file in enumerate(FILES)
        for end, data in [("cls", b"1"), ("png", file)]
    }
    write_tar(tars / "a.tar", members.items())
    with tarfile.open(tars / "a.tar") as tar:
        parts = [f"{m.name[2:]} {m.offset_data} {m.size} {m.name}" for m in tar]

    def read(*lines):
        (indexes / "a.idx").write_text("\n".join([f"v1.2 {len(lines)}", *lines, ""]))
        with pipeline(2) as pipe:
            fn.readers.webdataset(tars, index_paths=indexes, ext=[{"png", "cls"}])
            pipe.set_outputs(fn.decoders.image(file_root=tars, index_path=indexes, **LIMIT))
        assert pipe.build().get_remaining_images() == 2
        return samples(pipe.run()[0])

    third, first = read(" ".join(parts[4:6]), " ".join(parts[:2]))
    assert np.array_equal(third, PICTURES[2]) and np.array_equal(first, PICTURES[0])
    with pytest.raises(DataError, match=r"a\.idx, line 2: .* make the index again"):
        read("png 77 5 0.png")
