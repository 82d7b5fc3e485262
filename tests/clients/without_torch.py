# mypy: ignore-errors
"""Lets Triton run where PyTorch's CUDA build, which takes gigabytes, is absent. Numba holds the arrays instead."""

import triton
from numba import cuda
from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils


class Driver(CudaDriver):
    """Triton's own, but for the questions that it asks PyTorch."""

    def __init__(self):
        capability = cuda.current_context().device.compute_capability
        self.utils, self.launcher_cls = CudaUtils(), CudaLauncher
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0
        self.get_device_capability = lambda device: capability


class Tensor:
    """A copy of an array on the device."""

    def __init__(self, array):
        self.array, self.dtype = cuda.to_device(array), array.dtype

    def data_ptr(self):
        return self.array.__cuda_array_interface__["data"][0]

    def numpy(self):
        return self.array.copy_to_host()


triton.runtime.driver.set_active(Driver())
