// NVRTC's kernels take every byte but 0 for true, which CuPy counts on when it views an array as bools.
#include <cuda.h>
#include <nvrtc.h>

#include <cassert>
#include <cstring>
#include <vector>

const char* source = R"(
extern "C" __global__ void test(bool* flags, signed char* numbers) {
    const bool flag = flags[threadIdx.x];
    numbers[threadIdx.x] = (flag ? 1 : 0) + (flags[2] ? 10 : 20);
})";

int main() {
    nvrtcProgram program;
    size_t size;
    assert(!nvrtcCreateProgram(&program, source, "test.cu", 0, nullptr, nullptr));
    assert(!nvrtcCompileProgram(program, 0, nullptr) && !nvrtcGetPTXSize(program, &size));
    std::vector<char> code(size);
    assert(!nvrtcGetPTX(program, code.data()));

    char *flags, *numbers;
    cudaMallocManaged(&flags, 4), cudaMallocManaged(&numbers, 4), memcpy(flags, "\0\1\2\xff", 4);
    CUmodule module;
    CUfunction kernel;
    void* arguments[] = {&flags, &numbers};
    assert(!cuModuleLoadData(&module, code.data()) && !cuModuleGetFunction(&kernel, module, "test"));
    assert(!cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, nullptr, arguments, nullptr) && !cudaDeviceSynchronize());
    assert(numbers[0] == 10 && numbers[1] == 11 && numbers[2] == 11 && numbers[3] == 11);
}
