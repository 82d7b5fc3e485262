// Calls a program's callback for each element of an array, with a thread for each.
#pragma once
#include "fft_kernels.h"

template <class T, bool stores>
__device__ void call_back(const Visit& visit, void* function) {
    long long rest = blockIdx.x * (long long)blockDim.x + threadIdx.x, offset = 0;
    for (int axis : {2, 1, 0, 3}) offset += rest % visit.counts[axis] * visit.strides[axis], rest /= visit.counts[axis];
    if (rest) return;
    T& element = ((T*)visit.copy)[offset];
    void *data = (void*)visit.data, *info = (void*)visit.info;
    if constexpr (stores)
        ((void (*)(void*, size_t, T, void*, void*))function)(data, offset, element, info, nullptr);
    else
        element = ((T (*)(void*, size_t, void*, void*))function)(data, offset, info, nullptr);
}

// The values of `cufftXtCallbackType`, each with its element and whether it stores.
#define FOR_EACH_CALLBACK(X) \
    X(0, float2, false)      \
    X(1, double2, false)     \
    X(2, float, false) X(3, double, false) X(4, float2, true) X(5, double2, true) X(6, float, true) X(7, double, true)
