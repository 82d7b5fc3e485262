// A matrix times a vector: products whose A has one row. They only wait for memory, so each thread keeps several loads
// of 16 bytes in flight.
#pragma once
#include "epilogue.cuh"

#if __CUDA_ARCH__ >= 900
#include "../../support/kernels/hopper.cuh"
using hopper::admit_next, hopper::wait_for_previous;
#else
__device__ inline void admit_next() {}
__device__ inline void wait_for_previous() {}
#endif

template <class T>
struct Run {
    static constexpr int length = 16 / sizeof(T);
    uint4 bits;

    __device__ float operator[](int at) const {
        unsigned word = (&bits.x)[at * 4 / length];
        if constexpr (length == 4) return __uint_as_float(word);
        return widened(word >> at % 2 * 16, __is_same(T, __half) ? CUDA_R_16F : CUDA_R_16BF);
    }
};

constexpr int in_flight = 4;

// Visits `first`, `first + step` and so on, after loading for several of them.
template <class Load, class Use>
__device__ __forceinline__ void pipelined(int first, int end, int step, Load load, Use use) {
#pragma unroll 1
    for (; first + (in_flight - 1) * step < end; first += in_flight * step) {
        decltype(load(0)) loaded[in_flight];
#pragma unroll
        for (int at = 0; at < in_flight; at++) loaded[at] = load(first + at * step);
#pragma unroll
        for (int at = 0; at < in_flight; at++) use(loaded[at]);
    }
#pragma unroll 1
    for (; first < end; first += step) use(load(first));
}

template <class Matrix, class Vector>
struct Loaded {
    Matrix matrix;
    Vector vector;
};

// B's terms are contiguous. The warps along x share a column.
template <class T>
__device__ void along(const Product& product) {
    __shared__ float parts[32];
    constexpr int length = Run<T>::length;
    int j = blockIdx.x * blockDim.y + threadIdx.y, number = blockIdx.y, runs = product.k / length;
    auto x = (const T*)product.a.address + number * product.a.strides[2];
    auto column = (const T*)product.b.address + offset(product.b, 0, min(j, product.n - 1), number);
    admit_next();
    for (int at = 8 * threadIdx.x; product.b_is_fixed && at < min(runs, 1024); at += 8 * blockDim.x)
        asm volatile("prefetch.global.L2 [%0];" ::"l"((const uint4*)column + at));
    wait_for_previous();
    float sum = 0;
    pipelined(
        threadIdx.x, runs, blockDim.x,
        [&](int at) { return Loaded<Run<T>, Run<T>>{{__ldcs((const uint4*)column + at)}, {((const uint4*)x)[at]}}; },
        [&](const auto& loaded) {
#pragma unroll
            for (int at = 0; at < length; at++) sum += loaded.matrix[at] * loaded.vector[at];
        });
    if (int last = runs * length + threadIdx.x; last < product.k) sum += float(column[last]) * float(x[last]);
    for (int by = 16; by; by /= 2) sum += __shfl_xor_sync(~0u, sum, by);
    int warps = blockDim.x / 32;
    float* mine = parts + threadIdx.y * warps;
    if (threadIdx.x % 32 == 0) mine[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x || j >= product.n) return;
    for (int warp = 1; warp < warps; warp++) sum += mine[warp];
    finish(product, 0, j, number, sum);
}

// B's rows are contiguous, and a whole number of runs. A thread along x has a run, whose terms those along y share.
template <class T>
__device__ void across(const Product& product) {
    constexpr int length = Run<T>::length;
    extern __shared__ float parts[];
    int width = blockDim.x * length, left = blockIdx.x * width, number = blockIdx.y;
    auto x = (const T*)product.a.address + number * product.a.strides[2];
    auto run = (const T*)product.b.address +
               offset(product.b, 0, min(int(left + threadIdx.x * length), product.n - length), number);
    float sums[length] = {};
    pipelined(
        threadIdx.y, product.k, blockDim.y,
        [&](int term) {
            return Loaded<Run<T>, T>{{__ldcs((const uint4*)(run + term * product.b.strides[0]))},
                                     x[term * product.a.strides[1]]};
        },
        [&](const auto& loaded) {
            update(sums, [&](float sum, int at) { return sum + loaded.matrix[at] * float(loaded.vector); });
        });
    for (int by = 16; by >= blockDim.x; by /= 2)
        update(sums, [&](float sum, int) { return sum + __shfl_xor_sync(~0u, sum, by); });
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread % 32 < blockDim.x) {
#pragma unroll
        for (int at = 0; at < length; at++) parts[thread / 32 * width + threadIdx.x * length + at] = sums[at];
    }
    __syncthreads();
    if (thread >= width || left + thread >= product.n) return;
    float sum = 0;
    for (int warp = 0; warp < blockDim.x * blockDim.y / 32; warp++) sum += parts[warp * width + thread];
    finish(product, 0, left + thread, number, sum);
}

#define KERNELS(name, T)                                                                                        \
    extern "C" __global__ void along_##name(const __grid_constant__ Product product) { along<T>(product); }     \
    extern "C" __global__ void __launch_bounds__(1024) across_##name(const __grid_constant__ Product product) { \
        across<T>(product);                                                                                     \
    }

KERNELS(floats, float)
KERNELS(halves, __half)
KERNELS(bfloats, __nv_bfloat16)
