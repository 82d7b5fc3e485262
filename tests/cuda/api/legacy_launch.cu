// Launches in the style of CUDA 2, part of which PyCUDA uses.
#include <cuda.h>

#include "../device/expect.h"

__global__ void fill(float* out, int first, float scale) {
    extern __shared__ float cells[];
    int at = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    cells[threadIdx.x] = scale * (first + at);
    out[at] = cells[threadIdx.x];
}

int main() {
    float* out = pinned<float>(25);
    CUfunction function;
    OK(cudaGetFuncBySymbol(&function, (void*)fill));
    OK(cuFuncSetBlockShape(function, 4, 1, 1)), OK(cuFuncSetSharedSize(function, 16));
    OK(cuParamSetv(function, 0, &out, 8)), OK(cuParamSeti(function, 8, 10)), OK(cuParamSetf(function, 12, 2));
    OK(cuParamSetSize(function, 16)), OK(cuLaunchGrid(function, 3, 2)), OK(cuCtxSynchronize());
    TRUE(out[0] == 20 && out[23] == 66 && out[24] == 0);

    OK(cuParamSeti(function, 8, 0)), OK(cuLaunch(function)), OK(cuCtxSynchronize());
    TRUE(out[3] == 6 && out[4] == 28);
    EQUAL(cuParamSeti(function, -4, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncSetBlockShape(function, 0, 1, 1), CUDA_ERROR_INVALID_VALUE);
}
