#include "../attention.cuh"

ATTENTION_KERNELS(128, 2)
