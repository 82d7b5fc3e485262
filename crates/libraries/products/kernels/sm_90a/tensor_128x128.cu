#include "../tensor.cuh"

TENSOR_KERNEL(128, 128, 1)
