import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from feedline.compat import mxnet as mx
from feedline.compat.mxnet.im2rec import main
from support.records import MXNET

IMAGES = str(MXNET / "images")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_as_mxnet_wrote(*names):
    for name in names:
        assert Path(name).read_bytes() == (MXNET / name).read_bytes(), name


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.name[0] != "."}


def images_in(path):
    reader = mx.recordio.MXRecordIO(path, "r")
    return [mx.recordio.unpack_img(record) for record in iter(reader.read, None)]


def test_lists_and_packs_as_mxnet_does():
    assert main(["--list", "--recursive", "jpeg", IMAGES]) == 0
    assert main(["--pass-through", "jpeg", IMAGES, "--num-thread", "3"]) == 0
    shutil.copy(MXNET / "det.lst", ".")
    assert main(["--pack-label", "--pass-through", "det", IMAGES]) == 0
    assert_as_mxnet_wrote("jpeg.lst", "jpeg.rec", "jpeg.idx", "det.rec", "det.idx")
    assert len(list(Path().iterdir())) == 6


def test_crops_resizes_and_encodes():
    shutil.copy(MXNET / "multi.lst", ".")
    options = "--pack-label --resize 40 --center-crop --encoding .png --quality 9"
    assert main(["multi", IMAGES, *options.split()]) == 0
    pairs = zip(images_in("multi.rec"), images_in(MXNET / "multi.rec"), strict=True)
    for (header, image), (want_header, want) in pairs:
        assert (header.id, header.label.tolist()) == (want_header.id, want_header.label.tolist())
        assert np.abs(image.astype(int) - want).max() <= 1

    assert main(["multi", IMAGES, "--color", "0", "--resize", "16"]) == 0
    assert all(
        h.flag == 0 and image.ndim == 2 and min(image.shape) == 16
        for h, image in images_in("multi.rec")
    )


def test_odd_names_are_packed_or_named(capsys):
    folder = Path("root", os.fsdecode(b"\x1b[2Jcaf\xe9"))
    folder.mkdir(parents=True)
    for name in ("a b.jpg", "a\tb.jpg", "a\nb.jpg"):
        shutil.copy(next(Path(IMAGES).rglob("*.jpg")), folder / name)
    assert main(["a", "root", "--list", "--recursive"]) == main(["a", "root"]) == 0
    out, err = capsys.readouterr()
    assert len(images_in("a.rec")) == 1
    assert [line.endswith("rename it") for line in err.splitlines()] == [True, True]
    assert "\x1b" not in out + err


def test_chunks_and_splits():
    options = "--list --recursive --no-shuffle --chunks 2 --train-ratio 0.5 --test-ratio 0.25"
    assert main(["a", IMAGES, *options.split(), "--exts", ".jpg", ".JPEG"]) == 0
    ids = {
        name: [int(line.split()[0]) for line in text.splitlines()]
        for name, text in contents().items()
    }
    assert ids == {
        "a_0_test.lst": [0],
        "a_0_train.lst": [1, 2],
        "a_0_val.lst": [3, 4],
        "a_1_test.lst": [5],
        "a_1_train.lst": [6, 7],
        "a_1_val.lst": [8, 9],
    }
    assert main(["a_1", IMAGES]) == 0
    assert len(list(Path().glob("a_1*.rec"))) == len(list(Path().glob("*.rec"))) == 3


@pytest.mark.parametrize(
    ("lines", "message"),
    [("0\t1\tgone.jpg\n", "none of its 1 images"), ("0\t1\ta.jpg\nid\tlabel\tpath\n", "line 2")],
)
def test_a_failed_pack_changes_nothing(lines, message, capsys):
    Path("a.lst").write_text(lines)
    Path("a.rec").write_text("old")
    before = contents()
    assert main(["a", IMAGES]) == 1
    assert message in capsys.readouterr().err
    assert contents() == before and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_pack_leaves_the_old_files(stop):
    Path("a.lst").write_text((MXNET / "jpeg.lst").read_text() * 20_000)
    for name in ("a.rec", "a.idx"):
        Path(name).write_text("old")
    before = contents()
    with subprocess.Popen(
        [sys.executable, "-m", "feedline.compat.mxnet.im2rec", "a", IMAGES]
    ) as process:
        while not any(path.stat().st_size for path in Path().glob(".a.rec*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
    assert contents() == before
    assert stop == signal.SIGKILL or not list(Path().glob(".*"))


def test_a_failed_replacement_keeps_the_old_index(capsys):
    shutil.copy(MXNET / "jpeg.lst", "a.lst")
    Path("a.idx").write_text("old")
    Path("a.rec").mkdir()
    assert main(["a", IMAGES]) == 1
    assert Path("a.idx").read_text() == "old"
