// Reductions and softmax. Partial results are doubles.
#pragma once
#include "walk.cuh"

// Minima are found as maxima of negatives. Beside a maximum is its index.
__device__ inline bool is_search(unsigned mode) {
    return mode >= CUDNN_REDUCE_TENSOR_MIN && mode <= CUDNN_REDUCE_TENSOR_AMAX;
}
__device__ inline bool is_product(unsigned mode) {
    return mode == CUDNN_REDUCE_TENSOR_MUL || mode == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS;
}
__device__ inline Partial neutral(unsigned mode) {
    return {is_search(mode) ? -INFINITY : is_product(mode) ? 1. : 0., INFINITY};
}

__device__ __forceinline__ void include(Partial& whole, Partial part, const Settings& settings) {
    if (!is_search(settings.mode))
        whole.a = is_product(settings.mode) ? whole.a * part.a : whole.a + part.a;
    else if (exceeds(part.a, whole.a, settings.propagates_nan) || (part.a == whole.a && part.b < whole.b))
        whole = part;
}

// Operands: x; its index among those of one result.
OPERATION(reduce) {
    fold<At>(walk, neutral(settings.mode), [&](const At& at, Partial& partial) {
        double x = at.read(0);
        switch (settings.mode) {
            case CUDNN_REDUCE_TENSOR_MIN:
                x = -x;
                break;
            case CUDNN_REDUCE_TENSOR_AMAX:
            case CUDNN_REDUCE_TENSOR_NORM1:
                x = fabs(x);
                break;
            case CUDNN_REDUCE_TENSOR_NORM2:
                x *= x;
                break;
            case CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS:
                x = x == 0 ? 1 : x;
        }
        include(partial, {x, double(at.offset(FIRST_PARAMETER))}, settings);
    });
}

// Operands: the result, its index; the partial results.
OPERATION(conclude) {
    map<At>(walk, [&](const At& at) {
        Partial whole = merged(at, settings, neutral(settings.mode),
                               [&](Partial& whole, Partial part) { include(whole, part, settings); });
        unsigned mode = settings.mode;
        at.blend(mode == CUDNN_REDUCE_TENSOR_MIN     ? -whole.a
                 : mode == CUDNN_REDUCE_TENSOR_NORM2 ? sqrt(whole.a)
                                                     : whole.a,
                 settings);
        if (at.has(1)) ((unsigned*)walk.operands[1].address)[at.offset(1)] = whole.b < INFINITY ? whole.b : 0;
    });
}

// Operands: u, v, a mask; their origins. Sums u, and u times v, where the mask is absent or positive.
OPERATION(sums) {
    fold<At>(walk, {}, [&](const At& at, Partial& partial) {
        double u = at.has(2) && at.read(2) <= 0 ? 0 : at.read(0) - at.parameter(0);
        partial.a += u, partial.b += u * (at.read(1) - at.parameter(1));
    });
}

// Operands: the two sums; the partial results.
OPERATION(conclude_sums) {
    map<At>(walk, [&](const At& at) {
        Partial whole = summed(at, settings);
        at.blend(whole.a, settings), at.write(1, whole.b);
    });
}

// Operands: x; its maximum.
OPERATION(exponentials) {
    fold<At>(walk, {}, [&](const At& at, Partial& partial) { partial.a += exp(at.read(0) - at.parameter(0)); });
}

// Operands: y, x; the maximum, the sum of exponentials.
OPERATION(softmax) {
    map<At>(walk, [&](const At& at) {
        T x = at.read(1) - at.parameter(0), sum = at.parameter(1);
        at.blend(settings.mode == CUDNN_SOFTMAX_LOG ? x - log(sum) : exp(x) / sum, settings);
    });
}

// Operands: dx, y, dy; the sums of dy, and of dy times y.
OPERATION(softmax_gradient) {
    map<At>(walk, [&](const At& at) {
        T y = at.read(1), dy = at.read(2);
        at.blend(settings.mode == CUDNN_SOFTMAX_LOG ? dy - exp(y) * at.parameter(0) : y * (dy - at.parameter(1)),
                 settings);
    });
}
