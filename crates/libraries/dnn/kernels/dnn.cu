// The kernels of cuDNN, other than convolutions'.
#include "batch_norm.cuh"
#include "cells.cuh"
#include "dropout.cuh"
#include "pointwise.cuh"
#include "reductions.cuh"
#include "sampler.cuh"
#include "windows.cuh"

// clang-format off
KERNELS(arithmetic) KERNELS(function) KERNELS(activation_gradient)
KERNELS(sums) KERNELS(exponentials) KERNELS(softmax) KERNELS(softmax_gradient)
KERNELS(normalize) KERNELS(normalize_gradient)
KERNELS(cell) KERNELS(cell_gradient)

// Each of these has an operand that is not consecutive floats: a coordinate, a grid or partial results.
GENERAL_KERNELS(reduce) GENERAL_KERNELS(conclude) GENERAL_KERNELS(conclude_sums)
GENERAL_KERNELS(statistics) GENERAL_KERNELS(parameter_gradients)
GENERAL_KERNELS(pool) GENERAL_KERNELS(pool_gradient)
GENERAL_KERNELS(local_response) GENERAL_KERNELS(local_response_gradient)
GENERAL_KERNELS(dropout) GENERAL_KERNELS(sample) GENERAL_KERNELS(sample_gradient)
