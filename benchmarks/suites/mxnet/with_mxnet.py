"""MXNet at its best.

One image iterator does not keep all cores busy. It caps `preprocess_threads` below their number,
and `ctx="cpu"`, which lifts ImageRecordIter's cap, turns off its prefetching. So each thread gets
an iterator over its own part, which prefetches.
"""

import os
from collections.abc import Callable
from pathlib import Path

import mxnet as mx
from suites.mxnet import call_of, run_epoch


def build(workload: str, folder: Path, threads: int) -> Callable[[], int]:
    if workload == "list":
        os.environ["MXNET_CPU_WORKER_NTHREADS"] = str(threads)
    kind, arguments = call_of(mx, workload, folder, threads)
    variants = [arguments]
    if "preprocess_threads" in arguments:
        alone = arguments | {"preprocess_threads": 1, "num_parts": threads}
        variants = [alone | {"part_index": part} for part in range(threads)]
    iterators = [kind(**variant) for variant in variants]
    return lambda: run_epoch(iterators)
