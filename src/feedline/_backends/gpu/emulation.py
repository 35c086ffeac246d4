"""Runs the real kernels in Triton's interpreter, on CPU tensors. It is slow, and for tests."""

import os


def emulating() -> bool:
    """Whether FEEDLINE_GPU_EMULATE asks for the interpreter."""
    return os.environ.get("FEEDLINE_GPU_EMULATE", "0") not in ("", "0")
