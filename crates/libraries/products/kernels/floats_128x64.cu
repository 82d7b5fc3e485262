#include "floats.cuh"

FLOAT_KERNELS(128, 64, 8, 8, 8, 3)
