#include "vectors.cuh"
