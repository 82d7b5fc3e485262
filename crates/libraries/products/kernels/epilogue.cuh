// What becomes of a finished sum.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "products_kernels.h"

using Index = long long;

__device__ inline float value_of(const Factor& factor) {
    return factor.address ? *reinterpret_cast<const float*>(factor.address) : factor.value;
}

// Loading and widening are apart, so that a kernel can start a load long before it waits for it.
__device__ inline unsigned bits_at(const Matrix& matrix, Index at) {
    if (matrix.element == CUDA_R_32F) return reinterpret_cast<const unsigned*>(matrix.address)[at];
    return reinterpret_cast<const unsigned short*>(matrix.address)[at];
}

__device__ inline float widened(unsigned bits, cudaDataType element) {
    if (element == CUDA_R_16F) return __half2float(__ushort_as_half(bits));
    return __uint_as_float(element == CUDA_R_16BF ? bits << 16 : bits);
}

__device__ inline float load(const Matrix& matrix, Index at) { return widened(bits_at(matrix, at), matrix.element); }

__device__ inline void store(const Matrix& matrix, Index at, float value) {
    if (matrix.element == CUDA_R_32F)
        reinterpret_cast<float*>(matrix.address)[at] = value;
    else if (matrix.element == CUDA_R_16F)
        reinterpret_cast<__half*>(matrix.address)[at] = __float2half(value);
    else
        reinterpret_cast<__nv_bfloat16*>(matrix.address)[at] = __float2bfloat16(value);
}

__device__ inline Index offset(const Matrix& matrix, Index i, Index j, Index number) {
    return i * matrix.strides[0] + j * matrix.strides[1] + number * matrix.strides[2];
}

// A factor of zero hides even a NaN.
__device__ inline float times(float factor, float value) { return factor == 0 ? 0 : factor * value; }

__device__ inline float power_of_two(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ inline float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// (1 + tanh y) / 2 is 1 / (1 + exp(-2y)).
__device__ inline float gelu_by_tanh(float x) {
    constexpr float slope = -2 * 0.7978845608028654 * 1.4426950408889634;
    return x * reciprocal(1 + power_of_two(x * (slope + slope * 0.044715f * x * x)));
}

// The normal distribution's tail by Abramowitz and Stegun's formula 26.2.17, whose error is under 7.5e-8.
__device__ inline float gelu(float x) {
    constexpr float peak = 0.3989422804014327;
    float t = reciprocal(1 + 0.2316419f * fabsf(x));
    float series = (peak * 1.330274429f * t - peak * 1.821255978f) * t + peak * 1.781477937f;
    series = ((series * t - peak * 0.356563782f) * t + peak * 0.319381530f) * t;
    float tail = series * power_of_two(x * x * -0.7213475204444817f);
    return x * (x < 0 ? tail : 1 - tail);
}

// Either of those to within 2.5e-5 and the last of tanh's 11 bits, which is enough for a result of 16 bits. The series
// for the error function is our own minimax fit.
template <bool is_by_tanh>
__device__ inline float rough_gelu(float x) {
    float square = is_by_tanh ? x * x : fminf(x * x, 36), half = x / 2;
    float curve = x * (is_by_tanh ? 0.0356774081f * square + 0.797884561f
                                  : (-3.51525521e-4f * square + 0.0370057065f) * square + 0.797507809f);
    asm("tanh.approx.f32 %0, %0;" : "+f"(curve));
    return half * curve + half;
}

// Replaces each of some values by a function of it and its index.
template <int count, class Function>
__device__ __forceinline__ void update(float (&values)[count], Function function) {
#pragma unroll
    for (int at = 0; at < count; at++) values[at] = function(values[at], at);
}

template <bool is_rough = false, int count>
__device__ __forceinline__ void activate(float (&values)[count], Activation activation) {
    if (activation == IDENTITY) return;
    if (activation == RELU) return update(values, [](float x, int) { return x < 0 ? 0 : x; });
    if (activation == GELU)
        return update(values, [](float x, int) { return is_rough ? rough_gelu<false>(x) : gelu(x); });
    update(values, [](float x, int) { return is_rough ? rough_gelu<true>(x) : gelu_by_tanh(x); });
}

// Finishes one element of any type, given alpha A B + bias.
__device__ __forceinline__ void finish(const Product& product, Index i, Index j, Index number, float sum, float beta) {
    const Matrix& c = product.epilogue.c;
    float value[] = {beta == 0 ? sum : sum + beta * load(c, offset(c, i, j, number))};
    activate(value, product.epilogue.activation);
    store(product.d, offset(product.d, i, j, number), value[0]);
}

// The same, given A B.
__device__ __forceinline__ void finish(const Product& product, Index i, Index j, Index number, float sum) {
    const Epilogue& epilogue = product.epilogue;
    float bias = epilogue.bias.address ? load(epilogue.bias, j + number * epilogue.bias.strides[2]) : 0;
    finish(product, i, j, number, times(value_of(epilogue.alpha), sum) + bias, value_of(epilogue.beta));
}

// The row and column of a tile. Tiles go down a band of rows before they go across, so that those in progress at one
// time share their factors in the cache.
__device__ inline int2 tile_in_bands(unsigned tile, unsigned down, unsigned across, unsigned band) {
    unsigned top = tile / (band * across) * band, height = min(band, down - top), rest = tile - top * across;
    return make_int2(top + rest % height, rest / height);
}
