#!/usr/bin/env python3
"""Copy from the host to the first GPU until stopped. To the gate, the link then looks half as wide."""

from ctypes import byref, c_size_t, c_void_p

from nvidia import Cuda

SIZE = 256 << 20


def main() -> None:
    cuda, pinned = Cuda(), c_void_p()
    cuda.call("cuMemHostAlloc", byref(pinned), c_size_t(SIZE), 0)
    device = cuda.allocate(SIZE)
    print("copying", flush=True)
    while True:
        for _ in range(8):
            cuda.call("cuMemcpyHtoDAsync_v2", device, pinned, c_size_t(SIZE), None)
        cuda.call("cuCtxSynchronize")


if __name__ == "__main__":
    main()
