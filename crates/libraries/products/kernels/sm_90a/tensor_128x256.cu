#include "../tensor.cuh"

TENSOR_KERNEL(128, 256, 1)
