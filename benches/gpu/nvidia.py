"""The little of NVIDIA's libraries that the benchmarks call, through ctypes, so that they need only Python."""

import ctypes
from ctypes import byref, c_size_t, c_uint, c_uint64, c_void_p


class Library:
    """A C library whose functions return 0 for success."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, function)(*arguments)
        if status != 0:
            raise RuntimeError(f"{function} returned {status}")


class Cuda(Library):
    """The driver, with a context on the first GPU."""

    def __init__(self) -> None:
        super().__init__("libcuda.so.1")
        context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def allocate(self, size: int) -> c_uint64:
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address


class Nvml(Library):
    """Reads the first GPU."""

    def __init__(self) -> None:
        super().__init__("libnvidia-ml.so.1")
        self.gpu = c_void_p()
        self.call("nvmlInit_v2")
        self.call("nvmlDeviceGetHandleByIndex_v2", 0, byref(self.gpu))

    def watts(self) -> float:
        milliwatts = c_uint()
        self.call("nvmlDeviceGetPowerUsage", self.gpu, byref(milliwatts))
        return milliwatts.value / 1000
