import types

import numpy as np
import pytest

import feedline as fl
from feedline import transforms as T
from feedline._loader import passes
from support.processes import run_python


def test_every_stage_is_counted(folder):
    loader = fl.Loader(fl.ImageFolder(folder), [T.Resize((8, 8))], batch_size=5)
    assert (loader.stats().batches, loader.stats().bottleneck) == (0, None)
    list(loader)
    result = loader.stats()
    assert result.batches == 5
    assert min(result.reading, result.decoding, result.transforming, result.waiting) > 0


@pytest.mark.parametrize(("wait", "slower"), [(0.01, "consumer"), (0.5, "loader")])
def test_the_first_wait_of_a_pass_blames_nobody(monkeypatch, wait, slower):
    times = iter([0, 10, 11, 11 + wait])
    monkeypatch.setattr(passes, "time", types.SimpleNamespace(perf_counter=times.__next__))
    loader = fl.Loader(fl.TensorDataset(np.arange(4)), batch_size=2)
    assert len(list(loader)) == 2
    result = loader.stats()
    assert (result.waiting, result.consuming, result.bottleneck) == (
        pytest.approx(10 + wait),
        1,
        slower,
    )
    assert str(result).splitlines()[:2] == [
        f"2 batches; the {slower} is the slower",
        f"consumer: {10 + wait:.2f} s waiting, 1.00 s working",
    ]


def test_a_passing_read_error_is_retried(folder):
    """The process runs out of descriptors, and gets one back while the read waits."""
    script = """
        import os, resource, sys, threading, feedline as fl
        fl.decode(sys.argv[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        held = []
        try:
            while True:
                held.append(os.dup(0))
        except OSError:
            threading.Timer(0.01, os.close, held[:1]).start()
        print(fl.decode(sys.argv[1]).shape)
    """
    assert run_python(script, folder / "cat/000.jpg").stdout == "(40, 90, 3)\n"
