// Transforms of lines of any length: Stockham's stages for small factors, and Bluestein's convolution for the rest.
#include "complex.cuh"
#include "fft_kernels.h"

template <class R>
__device__ Complex<R> chirp(const Pass& pass, Index i) {
    return turn(R(pass.sign * double(i * i % (2 * pass.length)) / pass.length));
}

// Calls `visit` with the thread's place in a line of this length, for each of its lines.
template <class Visit>
__device__ __forceinline__ void each_line(Index length, Index lines, Visit visit) {
    Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
    for (Index line = blockIdx.y * blockDim.y + threadIdx.y; line < lines && i < length; line += gridDim.y * blockDim.y)
        visit(i, line);
}

__device__ Index line_count(const Pass& pass) { return pass.counts[0] * pass.counts[1] * pass.counts[2]; }

__device__ Index start_of(const Pass& pass, const Lines& lines, Index line) {
    Index rest = line / pass.counts[0];
    return line % pass.counts[0] * lines.strides[0] + rest % pass.counts[1] * lines.strides[1] +
           rest / pass.counts[1] * lines.strides[2];
}

// Makes whole complex lines of length `padded`. If that is longer, they are ready for the convolution.
template <class R>
__device__ void load(const Pass& pass, Complex<R>* dense, Index padded) {
    each_line(padded, line_count(pass), [&](Index i, Index line) {
        Complex<R> z = {};
        if (i < pass.length) {
            bool is_mirrored = pass.from.form == HALF && 2 * i > pass.length;
            Index at = start_of(pass, pass.from, line) + (is_mirrored ? pass.length - i : i) * pass.from.step;
            z = pass.from.form == REAL ? Complex<R>{((R*)pass.from.address)[at], 0}
                                       : ((Complex<R>*)pass.from.address)[at];
            z.y = is_mirrored ? -z.y : z.y;
            if (padded > pass.length) z = z * chirp<R>(pass, i);
        }
        dense[line * padded + i] = z;
    });
}

template <class R>
__device__ void store(const Pass& pass, const Complex<R>* dense, Index padded) {
    each_line(pass.to.form == HALF ? pass.length / 2 + 1 : pass.length, line_count(pass), [&](Index i, Index line) {
        Complex<R> z = dense[line * padded + i];
        if (padded > pass.length) z = z * chirp<R>(pass, i);
        Index at = start_of(pass, pass.to, line) + i * pass.to.step;
        if (pass.to.form == REAL)
            ((R*)pass.to.address)[at] = z.x;
        else
            ((Complex<R>*)pass.to.address)[at] = z;
    });
}

// The one line that the others are convolved with, scaled to undo the two transforms.
template <class R>
__device__ void filter(const Pass& pass, Complex<R>* dense, Index padded) {
    each_line(padded, 1, [&](Index i, Index) {
        Index distance = min(i, padded - i);
        Complex<R> z = distance < pass.length ? chirp<R>(pass, distance) : Complex<R>{};
        dense[i] = {z.x / padded, -z.y / padded};
    });
}

template <class R>
__device__ void multiply(Complex<R>* dense, const Complex<R>* factors, Index length, Index lines) {
    each_line(length, lines,
              [&](Index i, Index line) { dense[line * length + i] = dense[line * length + i] * factors[i]; });
}

// Joins transforms of length `done` into ones `radix` times as long.
template <class R, int radix>
__device__ void stage(const Complex<R>* from, Complex<R>* to, Index length, Index lines, unsigned done, int sign) {
    each_line(length / radix, lines, [&](Index i, Index line) {
        unsigned k = unsigned(i) % done;
        Complex<R> terms[radix];
#pragma unroll
        for (int r = 0; r < radix; r++) {
            terms[r] = from[line * length + i + r * (length / radix)];
            if (r) terms[r] = terms[r] * turn(R(2 * sign) * R(k * r) / R(done * radix));
        }
#pragma unroll
        for (int q = 0; q < radix; q++) {
            Complex<R> sum = terms[0];
#pragma unroll
            for (int r = 1; r < radix; r++) sum = sum + terms[r] * turn(R(2 * sign) * R(q * r % radix) / radix);
            to[line * length + (i - k) * radix + k + Index(q) * done] = sum;
        }
    });
}

#define KERNEL(name, R) extern "C" __global__ void name##_##R
#define LINES(name, R)                                                                    \
    KERNEL(name, R)(const __grid_constant__ Pass pass, Complex<R>* dense, Index padded) { \
        name<R>(pass, dense, padded);                                                     \
    }
#define STAGE(radix, R)                                                                                       \
    KERNEL(stage##radix, R)(const Complex<R>* from, Complex<R>* to, Index length, Index lines, unsigned done, \
                            int sign) {                                                                       \
        stage<R, radix>(from, to, length, lines, done, sign);                                                 \
    }
#define MULTIPLY(R)                                                                                 \
    KERNEL(multiply, R)(Complex<R> * dense, const Complex<R>* factors, Index length, Index lines) { \
        multiply(dense, factors, length, lines);                                                    \
    }
#define KERNELS(R)    \
    LINES(load, R);   \
    LINES(store, R);  \
    LINES(filter, R); \
    STAGE(2, R);      \
    STAGE(3, R);      \
    STAGE(4, R);      \
    STAGE(5, R);      \
    STAGE(7, R);      \
    MULTIPLY(R)

KERNELS(float);
KERNELS(double);
