#include "../tensor.cuh"

TENSOR_KERNEL(128, 144, 1)
