#include "../tensor.cuh"

TENSOR_KERNEL(128, 64, 2)
