// The products that convolutions come down to, for any layout and type. `src/product.rs` defines them.
#include "../../support/kernels/reals.cuh"
#include "convolution_kernels.h"

using Nest = Axis[4];

__device__ inline Index count(const Nest& nest) { return nest[0].size * nest[1].size * nest[2].size * nest[3].size; }

// The offsets of a row or a term.
__device__ __forceinline__ Axis locate(const Nest& nest, Index flat) {
    Axis at{};
#pragma unroll
    for (const Axis& axis : nest) {
        Index index = flat % axis.size;
        at.a += index * axis.a, at.b += index * axis.b, at.c += index * axis.c, flat /= axis.size;
    }
    return at;
}

// The terms that a block sums.
struct Share {
    Index first, end;
    __device__ explicit Share(const Product& p) {
        Index terms = count(p.terms), each = (terms + p.splits - 1) / p.splits;
        first = blockIdx.y * each, end = min(first + each, terms);
    }
};

template <class T>
__device__ __forceinline__ T element(const Memory& memory, Index at) {
    return load<T>(memory.element, memory.address, at);
}

template <class T>
__device__ __forceinline__ void finish(const Product& p, Index batch, Index row_offset, Index column, T sum) {
    const Finish& last = p.finish;
    Index at = blockIdx.y * p.split_stride + batch * p.batch.c + row_offset + column * p.columns.c;
    sum *= T(last.alpha);
    if (last.beta != 0) sum += T(last.beta) * load<T>(p.c.element, last.addend, at);
    if (last.bias.address) sum += element<T>(last.bias, column * last.bias_strides[0] + batch * last.bias_strides[1]);
    store<T>(p.c.element, p.c.address, at, last.has_relu && sum < 0 ? 0 : sum);
}

// A thread for each result.
template <class T>
__device__ __forceinline__ void direct(const Product& p) {
    Index flat = Index(blockIdx.x) * blockDim.x + threadIdx.x, rows = count(p.rows), columns = p.columns.size;
    Index batch = flat / (rows * columns);
    if (batch >= p.batch.size) return;
    bool is_by_column = llabs(p.columns.c) < llabs(p.rows[0].c);
    Index column = (is_by_column ? flat : flat / rows) % columns;
    Axis row = locate(p.rows, (is_by_column ? flat / columns : flat) % rows);
    Index a = batch * p.batch.a + column * p.columns.a + row.a, b = batch * p.batch.b + column * p.columns.b;
    T sum = 0;
    Share share(p);
#pragma unroll 1
    for (Index term = share.first; term < share.end;) {
        Axis at = locate(p.terms, term);
        Index end = min(share.end, term + p.terms[0].size - term % p.terms[0].size);
#pragma unroll 1
        for (; term < end; term++, at.a += p.terms[0].a, at.b += p.terms[0].b)
            sum += element<T>(p.a, a + at.a) * element<T>(p.b, b + at.b);
    }
    finish(p, batch, row.c, column, sum);
}

// A block of 16 x 16 threads for each 64 x 64 results. A must be the same for every column.
template <class T>
__device__ __forceinline__ void tiled(const Product& p) {
    constexpr int SIDE = 64, DEPTH = 16, THREADS = 256, EACH = 4;
    __shared__ Index row_a[SIDE], row_c[SIDE], term_a[THREADS], term_b[THREADS];
    alignas(16) __shared__ T a[DEPTH][SIDE + EACH], b[DEPTH][SIDE + EACH];
    Index rows = count(p.rows), down = (rows + SIDE - 1) / SIDE, across = (p.columns.size + SIDE - 1) / SIDE;
    Index left = blockIdx.x % across * SIDE, top = blockIdx.x / across % down * SIDE,
          batch = blockIdx.x / across / down;
    int thread = threadIdx.x, height = min(rows - top, Index(SIDE)), width = min(p.columns.size - left, Index(SIDE));
    if (thread < height) {
        Axis at = locate(p.rows, top + thread);
        row_a[thread] = batch * p.batch.a + at.a, row_c[thread] = at.c;
    }
    // Neighbouring threads go along whichever axis is closer in memory.
    bool a_by_term = llabs(p.terms[0].a) < llabs(p.rows[0].a), b_by_term = llabs(p.terms[0].b) < llabs(p.columns.b);
    bool c_by_column = llabs(p.columns.c) < llabs(p.rows[0].c);
    int row = (c_by_column ? thread / 16 : thread % 16) * EACH,
        column = (c_by_column ? thread % 16 : thread / 16) * EACH;
    T sums[EACH][EACH] = {};
    Share share(p);
    __syncthreads();
#pragma unroll 1
    for (Index first = share.first; first < share.end; first += THREADS) {
        int terms = min(share.end - first, Index(THREADS));
        Axis at = locate(p.terms, first + thread);
        term_a[thread] = at.a, term_b[thread] = batch * p.batch.b + left * p.columns.b + at.b;
        __syncthreads();
#pragma unroll 1
        for (int done = 0; done < terms; done += DEPTH) {
#pragma unroll
            for (int flat = thread; flat < thread + DEPTH * SIDE; flat += THREADS) {
                int t = a_by_term ? flat % DEPTH : flat / SIDE, i = a_by_term ? flat / DEPTH : flat % SIDE;
                a[t][i] = done + t < terms && i < height ? element<T>(p.a, row_a[i] + term_a[done + t]) : 0;
                t = b_by_term ? flat % DEPTH : flat / SIDE, i = b_by_term ? flat / DEPTH : flat % SIDE;
                b[t][i] = done + t < terms && i < width ? element<T>(p.b, i * p.columns.b + term_b[done + t]) : 0;
            }
            __syncthreads();
#pragma unroll 4
            for (int t = 0; t < DEPTH; t++)
#pragma unroll
                for (int i = 0; i < EACH * EACH; i++)
                    sums[i / EACH][i % EACH] += a[t][row + i / EACH] * b[t][column + i % EACH];
            __syncthreads();
        }
    }
#pragma unroll
    for (int i = 0; i < EACH * EACH; i++)
        if (row + i / EACH < height && column + i % EACH < width)
            finish(p, batch, row_c[row + i / EACH], left + column + i % EACH, sums[i / EACH][i % EACH]);
}

// A row of a block for each chunk of a line. `src/transfer.rs` defines it.
template <class T>
__device__ __forceinline__ void transfer(const Transfer& t) {
    const Span& inner = t.spans[0];
    Index chunks = (inner.size + TRANSFER_CHUNK - 1) / TRANSFER_CHUNK,
          flat = Index(blockIdx.x) * blockDim.y + threadIdx.y;
    Index first = flat % chunks * TRANSFER_CHUNK, end = min(first + TRANSFER_CHUNK, inner.size), from = 0, to = 0;
    bool is_inside = true;
    flat /= chunks;
#pragma unroll
    for (int axis = 1; axis < 5; axis++) {
        const Span& span = t.spans[axis];
        Index index = flat % span.size;
        from += index * span.from, to += index * span.to, flat /= span.size;
        is_inside &= index >= span.first && index < span.end;
    }
    if (flat) return;
#pragma unroll 1
    for (Index index = first + threadIdx.x; index < end; index += blockDim.x) {
        T sum = 0;
        if (is_inside && index >= inner.first && index < inner.end)
#pragma unroll 1
            for (Index copy = 0; copy < t.copies; copy++)
                sum += element<T>(t.from, from + index * inner.from + copy * t.copy_stride);
        Index at = to + index * inner.to;
        sum *= T(t.alpha);
        store<T>(t.to.element, t.to.address, at, t.beta == 0 ? sum : sum + T(t.beta) * element<T>(t.to, at));
    }
}

#define KERNEL(name, Work, T) \
    extern "C" __global__ void __launch_bounds__(256) name##_##T(const __grid_constant__ Work work) { name<T>(work); }
#define KERNELS(name, Work) KERNEL(name, Work, float) KERNEL(name, Work, double)

// clang-format off
KERNELS(direct, Product) KERNELS(tiled, Product) KERNELS(transfer, Transfer)
