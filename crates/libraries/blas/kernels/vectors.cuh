// Reductions and rotations.
#pragma once
#include "matrix.cuh"

// What some elements come to: a complex sum, three sums of squares, or a magnitude and its index.
struct Partial {
    double x, y, z;
};

// Squares outside this range are summed on a scale of their own (Blue, 1978).
constexpr double tiny = 0x1p-511, huge = 0x1p486, raise = 0x1p537, lower = 0x1p-538;

__device__ inline Partial join(Reduction reduction, Partial a, Partial b) {
    if (reduction < LARGEST) return {a.x + b.x, a.y + b.y, a.z + b.z};
    bool is_better = reduction == LARGEST ? b.x > a.x : b.x < a.x;
    return b.y && (!a.y || is_better || (b.x == a.x && b.y < a.y)) ? b : a;
}

// Joins what the 256 threads of a block have, in an order that never changes.
__device__ inline Partial join_block(Reduction reduction, Partial own) {
    __shared__ double x[256], y[256], z[256];
    int t = threadIdx.x;
    for (int half = 128; half; half /= 2) {
        if (t >= half && t < 2 * half) x[t] = own.x, y[t] = own.y, z[t] = own.z;
        __syncthreads();
        if (t < half) own = join(reduction, own, {x[t + half], y[t + half], z[t + half]});
    }
    return own;
}

// Each block reduces `k` elements of the vectors A and B.
template <class T>
__device__ void reduce(const Job& job, Reduction reduction, Partial* partials) {
    Matrix<T> a(job.a, 0), b(job.b, 0);
    Partial own = {};
    auto add_square = [&](double value) {
        double size = fabs(value),
               scaled = size * (size > huge   ? lower
                                : size < tiny ? raise
                                              : 1),
               square = scaled * scaled;
        own = {own.x + (size > huge ? square : 0), own.y + (size > huge || size < tiny ? 0 : square),
               own.z + (size < tiny ? square : 0)};
    };
#pragma unroll 1
    for (Index i = blockIdx.x * job.k + threadIdx.x; i < min((blockIdx.x + 1) * job.k, job.m); i += 256) {
        T value = a.get(i, 0);
        if (reduction == DOT) {
            value = value * b.get(i, 0);
            own.x += real(value), own.y += imaginary(value);
        } else if (reduction == NORM) {
            add_square(real(value));
            if (is_complex<T>) add_square(imaginary(value));
        } else {
            own = join(reduction, own, {magnitude(value), double(i + 1), 0});
        }
    }
    own = join_block(reduction, own);
    if (threadIdx.x == 0) partials[blockIdx.x] = own;
}

// Joins the partial results into the one element of C.
template <class T>
__device__ void conclude(const Job& job, Reduction reduction, const Partial* partials) {
    Partial all = {};
    for (Index block = threadIdx.x; block * job.k < job.m; block += 256) all = join(reduction, all, partials[block]);
    all = join_block(reduction, all);
    if (threadIdx.x) return;
    if (reduction == NORM) all.x = hypot(sqrt(all.x) / lower, hypot(sqrt(all.y), sqrt(all.z) / raise));
    if (reduction < LARGEST)
        Matrix<T>(job.c, 0).set(0, 0, make<T>(all.x, reduction == DOT ? all.y : 0));
    else if (job.c.element == CUDA_R_32I)
        *(int*)job.c.address = all.y;
    else
        *(Index*)job.c.address = all.y;
}

// Turns the vectors A and B by the angle whose cosine and sine are alpha and beta.
template <class T>
__device__ void rotate(const Job& job) {
    Index i = thread_row();
    if (i >= job.m) return;
    Matrix<T> a(job.a, 0), b(job.b, 0);
    T x = a.get(i, 0), y = b.get(i, 0), cosine = value_of<T>(job.alpha), sine = value_of<T>(job.beta);
    a.set(i, 0, cosine * x + sine * y), b.set(i, 0, cosine * y - conjugate(sine) * x);
}

template <class T>
__device__ void swap(const Job& job) {
    Index i = thread_row();
    if (i >= job.m) return;
    Matrix<T> a(job.a, 0), b(job.b, 0);
    T x = a.get(i, 0);
    a.set(i, 0, b.get(i, 0)), b.set(i, 0, x);
}

// The flag of a modified rotation, and its matrix by columns.
struct Modified {
    Scalar parts[5];
};

template <class T>
__device__ void rotate_modified(const Job& job, const Modified& rotation) {
    Index i = thread_row();
    auto part = [&](int index) { return value_of<T>(rotation.parts[index]); };
    Real<T> flag = real(part(0));
    if (i >= job.m || flag == -2) return;
    Matrix<T> a(job.a, 0), b(job.b, 0);
    T x = a.get(i, 0), y = b.get(i, 0);
    a.set(i, 0, (flag == 0 ? T(1) : part(1)) * x + (flag > 0 ? T(1) : part(3)) * y);
    b.set(i, 0, (flag > 0 ? T(-1) : part(2)) * x + (flag == 0 ? T(1) : part(4)) * y);
}

// Finds the rotation that makes b zero.
template <class T>
__device__ void find_rotation(T* a, T* b, Real<T>* cosine, T* sine) {
    Real<T> first = hypot(real(*a), imaginary(*a)), second = hypot(real(*b), imaginary(*b)),
            length = hypot(first, second);
    if constexpr (is_complex<T>) {
        T phase = first ? *a / first : T(1);
        *cosine = first ? first / length : 0, *sine = first ? phase * conjugate(*b) / length : T(1);
        *a = first ? phase * length : *b;
    } else {
        length = copysign(length, first > second ? *a : *b);
        *cosine = length ? *a / length : 1, *sine = length ? *b / length : 0;
        *a = length, *b = first > second || !length ? *sine : *cosine ? 1 / *cosine : 1;
    }
}

// The scales d1 and d2, x, the flag, and the matrix by columns.
template <class R>
struct ModifiedPlaces {
    R *d1, *d2, *x, *flag, *h[4];
};

// Finds the modified rotation that makes y zero (Lawson, Hanson, Kincaid and Krogh, 1979).
template <class R>
__device__ void find_modified_rotation(const ModifiedPlaces<R>& places, R y) {
    R d[2] = {*places.d1, *places.d2}, x = *places.x, h[4] = {}, flag = -1;
    R first = d[0] * x * x, second = d[1] * y * y, growth = 0;
    if (d[0] >= 0 && d[1] * y == 0) return void(*places.flag = -2);
    if (d[0] >= 0 && fabs(first) > fabs(second)) {
        flag = 0, h[0] = h[3] = 1, h[1] = -y / x, h[2] = d[1] * y / (d[0] * x), growth = 1 - h[1] * h[2];
    } else if (d[0] >= 0 && second >= 0) {
        flag = 1, h[0] = d[0] * x / (d[1] * y), h[1] = -1, h[2] = 1, h[3] = x / y, growth = 1 + h[0] * h[3];
        d[0] = *places.d2, d[1] = *places.d1, x = y;
    }
    if (growth > 0)
        d[0] /= growth, d[1] /= growth, x *= growth;
    else
        flag = -1, d[0] = d[1] = x = h[0] = h[1] = h[2] = h[3] = 0;
    // Keeps the scales far from overflow and underflow.
    for (int row = 0; row < 2; row++) {
        while (d[row] != 0 && isfinite(d[row]) && (fabs(d[row]) <= 0x1p-24f || fabs(d[row]) >= 0x1p24f)) {
            R factor = fabs(d[row]) < 1 ? 0x1p-12f : 0x1p12f;
            flag = -1, d[row] /= factor * factor, h[row] *= factor, h[row + 2] *= factor, x *= row ? 1 : factor;
        }
    }
    *places.d1 = d[0], *places.d2 = d[1], *places.x = x, *places.flag = flag;
    for (int part = 0; part < 4; part++)
        if (flag < 0 || (flag > 0) == (part % 3 == 0)) *places.h[part] = h[part];
}
