// A cuFFT callback that NVRTC compiles, as CuPy has it do.
#include <cufftXt.h>
#include <nvrtc.h>

#include <cassert>
#include <vector>

const char* source = R"(
#include <cufftXt.h>
cufftReal ramp(void* data, unsigned long long offset, void* step, void*) { return offset * *(float*)step; }
__device__ cufftJITCallbackLoadR checked = ramp;
)";

int main() {
    nvrtcProgram program;
    const char* options[] = {"-dlto", "-default-device"};
    size_t size, work;
    assert(!nvrtcCreateProgram(&program, source, "ramp.cu", 0, nullptr, nullptr));
    assert(!nvrtcCompileProgram(program, 2, options) && !nvrtcGetLTOIRSize(program, &size));
    std::vector<char> code(size);
    assert(!nvrtcGetLTOIR(program, code.data()));

    float* step;
    float2* y;
    cudaMallocManaged(&step, 8 * sizeof *step), cudaMallocManaged(&y, 6 * sizeof *y);
    *step = 3;
    cufftHandle plan;
    auto set = [&](const char* name) {
        return cufftXtSetJITCallback(plan, name, code.data(), size, CUFFT_CB_LD_REAL, (void**)&step);
    };
    assert(!cufftCreate(&plan) && set("ram") == CUFFT_INVALID_VALUE && !set("ramp"));
    assert(!cufftMakePlan1d(plan, 4, CUFFT_R2C, 2, &work) && !cufftExecR2C(plan, step, y) && !cudaDeviceSynchronize());
    assert(y[0].x == 18 && y[1].x == -6 && y[1].y == 6 && y[3].x == 66);
}
