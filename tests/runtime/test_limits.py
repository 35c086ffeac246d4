"""Running out of memory, threads or descriptors raises, and names the file or the limit."""

import pickle
import sys
import threading

import pytest
from PIL import Image

import feedline as fl
from feedline._runtime.memory import OutOfMemoryError, located
from feedline._runtime.workers import TaskThreads
from support.images import encode, picture
from support.processes import run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce the limits")

# Each attempt has a process of its own, forked so that it starts quickly.
LIMITED = """
        import os, resource, signal, sys, feedline as fl
        from feedline import transforms as T

        def load(names, threads, spare_mib=None, descriptors=None):
            if child := os.fork():
                return print(os.waitpid(child, 0)[1], flush=True)
            signal.alarm(60)
            source = fl.ImageList([f"{sys.argv[1]}/{name}" for name in names])
            loader = fl.Loader(
                source, [T.RandomResizedCrop(32)], batch_size=8, threads=threads, on_error="skip"
            )
            if spare_mib:
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + (spare_mib << 20),) * 2)
            if descriptors:
                loader.peek()
                resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors,) * 2)
            try:
                print(len(list(loader)), loader.errors, end=" ", flush=True)
            except (MemoryError, OSError, RuntimeError) as error:
                print(repr(error), error, end=" ", flush=True)
            os._exit(0)
"""


@pytest.fixture
def images(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(picture(375, 500)))
    return tmp_path


@on_linux
def test_too_many_threads_for_the_address_space_never_abort(images):
    script = """
        for spare in range(20, 900, 80):
            load(["a.jpg"] * 64, 64, spare)
    """
    lines = run_python(LIMITED + script, images).stdout.splitlines()
    assert len(lines) == 11
    assert all("MiB (ulimit -v)" in line and line.endswith(" 0") for line in lines), lines


@on_linux
def test_the_file_or_limit_is_named_and_nothing_is_skipped(images):
    Image.new("1", (14000, 14000)).save(images / "many-pixels.png")
    with (images / "many-bytes.jpg").open("wb") as file:
        file.truncate(1 << 30)
    script = """
        load(["a.jpg", "many-pixels.png"], 1, 400)
        load(["a.jpg", "many-bytes.jpg"], 1, 600)
        load(["a.jpg"], 1, descriptors=3)
    """
    pixels, size, descriptors = run_python(LIMITED + script, images).stdout.splitlines()
    assert "many-pixels.png: no memory for an image of 14000 x 14000 pixels: the address" in pixels
    assert "many-bytes.jpg: no memory to read it: the address space is limited to" in size
    assert "ulimit -n" in descriptors and "a.jpg" in descriptors


def test_a_thread_that_cannot_start_is_tried_again(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    threads = TaskThreads(1, "test")
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        with pytest.raises(RuntimeError, match=r"pids\.max; pass fewer threads="):
            threads.submit(int)
    assert threads.submit(int, "7").result() == 7
    threads.stop()


@pytest.mark.parametrize(
    ("error", "start"),
    [
        (MemoryError(), "a.tar, record 0: no memory for the batch"),
        (OutOfMemoryError("to read it", "a.tar", 3), "a.tar, record 3: no memory to read it"),
        (OutOfMemoryError("for a batch of 9 bytes"), "no memory for a batch of 9 bytes"),
    ],
)
def test_a_batch_names_the_sample(error, start):
    named = located(error, "a.tar, record {}".format)
    assert str(pickle.loads(pickle.dumps(named))).startswith(start)


def test_printing_errors_names_the_files(images):
    (images / "bad.jpg").write_bytes(b"junk")
    source = fl.ImageList([images / "a.jpg", images / "bad.jpg"])
    loader = fl.Loader(source, batch_size=2, on_error="skip")
    list(loader)
    [error] = loader.errors
    for text in (str(error), repr(error), str(loader.errors)):
        assert f"{images}/bad.jpg: it is not an image" in text
