#include "../tensor.cuh"

TENSOR_KERNEL(64, 96, 2)
