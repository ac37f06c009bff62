#!/usr/bin/env python3
"""Run cuBLAS's bf16 matrix product on the first GPU, and print its steady TFLOPS and watts.

Usage: cublas.py LIBCUBLAS SECONDS
"""

import random
import statistics
import struct
import sys
import time
from ctypes import byref, c_float, c_size_t, c_void_p

from nvidia import Cuda, Library, Nvml

SIDE = 8192
BATCH = 50
RAMP_SECONDS = 2
# From library_types.h and cublas_api.h.
BF16, COMPUTE_FP32, DEFAULT_ALGORITHM, TRANSPOSED, PLAIN = 14, 68, -1, 1, 0


def matrix() -> bytes:
    """Normally distributed values, as a network's weights are. A prime period keeps the rows apart."""
    period = b"".join(struct.pack("<f", random.gauss(0, 1))[2:] for _ in range(100_003))
    size = 2 * SIDE * SIDE
    return (period * (size // len(period) + 1))[:size]


def main() -> None:
    cublas, seconds = Library(sys.argv[1]), float(sys.argv[2])
    cuda, nvml, handle = Cuda(), Nvml(), c_void_p()
    cublas.call("cublasCreate_v2", byref(handle))
    a, b, c = (cuda.allocate(2 * SIDE * SIDE) for _ in range(3))
    for operand in (a, b):
        cuda.call("cuMemcpyHtoD_v2", operand, matrix(), c_size_t(2 * SIDE * SIDE))
    one, zero = byref(c_float(1)), byref(c_float(0))
    product = (TRANSPOSED, PLAIN, SIDE, SIDE, SIDE, one, a, BF16, SIDE, b, BF16, SIDE, zero, c, BF16, SIDE)

    def batch() -> tuple[float, float]:
        began = time.monotonic()
        for _ in range(BATCH):
            cublas.call("cublasGemmEx", handle, *product, COMPUTE_FP32, DEFAULT_ALGORITHM)
        cuda.call("cuCtxSynchronize")
        return time.monotonic() - began, nvml.watts()

    batch()
    start, steady = time.monotonic(), []
    while (elapsed := time.monotonic() - start) < seconds:
        taken = batch()
        if elapsed > RAMP_SECONDS:
            steady.append(taken)
    times, watts = zip(*steady, strict=True)
    print(BATCH * 2 * SIDE**3 / statistics.mean(times) / 1e12, statistics.mean(watts))


if __name__ == "__main__":
    main()
