#include "../tensor.cuh"

TENSOR_KERNEL(64, 64, 3)
