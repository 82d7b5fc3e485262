"""Triton's kernels against NumPy."""

import numpy as np
import triton_kernels as kernels
from without_torch import Tensor

RANDOM = np.random.default_rng(0)


def softmax(rows):
    weights = np.exp(rows - rows.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


def result(launch, inputs, *arguments):
    out = Tensor(np.zeros(inputs[0].shape, np.float32))
    launch(*map(Tensor, inputs), out, *arguments)
    return out.numpy()


def test_add():
    a, b = RANDOM.random((2, 3000), np.float32)
    np.testing.assert_array_equal(result(kernels.add[3,], [a, b], 3000, 1024), a + b)


def test_softmax():
    rows = RANDOM.standard_normal((5, 300), np.float32)
    np.testing.assert_allclose(result(kernels.softmax[5,], [rows], 300, 512), softmax(rows), rtol=1e-5)


def test_multiply():
    a, b = RANDOM.standard_normal((2, 128, 128)).astype(np.float16)
    np.testing.assert_allclose(result(kernels.multiply[2, 2], [a, b], 128, 64, 32), a.astype(float) @ b, atol=1e-4)


def test_attention():
    queries, keys, values = inputs = RANDOM.standard_normal((3, 128, 64)).astype(np.float16)
    expected = softmax(queries.astype(float) @ keys.T / 8) @ values
    np.testing.assert_allclose(result(kernels.attend[2,], inputs, 128, 64, 64), expected, atol=2e-3)
