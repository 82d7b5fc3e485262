// flags: -std=c++17 -rdc=true -lcufft_static -lculibos
// Transforms that load and store through callbacks, against the same ones without.
#include <cufftXt.h>

#include "harness.h"

// Loads from the other end of the array, and stores twice the result.
template <class T>
__device__ T load(void* data, size_t offset, void* count, void*) {
    return ((T*)data)[*(int*)count - 1 - offset];
}

template <class T>
__device__ void store(void* data, size_t offset, T value, void*, void*) {
    ((T*)data)[offset] = {2 * value.x, 2 * value.y};
}

template <class In, class Out>
__global__ void find(void** functions) {
    functions[0] = (void*)load<In>, functions[1] = (void*)store<Out>;
}

template <class In, class Out>
void transform(const char* name, cufftType type, cufftXtCallbackType loads, cufftXtCallbackType stores, std::vector<int> sizes) {
    int batch = 3, count = batch;
    for (int size : sizes) count *= size;
    int results = is_complex<In> ? count : count / sizes.back() * (sizes.back() / 2 + 1);
    Array<In> x(count), reversed(count);
    Array<Out> plain(results), y(results);
    std::reverse_copy(x.expected.begin(), x.expected.end(), reversed.expected.begin()), reversed.upload();
    void **found, *info;
    cudaMallocManaged(&found, 2 * sizeof *found), find<In, Out><<<1, 1>>>(found);
    cudaMalloc(&info, sizeof count), cudaMemcpy(info, &count, sizeof count, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();

    cufftHandle plan;
    int status = cufftPlanMany(&plan, sizes.size(), sizes.data(), nullptr, 1, 0, nullptr, 1, 0, type, batch);
    status |= cufftXtExec(plan, reversed.device, plain.device, CUFFT_FORWARD);
    y.expected = plain.download();
    for (Number& element : y.expected) element *= 2;
    status |= cufftXtSetCallback(plan, found, loads, &info);
    status |= cufftXtSetCallback(plan, found + 1, stores, nullptr);
    status |= cufftXtExec(plan, x.device, y.device, CUFFT_FORWARD);
    tally.add(name, status, y.error(), 2e-5);
    cufftDestroy(plan);
}

int main() {
    for (std::vector<int> sizes : {std::vector{64}, {60}, {12, 16}}) {
        transform<float2, float2>("C2C", CUFFT_C2C, CUFFT_CB_LD_COMPLEX, CUFFT_CB_ST_COMPLEX, sizes);
        transform<double, double2>("D2Z", CUFFT_D2Z, CUFFT_CB_LD_REAL_DOUBLE, CUFFT_CB_ST_COMPLEX_DOUBLE, sizes);
    }
    tally.print();
}
