#include "floats.cuh"

FLOAT_KERNELS(128, 128, 8, 16, 8, 2)
