#include "../tensor.cuh"

TENSOR_KERNEL(64, 128, 2)
