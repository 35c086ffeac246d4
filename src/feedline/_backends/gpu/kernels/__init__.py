"""Triton kernels. Each repeats the arithmetic of its namesake under native/, in the same order."""
