// The part of the static library that calls a program's callbacks. It is relocatable, since a kernel can only call the
// functions that it is linked with.
#include <cufftXt.h>

#include "fft_kernels.h"

extern "C" cufftResult cufftWarplineSetCallback(cufftHandle, void**, cufftXtCallbackType, void**, Visitor);

template <class T, bool stores>
__global__ void __warpline_fft_callback(Visit visit) {
    long long rest = blockIdx.x * (long long)blockDim.x + threadIdx.x, offset = 0;
    for (int axis : {2, 1, 0, 3}) offset += rest % visit.counts[axis] * visit.strides[axis], rest /= visit.counts[axis];
    if (rest) return;
    T& element = ((T*)visit.copy)[offset];
    void *data = (void*)visit.data, *info = (void*)visit.info;
    if constexpr (stores)
        ((void (*)(void*, size_t, T, void*, void*))visit.function)(data, offset, element, info, nullptr);
    else
        element = ((T (*)(void*, size_t, void*, void*))visit.function)(data, offset, info, nullptr);
}

template <class T, bool stores>
static int launch(const Visit* visit, CUstream_st* stream) {
    long long count = visit->counts[0] * visit->counts[1] * visit->counts[2] * visit->counts[3];
    void* arguments[] = {(void*)visit};
    return cudaLaunchKernel(__warpline_fft_callback<T, stores>, (count + 255) / 256, 256, arguments, 0, stream);
}

cufftResult cufftXtSetCallback(cufftHandle plan, void** function, cufftXtCallbackType type, void** info) {
    constexpr Visitor visitors[] = {launch<float2, false>, launch<double2, false>, launch<float, false>,
                                    launch<double, false>, launch<float2, true>,   launch<double2, true>,
                                    launch<float, true>,   launch<double, true>};
    return cufftWarplineSetCallback(plan, function, type, info, visitors[unsigned(type) % 8]);
}
