"""A kernel for each thing that Numba asks of the toolkit."""

import math

import numpy as np
import pytest
from numba import cuda, float32

RANDOM = np.random.default_rng(0)


def test_device_maths_and_shared_memory():
    @cuda.jit
    def reverse(values):
        tile = cuda.shared.array(64, float32)
        tile[cuda.threadIdx.x] = math.sin(values[cuda.grid(1)])
        cuda.syncthreads()
        values[cuda.grid(1)] = tile[63 - cuda.threadIdx.x]

    values = RANDOM.random(256, np.float32)
    expected = np.sin(values).reshape(4, 64)[:, ::-1].ravel()
    reverse[4, 64](values)
    np.testing.assert_allclose(values, expected, rtol=1e-6)


def test_the_intrinsics_that_only_nvvm_has():
    @cuda.jit
    def exchange(out, total):
        lane = cuda.laneid
        out[0, lane] = cuda.shfl_xor_sync(-1, lane, 3)
        out[1, lane] = cuda.ballot_sync(-1, lane < 4)
        out[2, lane] = cuda.match_all_sync(-1, lane // 32)[1]
        cuda.atomic.add(total, 0, 0.5)

    out, total = np.zeros((3, 32), np.int32), np.zeros(1)
    exchange[1, 32](out, total)
    assert out.tolist() == [[lane ^ 3 for lane in range(32)], [15] * 32, [1] * 32] and total[0] == 16


def test_each_branch_has_its_own_active_lanes():
    @cuda.jit
    def masks(out):
        if cuda.laneid % 2:
            out[cuda.laneid] = cuda.activemask()
        else:
            out[cuda.laneid] = cuda.activemask()

    out = np.zeros(32, np.uint32)
    masks[1, 32](out)
    assert out.tolist() == [0x55555555, 0xAAAAAAAA] * 16


def test_halves_whose_code_comes_from_nvrtc():
    @cuda.jit
    def square(values):
        values[cuda.grid(1)] *= values[cuda.grid(1)]

    values = RANDOM.random(32).astype(np.float16)
    expected = values * values
    square[1, 32](values)
    np.testing.assert_array_equal(values, expected)


def test_a_cooperative_grid():
    @cuda.jit
    def flip(rows):
        grid, column = cuda.cg.this_grid(), cuda.grid(1)
        for row in range(1, rows.shape[0]):
            rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + 1
            grid.sync()

    rows = np.zeros((9, 128), np.int32)
    flip[2, 64](rows)
    assert (rows == np.arange(9)[:, None]).all()


def test_a_debugging_build_raises_exceptions():
    @cuda.jit(debug=True, opt=False)
    def divide(values):
        values[0] //= values[1]

    with pytest.raises(ZeroDivisionError):
        divide[1, 1](np.array([1, 0]))
