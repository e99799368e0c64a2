"""A script for a release's own Python: compile a Triton kernel, and run it on the GPU."""

from typing import Any

import torch
import triton
import triton.language as tl

SIZE = 128


def double(values, size: tl.constexpr):  # type: ignore[no-untyped-def]  # Triton reads annotations as its own
    places = values + tl.arange(0, size)
    tl.store(places, tl.load(places) * 2)


def check() -> None:
    values = torch.arange(SIZE, dtype=torch.float32, device="cuda")
    kernel: Any = triton.jit(double)
    kernel[(1,)](values, SIZE)
    if values.tolist() != [2.0 * number for number in range(SIZE)]:
        raise RuntimeError("The kernel ran, and its result is wrong.")


if __name__ == "__main__":
    check()
