import signal
import tarfile

import numpy as np
import pytest

import feedline as fl
from feedline.cli import _shard_writers
from support.records import MXNET

each_format = pytest.mark.parametrize("kind", ["webdataset", "recordio"])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_samples(packed, source):
    keys = list(map(int, packed.keys))
    assert sorted(keys) == list(range(len(source)))
    for (image, label), key in zip(packed, keys, strict=True):
        np.testing.assert_array_equal(
            image, np.broadcast_to(np.atleast_3d(source[key][0]), image.shape)
        )
        np.testing.assert_array_equal(label, source[key][1])


@each_format
def test_a_folder_comes_back(feedline, folder, tmp_path, kind):
    options = "--format", kind, "--shard-size", 10
    result = feedline("pack", folder, "out", *options, "--json").json
    assert (result["samples"], result["shards"]) == (23, 3)
    assert (tmp_path / "out" / "classes.txt").read_text() == "cat\ndog\nowl\n"
    packed = fl.open("out")
    assert list(packed.classes) == ["cat", "dog", "owl"]
    assert_same_samples(packed, fl.ImageFolder(folder))
    assert len(set(packed.labels[:8])) > 1

    feedline("pack", folder, "again", *options)
    feedline("pack", folder, "other", *options, "--seed", 1)
    assert (
        contents(tmp_path / "out") == contents(tmp_path / "again") != contents(tmp_path / "other")
    )


@each_format
@pytest.mark.parametrize("name", ["multi.rec", "magic.rec", "tiny-images-idx3-ubyte"])
def test_other_sources_come_back(feedline, kind, name):
    assert feedline("pack", MXNET / name, "out", "--format", kind).code == 0
    assert_same_samples(fl.open("out"), fl.open(MXNET / name))


def test_files_go_in_unchanged_and_in_order(feedline, folder):
    feedline("pack", folder, "out", "--no-shuffle")
    with tarfile.open("out/shard-000000.tar") as archive:
        members = [(member.name, archive.extractfile(member).read()) for member in archive]
    paths = sorted(folder.glob("*/*"))
    assert members[::2] == [(f"{n:09}{p.suffix}", p.read_bytes()) for n, p in enumerate(paths)]
    assert members[-1] == ("000000022.cls", b"2")


def test_damage_leaves_nothing_unless_it_is_skipped(feedline, damaged, tmp_path):
    result = feedline("pack", damaged, "new/out", "--no-shuffle")
    assert (result.code, "000.jpg" in result.err) == (3, True)
    assert not list((tmp_path / "new").iterdir())
    assert (
        len(feedline("pack", damaged, "new/out", "--skip-damaged", "--json").json["skipped"]) == 2
    )
    assert len(fl.open("new/out")) == 22


@pytest.mark.parametrize(
    ("failure", "code"),
    [(KeyboardInterrupt(), 130), (signal.SIGTERM, 143), (OSError(28, "No space left"), 3)],
)
def test_an_interrupted_pack_leaves_nothing(feedline, folder, tmp_path, monkeypatch, failure, code):
    extensions = ["jpg"] * 15

    def fail_at_last(image):
        assert not (tmp_path / "new" / "out").exists()
        if not extensions:
            if failure is signal.SIGTERM:
                signal.raise_signal(failure)
            raise failure
        return extensions.pop()

    monkeypatch.setattr(_shard_writers, "_extension", fail_at_last)
    assert feedline("pack", folder, "new/out", "--shard-size", 5).code == code
    assert not list((tmp_path / "new").iterdir())


def test_the_working_folder_is_not_replaced(feedline, folder):
    assert "name a folder inside it" in feedline("pack", folder, ".").err


def test_a_lone_path_is_the_data(feedline, folder):
    assert "OUTPUT: it is missing" in feedline("pack", folder).err


def test_it_refuses_what_would_lose_data(feedline, copy, tmp_path):
    assert "not an empty folder" in feedline("pack", MXNET / "images", copy).err
    assert "would lose boxes" in feedline("pack", MXNET / "det.rec", "out").err
    assert "needs images" in feedline("pack", MXNET / "data.csv", "out").err
    (copy / "list.txt").write_text(f"cat/000.jpg {2**24 + 1}\n")
    assert "float32" in feedline("pack", copy / "list.txt", "out", "--format", "recordio").err
    assert not (tmp_path / "out").exists()
