// The part of the static library that calls a program's callbacks. It is relocatable, since a kernel can only call the
// functions that it is linked with.
#include <cufftXt.h>

#include "../kernels/callbacks.cuh"

extern "C" cufftResult cufftWarplineSetCallback(cufftHandle, void**, cufftXtCallbackType, void**, Visitor);

template <class T, bool stores>
__global__ void __warpline_call_back(Visit visit, void* function) {
    call_back<T, stores>(visit, function);
}

template <class T, bool stores>
static int launch(const Visit* visit, void* function, unsigned blocks, cudaStream_t stream) {
    void* arguments[] = {(void*)visit, &function};
    return cudaLaunchKernel(__warpline_call_back<T, stores>, blocks, VISIT_THREADS, arguments, 0, stream);
}

cufftResult cufftXtSetCallback(cufftHandle plan, void** function, cufftXtCallbackType type, void** info) {
#define VISITOR(type, T, stores) launch<T, stores>,
    constexpr Visitor visitors[] = {FOR_EACH_CALLBACK(VISITOR)};
    return cufftWarplineSetCallback(plan, function, type, info, visitors[unsigned(type) % CUFFT_CB_UNDEFINED]);
}
