"""Compiles every kernel for one card, which need not be present, and prints their names."""

import importlib
import pkgutil
import sys

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from feedline._backends.gpu import kernels
from feedline._backends.gpu.work import COMPILER_OPTIONS

TARGETS = {"sm_90": GPUTarget("cuda", 90, 32), "gfx942": GPUTarget("hip", "gfx942", 64)}
# What a launch tells the compiler of a tensor that is aligned and under 2 GB.
ALIGNED, SMALL = ["tt.divisibility", 16], ["tt.pointer_range", 32]
HINTS = {"sm_90": [ALIGNED], "gfx942": [ALIGNED, SMALL]}
TYPES = {"jobs": "*i64", "scans": "*i64", "staged": "*u8", "memory": "*u8"}
BATCH_TYPES = ["*u8", "*fp32", "*fp16", "*i16"]


def all_kernels():
    for module in pkgutil.iter_modules(kernels.__path__, f"{kernels.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if getattr(value, "arg_names", [])[:2] == ["jobs", "staged"]:
                yield name, value


def main(card):
    target = TARGETS[card]
    for name, kernel in all_kernels():
        warps = 64 // target.warp_size if name == "decode_huffman" else 4
        hints = {(i,): HINTS[card] for i in range(len(kernel.arg_names))}
        for batch in BATCH_TYPES if "batch" in kernel.arg_names else [None]:
            signature = {argument: TYPES.get(argument, batch) for argument in kernel.arg_names}
            source = ASTSource(kernel, signature, attrs=hints)
            compiled = triton.compile(source, target, {"num_warps": warps, **COMPILER_OPTIONS})
            assert compiled.kernel.startswith(b"\x7fELF")
        print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
