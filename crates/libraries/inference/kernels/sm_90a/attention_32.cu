#include "../attention.cuh"

ATTENTION_KERNELS(32, 4)
