#include "../vectors.cuh"
