import contextlib
import gc
import signal
import threading

import pytest

import feedline as fl
from feedline import transforms as T
from feedline._runtime.ranges import Fetched
from support.images import encode, picture, row_digests
from support.processes import run_python
from support.records import image_record, write_rec
from support.rows import Numbers

ENDLESS = """
        import os, signal, sys, threading, feedline as fl
        from feedline import transforms as T
        source = fl.ImageList(fl.ImageFolder(sys.argv[1]).keys * 5000)
        loader = fl.Loader(source, [T.Resize((200, 200))], batch_size=64)
"""


def test_importing_and_loading_bring_no_framework_and_print_nothing(folder):
    script = """
        loader.peek()
        assert not {"torch", "jax", "tensorflow", "multiprocessing"} & set(sys.modules)
    """
    result = run_python(ENDLESS + script, folder)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_exit_with_a_live_iterator(folder):
    result = run_python(ENDLESS + "        batches = iter(loader); next(batches)", folder)
    assert (result.returncode, result.stderr) == (0, "")


def test_ctrl_c(folder):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        while True:
            for batch in loader:
                pass
    """
    result = run_python(ENDLESS + script, folder)
    assert result.returncode == -signal.SIGINT, result.stderr
    assert result.stderr.strip().endswith("KeyboardInterrupt")


def test_a_forked_child_refuses_the_old_pass_and_makes_new_ones(folder):
    script = """
        batches = iter(loader)
        next(batches)
        if os.fork() == 0:
            try:
                next(batches)
            except RuntimeError as error:
                print(error, len(next(iter(loader)).image))
            sys.exit()
        os.wait()
        print(next(batches).indices[0])
    """
    lines = run_python(ENDLESS + script, folder).stdout.splitlines()
    assert lines == ["this pass began before a fork; call iter(loader) in this process 64", "64"]


@pytest.mark.parametrize("leave", ["finish", "break", "close"])
def test_threads_end_with_the_pass(folder, leave):
    loader = fl.Loader(fl.ImageFolder(folder), [T.CenterCrop(8)], batch_size=2)
    before = set(threading.enumerate())
    batches = iter(loader)
    next(batches)
    threads = set(threading.enumerate()) - before
    assert threads
    if leave == "finish":
        list(batches)
    elif leave == "break":
        del batches
    else:
        loader.close()
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


def test_a_closed_loader_says_so(folder):
    with fl.Loader(fl.ImageFolder(folder), [T.CenterCrop(8)], batch_size=2) as loader:
        batches = iter(loader)
        next(batches)
    for use in (lambda: next(batches), lambda: iter(loader), loader.peek):
        with pytest.raises(RuntimeError, match="closed"):
            use()


def test_nothing_is_written_beside_the_data(folder):
    before = sorted(folder.rglob("*"))
    list(fl.Loader(fl.ImageFolder(folder), [T.CenterCrop(8)], batch_size=8))
    assert sorted(folder.rglob("*")) == before


def test_exit_after_break_and_after_an_exception(folder):
    script = """
        for batch in loader:
            break
        for batch in loader:
            raise KeyError("in the loop")
    """
    result = run_python(ENDLESS + script, folder)
    assert result.returncode == 1
    assert result.stderr.strip().endswith("KeyError: 'in the loop'")


def test_ctrl_c_while_a_users_data_set_is_stuck():
    result = run_python("""
        import os, signal, threading, feedline as fl
        class Stuck(list):
            def __getitem__(self, index):
                if index == 1:
                    os.kill(os.getpid(), signal.SIGINT)
                    threading.Event().wait()
                return index
        signal.signal(signal.SIGINT, signal.default_int_handler)
        list(fl.Loader(Stuck(range(9)), batch_size=3))
    """)
    assert result.returncode == -signal.SIGINT


def test_forks_at_any_moment_never_hang(folder):
    script = """
        small = fl.Loader(source, [T.Resize((8, 8))], batch_size=5, shuffle=True, epoch_size=10)
        expected = fl.Loader(source, [T.Resize((8, 8))], batch_size=5).peek().image
        done = threading.Event()
        def churn():
            while not done.is_set():
                list(small)
        thread = threading.Thread(target=churn, daemon=True)
        thread.start()
        for _ in range(20):
            if os.fork() == 0:
                signal.alarm(60)
                fresh = fl.Loader(source, [T.Resize((8, 8))], batch_size=5)
                os._exit(not (len(list(small)) == 2 and (fresh.peek().image == expected).all()))
            assert os.wait()[1] == 0
        done.set()
        thread.join()
    """
    result = run_python(ENDLESS + script, folder)
    assert result.returncode == 0, result.stderr


def test_loaders_and_iterators_do_not_disturb_each_other(folder):
    def make():
        return fl.Loader(
            fl.ImageFolder(folder), [T.RandomResizedCrop(8)], batch_size=2, shuffle=True
        )

    alone = make()
    epochs = [row_digests(alone) for _ in range(3)]
    one, other, closed = make(), make(), make()
    passes = [iter(one), iter(one), iter(other)]
    seen = [[next(batches)] for batches in passes]
    next(iter(one)), next(iter(closed))
    closed.close()
    for step in zip(*passes, strict=True):
        for batches, batch in zip(seen, step, strict=True):
            batches.append(batch)
    assert list(map(row_digests, seen)) == [epochs[0], epochs[1], epochs[0]]


def test_a_failed_pass_is_freed_without_the_garbage_collector():
    loader = fl.Loader(Numbers(100, bad=[3], instant=False), batch_size=2, prefetch=0)
    before = set(threading.enumerate())
    gc.disable()
    try:
        with contextlib.suppress(fl.DataError):
            list(loader)
        for thread in set(threading.enumerate()) - before:
            thread.join(60)
            assert not thread.is_alive()
    finally:
        gc.enable()


@pytest.mark.parametrize("fault", ["header", "pixels", "function"])
def test_a_failed_batch_is_freed_without_the_garbage_collector(tmp_path, fault):
    whole = encode(picture(64, 64), "PNG")
    (tmp_path / "0.png").write_bytes({"header": b"junk", "pixels": whole[:-500]}.get(fault, whole))
    loader = fl.Loader(fl.ImageFolder(tmp_path), lambda image: image[999], batch_size=1)
    before = set(threading.enumerate())
    gc.collect()
    gc.disable()
    try:
        alive = sum(type(each) is Fetched for each in gc.get_objects())
        with pytest.raises(IndexError if fault == "function" else fl.DataError):
            list(loader)
        for thread in set(threading.enumerate()) - before:
            thread.join(60)
        assert sum(type(each) is Fetched for each in gc.get_objects()) <= alive
    finally:
        gc.enable()


def test_a_file_cut_while_it_is_being_read_is_an_error(tmp_path):
    file = encode(picture(200, 200))
    path = write_rec(tmp_path / "a.rec", {key: image_record(0, file) for key in range(64)})
    script = """
        import os, sys, threading, feedline as fl
        path = sys.argv[1]
        loader = fl.Loader(fl.RecordIO(path), batch_size=4, shuffle=True)
        def shrink():
            for size in range(os.path.getsize(path), 0, -4096):
                os.truncate(path, size)
        batches = iter(loader)
        next(batches)
        threading.Thread(target=shrink).start()
        try:
            while True:
                list(batches), list(loader)
        except fl.DataError as error:
            print(error)
    """
    result = run_python(script, path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"{path}, record ")
    assert "it was cut" in result.stdout
