import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples"

# PyTorch's store listens on every interface, so jobs run in a network that has only loopback. They
# have their own process ids too, so that nothing which they start outlives them.
_ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]
_ENVIRONMENT = {
    "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
    "PYTHONPATH": str(EXAMPLES),
    "GLOO_SOCKET_IFNAME": "lo",
    "RES_OPTIONS": "attempts:0",  # or PyTorch's store asks the name server about its own address
    "OMP_NUM_THREADS": "1",
}


def run_isolated(*arguments):
    """Runs Python with these arguments. The time limit only catches hangs."""
    if not _can_isolate():
        pytest.skip("this needs `unshare` and `ip`, and the right to make a network namespace")
    return _run([*_ISOLATED, sys.executable, *map(str, arguments)])


def torchrun(ranks, script, *arguments):
    launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    return run_isolated(*launcher, f"--nproc-per-node={ranks}", script, *arguments)


@functools.cache
def _can_isolate():
    try:
        return _run([*_ISOLATED, "true"]).returncode == 0
    except FileNotFoundError:
        return False


def _run(command):
    environment = os.environ | _ENVIRONMENT
    return subprocess.run(command, capture_output=True, text=True, timeout=280, env=environment)
