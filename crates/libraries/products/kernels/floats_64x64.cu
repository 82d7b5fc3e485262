#include "floats.cuh"

FLOAT_KERNELS(64, 64, 8, 8, 8, 6)
