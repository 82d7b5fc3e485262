#include "../tensor.cuh"

TENSOR_KERNEL(128, 192, 1)
