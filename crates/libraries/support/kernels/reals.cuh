// The types that memory holds. Kernels compute in floats or doubles.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

using Index = long long;

// Calls `use` with a pointer to a type of element that computing in T can meet.
template <class T, class Use>
__device__ __forceinline__ auto typed(cudaDataType element, unsigned long long address, Use use) {
    if (element == CUDA_R_16F) return use((__half*)address);
    if (element == CUDA_R_16BF) return use((__nv_bfloat16*)address);
    if (sizeof(T) == 4 || element == CUDA_R_32F) return use((float*)address);
    return use((T*)address);
}

template <class T>
__device__ __forceinline__ T load(cudaDataType element, unsigned long long address, Index at) {
    return typed<T>(element, address, [&]<class Element>(Element* elements) -> T {
        if constexpr (sizeof(Element) == 2)
            return float(elements[at]);
        else
            return elements[at];
    });
}

template <class T>
__device__ __forceinline__ void store(cudaDataType element, unsigned long long address, Index at, T value) {
    typed<T>(element, address, [&]<class Element>(Element* elements) { elements[at] = Element(value); });
}
