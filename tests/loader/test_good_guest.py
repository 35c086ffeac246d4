import signal
import threading

import pytest

import feedline as fl
from feedline import transforms as T
from support.processes import run_python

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
    assert result.returncode == -signal.SIGINT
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
