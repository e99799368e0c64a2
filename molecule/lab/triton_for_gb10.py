"""A script for a release's Python: compiles an FP8 matrix product for a GB10 with Triton, and prints what came of it.

It needs no GPU, since the kernel is never launched.
"""

import json
import re

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaUtils


def multiply(left, right, product):  # type: ignore[no-untyped-def]  # Triton reads annotations as its own
    places = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(product + places, tl.dot(tl.load(left + places), tl.load(right + places)))


if __name__ == "__main__":
    CudaUtils()  # its C module, which gcc builds against Python.h and the driver
    source = triton.compiler.ASTSource(
        triton.jit(multiply), {"left": "*fp8e4nv", "right": "*fp8e4nv", "product": "*fp32"}
    )
    kernel = triton.compile(source, target=GPUTarget("cuda", 121, 32))
    found = dict(re.findall(r"^\.(version|target) (\S+)", kernel.asm["ptx"], re.MULTILINE))
    print(json.dumps({**found, "triton": triton.__version__, "metadata": kernel.metadata._fields}))
