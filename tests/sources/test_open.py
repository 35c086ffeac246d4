import bz2
import gzip
import io
import json
import lzma
import pickle

import numpy as np
import pytest

import feedline as fl
from feedline._sources.formats import format_of
from support.archives import image_files, labelled, write_parquet, write_tar, write_tfrecord
from support.records import image_record, write_rec

IMAGES = image_files(3)
SPARSE = b"# made up\n+1 qid:1 1:0.5 3:-1e-3 # a\n-1\n0 2:1\n"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


WRITERS = {
    "WebDataset": lambda path: write_tar(path, labelled(IMAGES)),
    "TFRecord": lambda path: write_tfrecord(path, IMAGES),
    "Parquet": lambda path: write_parquet(path, IMAGES),
    "RecordIO": lambda path: write_rec(path, dict(enumerate(image_record(0, i) for i in IMAGES))),
}
CONTENTS = [
    ("CSV", b"x,y\n1,2\n3,4\n5,6\n"),
    ("CSV", "x y\r\n1 2\r\n3 4\r\n5 6\r\n".encode("utf-16")),
    ("CSV", "1,2\n3,4\n5,6\n".encode("utf-32")),
    ("CSV", b"1\n2\n3\n"),
    ("CSV", gzip.compress(b"1;2\n3;4\n5;6\n")),
    ("LibSVM", SPARSE),
    ("LibSVM", bz2.compress(SPARSE)),
    ("LibSVM", lzma.compress(SPARSE)),
    ("LibSVM", (b"1,2 " + b"".join(b"%d:1.25 " % i for i in range(20_000)) + b"\n") * 3),
    ("ImageList", b"file,label\na.jpg,1\nb.PNG,2\nc.jpg,3\n"),
    ("MNIST", gzip.compress(idx(np.zeros((3, 2, 2), np.uint8)))),
    ("TensorDataset", npy(np.eye(3))),
]


@pytest.mark.parametrize("kind", WRITERS)
def test_containers_whatever_their_name(tmp_path, kind):
    for name in ("a.csv", "b.csv"):
        WRITERS[kind](tmp_path / name)
    for path, count in (("a.csv", 3), ("{a,b}.csv", 6)):
        source = fl.open(tmp_path / path)
        assert (type(source).__name__, len(source)) == (kind, count)


@pytest.mark.parametrize(("kind", "content"), CONTENTS, ids=[kind for kind, _ in CONTENTS])
def test_tables_and_lists_whatever_their_name(tmp_path, kind, content):
    (tmp_path / "data.tar").write_bytes(content)
    source = fl.open(tmp_path / "data.tar")
    assert (type(source).__name__, len(source)) == (kind, 3)


def test_folders(tmp_path, folder):
    assert fl.open(folder).keys == fl.ImageFolder(folder).keys
    assert len(fl.open(folder / "cat/*")) == 8
    for part in range(2):
        (tmp_path / f"{part}.csv").write_text("1,2\n")
    assert fl.open(tmp_path, label=1).labels.tolist() == [2, 2]
    WRITERS["Parquet"](tmp_path / "a.parquet")
    assert isinstance(fl.open(tmp_path), fl.Parquet)
    WRITERS["WebDataset"](tmp_path / "a.tar")
    with pytest.raises(fl.DataError, match="it holds tar and Parquet files"):
        fl.open(tmp_path)


def test_coco_finds_its_images(tmp_path):
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": 24, "width": 32}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 5, "bbox": [1, 2, 3, 4]}],
        "categories": [{"id": 5, "name": "owl"}],
    }
    (tmp_path / "annotations").mkdir()
    (path := tmp_path / "annotations/instances_val2017.json").write_text(json.dumps(content))
    with pytest.raises(fl.DataError, match="pass images="):
        fl.open(path)
    (tmp_path / "val2017").mkdir()
    (tmp_path / "val2017/a.jpg").write_bytes(IMAGES[0])
    assert fl.open(path)[0][1].tolist() == [[1, 2, 4, 6]]


def test_mnist_finds_its_labels(tmp_path):
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(np.zeros((2, 4, 4), np.uint8)))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(np.array([7, 2], np.uint8)))
    assert fl.open(tmp_path / "t10k-images-idx3-ubyte").labels.tolist() == [7, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (IMAGES[0], "one image"),
        (b"<!DOCTYPE html><html>", "HTML page"),
        (pickle.dumps([1]), "never unpickles"),
        (npy(np.array([{}])), "not a whole .npy file of numbers"),
        (npy(np.eye(9))[:-8], "not a whole .npy file"),
        (b'{"a": 1}', "JSON, but not COCO"),
        (bytes(range(1, 200)), "format is unknown"),
    ],
    ids=range(8),
)
def test_other_files_are_called_what_they_are(tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(fl.DataError, match=cause):
        fl.open(tmp_path / "data")


def test_other_peoples_files(test_data):
    kinds = {
        "libsvm": "libsvm",
        "csv": "csv",
        "webdataset": "tar",
        "recordio": "recordio",
        "idx": "idx",
        "coco": "coco",
    }
    for facts in json.loads((test_data / "wild/other.json").read_text()):
        path = test_data / "wild" / facts["file"]
        assert format_of(str(path)) == kinds[facts["file"].partition("/")[0]], path


@pytest.mark.parametrize(("kind", "name"), [("WebDataset", "a.tar"), ("RecordIO", "a.rec")])
def test_classes_beside_shards(tmp_path, kind, name):
    WRITERS[kind](tmp_path / name)
    assert fl.open(tmp_path).classes == []
    (tmp_path / "classes.txt").write_text("cat \r\nbarn owl\r\nélan\r\n\r\n", "utf-8-sig")
    for source in (fl.open(tmp_path), getattr(fl, kind)(tmp_path / name)):
        assert source.classes == ["cat", "barn owl", "élan"]


def test_classes_that_are_not_of_these_labels(tmp_path):
    WRITERS["WebDataset"](tmp_path / "a.tar")
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    assert fl.open(tmp_path).classes == []
    (tmp_path / "classes.txt").write_text("<html>\nNot\nfound\n</html>")
    with pytest.warns(UserWarning, match=r"no names from .*classes\.txt: it is an HTML page"):
        assert fl.open(tmp_path).classes == []
    write_tar(tmp_path / "a.tar", [("0.jpg", IMAGES[0])])
    assert fl.open(tmp_path).classes == []


@pytest.mark.parametrize(("kind", "suffix"), [("Parquet", "parquet"), ("CSV", "csv")])
def test_files_of_several_splits_are_refused(tmp_path, kind, suffix):
    for name in ("train-0", "train-1", "test-0"):
        WRITERS.get(kind, lambda path: path.write_text("1,2\n"))(tmp_path / f"{name}.{suffix}")
    with pytest.raises(fl.DataError, match='split="train"'):
        fl.open(tmp_path)
    assert len(fl.open(tmp_path, split="train")) == 2 * len(fl.open(tmp_path, split="test"))
    with pytest.raises(fl.DataError, match=r"test-0\.\w+ and train-0\.\w+ belong to") as caught:
        getattr(fl, kind)(tmp_path)
    pattern = f"{tmp_path}/train-*.{suffix}"
    assert f'"{pattern}"' in caught.value.cause
    assert 3 * len(fl.open(pattern)) == 2 * len(fl.open(tmp_path / "*"))


@pytest.mark.parametrize("beside", ["README.md", "info.yaml"])
def test_shards_further_down_are_pointed_to(tmp_path, beside):
    (tmp_path / "data").mkdir()
    WRITERS["Parquet"](tmp_path / "data/a.parquet")
    (tmp_path / beside).write_text("A data set\n")
    with pytest.raises(fl.DataError, match=r"further down, such as data/a\.parquet"):
        fl.open(tmp_path)


@pytest.mark.parametrize("kind", [*WRITERS, "CSV", "MNIST", "open"])
def test_every_reader_knows_a_git_lfs_pointer(tmp_path, kind):
    (tmp_path / "data").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    with pytest.raises(fl.DataError, match="git lfs pull"):
        getattr(fl, kind)(tmp_path / "data")


def test_many_comments_do_not_stall_the_search_for_html(tmp_path):
    (tmp_path / "data").write_text("<!---->" * 100)
    with pytest.raises(fl.DataError, match="holds text"):
        fl.open(tmp_path / "data")


def test_options_reach_an_array(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(2))
    source = fl.open(tmp_path / "a.npy", names=["x"])
    assert fl.Loader(source, batch_size=2).peek().x.tolist() == [[1, 0], [0, 1]]


def test_a_pattern_that_matches_one_image(tmp_path):
    (tmp_path / "a.jpg").write_bytes(IMAGES[0])
    assert fl.open(tmp_path / "*.jpg").keys == [str(tmp_path / "a.jpg")]
    with pytest.raises(fl.DataError, match="one image"):
        fl.open(tmp_path / "a.jpg")


def test_an_archive_of_arrays_names_its_source(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=np.eye(2))
    with pytest.raises(fl.DataError, match="TensorDataset"):
        fl.open(tmp_path / "a.npz")
