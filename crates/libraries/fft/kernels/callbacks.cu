// The kernels that a callback is linked with while the program runs.
#include "callbacks.cuh"

extern __device__ void* __warpline_callback;

#define KERNEL(type, T, stores)                                          \
    extern "C" __global__ void __warpline_call_back##type(Visit visit) { \
        call_back<T, stores>(visit, __warpline_callback);                \
    }

FOR_EACH_CALLBACK(KERNEL)
