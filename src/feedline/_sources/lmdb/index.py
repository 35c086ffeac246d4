"""Gets a database's index from the cache, or from the process that builds it."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

from feedline import _checks
from feedline._errors import DataError
from feedline._runtime import files
from feedline._runtime.index_cache import Index, cached_index, from_json
from feedline._sources.lmdb import scan

_VERSION = 2
_CRASHES = (signal.SIGBUS, signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE)


def index_of(file: str, status: files.Status, prefix: bytes, cache: Path | None) -> Index:
    """Returns the arrays that `scan.scan` gives. Raises DataError."""
    key = "lmdb", _VERSION, file, prefix.hex()
    return cached_index(cache, key, status.stamp, lambda: _built(file, status, prefix))


def _built(file: str, status: files.Status, prefix: bytes) -> Index:
    _checks.import_extra("lmdb", "lmdb")
    command = [sys.executable, "-P", "-m", scan.__name__, file, prefix.hex()]
    # Without the second variable, NumPy starts a thread for each core.
    own = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, env=os.environ | own, check=False
    )
    if files.status(file).stamp != status.stamp:
        raise DataError("it changed while it was read; wait until its writer has finished", file)
    if -done.returncode in _CRASHES:
        raise DataError(scan.DAMAGED, file)
    if done.returncode:
        report = done.stderr.decode(errors="replace")
        raise RuntimeError(f"indexing {file} ended with the status {done.returncode}\n{report}")
    with np.load(io.BytesIO(done.stdout), allow_pickle=False) as arrays:
        if "refusal" in arrays:
            raise DataError(from_json(arrays["refusal"]), file)
        return dict(arrays)
