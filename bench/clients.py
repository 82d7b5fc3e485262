# mypy: ignore-errors
"""Prints the seconds that a Numba or a Triton product takes, on a device or in that project's own simulator."""

import os
import pathlib
import sys
import time

import numpy as np

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/clients"))
RANDOM = np.random.default_rng(0)


def seconds(launch, is_simulated):
    """The simulators compile nothing, and are too slow to repeat."""
    times = []
    for _ in range(1 if is_simulated else 10):
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return min(times)


def with_numba(size=128, side=16):
    """Floats, through tiles in shared memory."""
    global cuda  # The simulator replaces this name in a kernel's module.
    from numba import cuda, float32

    @cuda.jit
    def multiply(a, b, out):
        # The simulator tells shared arrays apart by their lines.
        left = cuda.shared.array((side, side), float32)
        right = cuda.shared.array((side, side), float32)
        (column, row), x, y = cuda.grid(2), cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, size, side):
            left[y, x], right[y, x] = a[row, start + x], b[start + y, column]
            cuda.syncthreads()
            for k in range(side):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        out[row, column] = total

    a, b = RANDOM.standard_normal((2, size, size), np.float32)
    arrays = [cuda.to_device(array) for array in (a, b, np.zeros_like(a))]

    def launch():
        multiply[(size // side, size // side), (side, side)](*arrays)
        cuda.synchronize()

    took = seconds(launch, "NUMBA_ENABLE_CUDASIM" in os.environ)
    np.testing.assert_allclose(arrays[2].copy_to_host(), a @ b, atol=1e-3)
    yield "product", took


def with_triton():
    import triton_kernels as kernels

    if is_simulated := "TRITON_INTERPRET" in os.environ:
        from torch import from_numpy as tensor
    else:
        from numba import cuda
        from without_torch import Tensor as tensor

    def timed(launcher, inputs, *arguments, expected):
        tensors = [tensor(array) for array in (*inputs, np.zeros(inputs[0].shape, np.float32))]
        took = seconds(lambda: (launcher(*tensors, *arguments), is_simulated or cuda.synchronize()), is_simulated)
        np.testing.assert_allclose(tensors[-1].numpy(), expected, atol=2e-3)
        return took

    def softmax(rows):
        return np.exp(rows) / np.exp(rows).sum(1, keepdims=True)

    a, b = vectors = RANDOM.standard_normal((2, 1 << 20), np.float32)
    yield "vector add", timed(kernels.add[1024,], vectors, 1 << 20, 1024, expected=a + b)
    rows = a.reshape(1024, 1024)
    yield "softmax", timed(kernels.softmax[1024,], [rows], 1024, 1024, expected=softmax(rows))
    a, b = factors = RANDOM.standard_normal((2, 512, 512)).astype(np.float16)
    yield "product", timed(kernels.multiply[8, 8], factors, 512, 64, 32, expected=a.astype(float) @ b)
    queries, keys, values = inputs = RANDOM.standard_normal((3, 1024, 64)).astype(np.float16)
    expected = softmax(queries.astype(float) @ keys.T / 8) @ values
    yield "attention", timed(kernels.attend[16,], inputs, 1024, 64, 64, expected=expected)


if __name__ == "__main__":
    for name, took in {"numba": with_numba, "triton": with_triton}[sys.argv[1]]():
        print(name, took)
