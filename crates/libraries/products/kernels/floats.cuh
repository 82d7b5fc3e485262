// Products of floats, in full precision.
//
// Two stages in shared memory hold both factors term by term, whichever way they lie in memory, while registers wait
// for a third. A thread has runs of four rows and four columns, so it reads 16 bytes at a time, a term ahead of its
// arithmetic. Those accesses are assembly, since the compiler would move plain ones down to their uses.
#pragma once
#include "epilogue.cuh"

// One factor's way into shared memory, four elements at a time. It lies across if its terms are not contiguous.
template <int lines, int depth, int threads, bool is_across>
struct Loader {
    static constexpr int pitch = lines + 4, bytes = 4 * depth * pitch;
    static constexpr int together = is_across ? lines / 4 : 2, apart = threads / together;
    static constexpr int passes = (is_across ? depth : lines) / apart, runs = is_across ? 1 : depth / 8;

    const float* from[passes];
    float held[passes][runs][4];
    Index step;
    int term, beside;
    unsigned to;

    // Lines past the end repeat earlier ones, and are never stored.
    __device__ Loader(const float* start, Index stride, int first, int count, unsigned tile) {
        int near = threadIdx.x % together, far = threadIdx.x / together, line = is_across ? 4 * near : far;
        int run = min(first + line, (count - 1) / 4 * 4);
        term = is_across ? far : 4 * near, step = is_across ? depth * stride : depth, beside = count - run;
        to = tile + 4 * (term * pitch + line);
#pragma unroll
        for (int pass = 0; pass < passes; pass++)
            from[pass] = is_across ? start + (term + pass * apart) * stride + run
                                   : start + min(first + line + pass * apart, count - 1) * stride + term;
    }

    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
        for (int at = 0; at < passes * runs; at++) visit(held[at / runs][at % runs], at / runs, at % runs * 8);
    }

    // Starts to load the next stage. Unless it is whole and aligned, only so many of its terms exist.
    template <bool is_whole>
    __device__ __forceinline__ void fetch(int terms) {
        each([&](float* x, int pass, int run) {
            if constexpr (is_whole) {
                asm volatile("ld.global.nc.L2::128B.v4.f32 {%0, %1, %2, %3}, [%4];"
                             : "=f"(x[0]), "=f"(x[1]), "=f"(x[2]), "=f"(x[3])
                             : "l"(from[pass] + run));
            } else {
#pragma unroll
                for (int at = 0; at < 4; at++) {
                    bool exists = is_across ? term + pass * apart < terms && at < beside : term + run + at < terms;
                    x[at] = exists ? __ldg(from[pass] + run + at) : 0;
                }
            }
        });
    }

    __device__ __forceinline__ void deliver(int jump) {
        to += jump;
        asm("" : "+r"(to));
#pragma unroll
        for (int pass = 0; pass < passes; pass++) {
            from[pass] += step;
            asm("" : "+l"(from[pass]));
        }
        each([&](float* x, int pass, int run) {
            if constexpr (is_across) {
                asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(to + 4 * pass * apart * pitch), "f"(x[0]),
                             "f"(x[1]), "f"(x[2]), "f"(x[3]));
            } else {
#pragma unroll
                for (int at = 0; at < 4; at++)
                    asm volatile("st.shared.f32 [%0], %1;" ::"r"(to + 4 * ((run + at) * pitch + pass * apart)),
                                 "f"(x[at]));
            }
        });
    }
};

// A warp has 4 x 8 threads, each with `height` x `width` sums. The first terms come in whole stages, if they can.
template <int rows, int columns, int height, int width, int depth, bool a_is_across, bool b_is_across>
__device__ __forceinline__ void multiply_floats(const Product& product, int whole_terms) {
    constexpr int threads = rows / height * columns / width, warps_across = columns / (8 * width);
    using A = Loader<rows, depth, threads, a_is_across>;
    using B = Loader<columns, depth, threads, b_is_across>;
    constexpr int stage_bytes = A::bytes + B::bytes;
    __shared__ __align__(16) char memory[2 * stage_bytes];
    unsigned stages = __cvta_generic_to_shared(memory);

    int2 tile = tile_in_bands(blockIdx.x, (product.m + rows - 1) / rows, (product.n + columns - 1) / columns, 16);
    int top = tile.x * rows, left = tile.y * columns, number = blockIdx.y;
    auto start = [&](const Matrix& matrix) { return (const float*)matrix.address + number * matrix.strides[2]; };
    A a(start(product.a), product.a.strides[a_is_across], top, product.m, stages);
    B b(start(product.b), product.b.strides[!b_is_across], left, product.n, stages + A::bytes);

    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int row = warp / warps_across * 4 * height + (lane / 16 * 2 + lane % 2) * 4;
    int column = warp % warps_across * 8 * width + lane % 16 / 2 * 4;
    float sums[height][width] = {}, x[2][height], y[2][width];
    unsigned x_at = stages + 4 * row, y_at = stages + A::bytes + 4 * column;
    asm("" : "+r"(x_at), "+r"(y_at));
    auto read = [&](int term) {
        auto four = [](float* to, unsigned from) {
            asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                         : "=f"(to[0]), "=f"(to[1]), "=f"(to[2]), "=f"(to[3])
                         : "r"(from));
        };
#pragma unroll
        for (int i = 0; i < height; i += 4) four(&x[term % 2][i], x_at + 4 * (term * A::pitch + 4 * i));
#pragma unroll
        for (int j = 0; j < width; j += 4) four(&y[term % 2][j], y_at + 4 * (term * B::pitch + 8 * j));
    };
    // Back and forth, so that each instruction shares an operand with the one before.
    auto multiply = [&](int term) __attribute__((always_inline)) {
#pragma unroll
        for (int at = 0; at < height * width; at++) {
            int j = at / height, i = j % 2 ? height - 1 - at % height : at % height;
            sums[i][j] = fmaf(x[term % 2][i], y[term % 2][j], sums[i][j]);
        }
    };

    a.template fetch<false>(product.k), b.template fetch<false>(product.k);
    a.deliver(0), b.deliver(0);
    __syncthreads();
    read(0);
    int fetched = 0, jump = stage_bytes;
#pragma unroll 1
    do {
        if (__builtin_expect((fetched += depth) < whole_terms, true))
            a.template fetch<true>(depth), b.template fetch<true>(depth);
        else
            a.template fetch<false>(product.k - fetched), b.template fetch<false>(product.k - fetched);
#pragma unroll
        for (int term = 0; term < depth - 1; term++) read(term + 1), multiply(term);
        a.deliver(jump), b.deliver(jump);
        __syncthreads();
        x_at += jump, y_at += jump, jump = -jump;
        asm("" : "+r"(x_at), "+r"(y_at));
        read(0), multiply(depth - 1);
    } while (fetched < product.k);

    const Epilogue& epilogue = product.epilogue;
    float alpha = value_of(epilogue.alpha), beta = value_of(epilogue.beta), bias[width] = {};
    auto column_of = [&](int j) { return left + column + j / 4 * 32 + j % 4; };
    if (epilogue.bias.address)
        update(bias, [&](float, int j) {
            return load(epilogue.bias, min(column_of(j), product.n - 1) + number * epilogue.bias.strides[2]);
        });
#pragma unroll
    for (int i = 0; i < height; i++) {
        Index line = top + row + i / 4 * 16 + i % 4;
        if (line >= product.m) continue;
        update(sums[i], [&](float sum, int j) { return times(alpha, sum) + bias[j]; });
        auto c = (const float*)epilogue.c.address + line * epilogue.c.strides[0] + number * epilogue.c.strides[2];
        if (beta != 0)
            update(sums[i], [&](float sum, int j) { return sum + beta * c[min(column_of(j), product.n - 1)]; });
        activate(sums[i], epilogue.activation);
        auto d = (float*)product.d.address + line * product.d.strides[0] + number * product.d.strides[2];
#pragma unroll
        for (int j = 0; j < width; j += 4) {
            const float* run = &sums[i][j];
            if (column_of(j) + 4 <= product.n && reinterpret_cast<size_t>(d) % 16 == 0) {
                *reinterpret_cast<float4*>(d + column_of(j)) = {run[0], run[1], run[2], run[3]};
            } else {
#pragma unroll
                for (int at = 0; at < 4; at++)
                    if (column_of(j) + at < product.n) d[column_of(j) + at] = run[at];
            }
        }
    }
}

#define FLOAT_KERNEL(a, b, rows, columns, height, width, depth, resident)                   \
    extern "C" __global__ void __launch_bounds__(rows / height * columns / width, resident) \
        of_floats_##a##b(const __grid_constant__ Product product, int whole_terms) {        \
        multiply_floats<rows, columns, height, width, depth, a, b>(product, whole_terms);   \
    }

// A kernel for each way that the factors can lie.
#define FLOAT_KERNELS(...)          \
    FLOAT_KERNEL(0, 0, __VA_ARGS__) \
    FLOAT_KERNEL(0, 1, __VA_ARGS__) FLOAT_KERNEL(1, 0, __VA_ARGS__) FLOAT_KERNEL(1, 1, __VA_ARGS__)
