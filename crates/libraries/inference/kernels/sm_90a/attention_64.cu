#include "../attention.cuh"

ATTENTION_KERNELS(64, 3)
