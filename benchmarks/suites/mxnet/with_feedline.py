from collections.abc import Callable
from pathlib import Path

from feedline.compat import mxnet as mx
from suites.mxnet import call_of, run_epoch


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    name, arguments = call_of(workload, folder, threads)
    iterator = getattr(mx.io, name)(**arguments)
    return lambda: run_epoch([iterator])
