from collections.abc import Callable
from pathlib import Path

from feedline.compat import mxnet as mx
from suites.mxnet import call_of, run_epoch


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    kind, arguments = call_of(mx, workload, folder, threads)
    iterator = kind(**arguments)
    return lambda: run_epoch([iterator])
