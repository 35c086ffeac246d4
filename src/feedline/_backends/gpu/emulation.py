"""Runs the real kernels in Triton's interpreter, on CPU tensors. It is slow, and for tests."""

import os


def emulating() -> bool:
    return os.environ.get("FEEDLINE_GPU_EMULATE", "0") not in ("", "0")
