// How threads share the elements of some tensors. `src/walk.rs` plans it.
//
// Axis 0 is the closest in memory, and is cut into chunks, along which a block's x runs. The axes from there to
// `first_kept` are folded: a thread goes through a share of their lines, chosen by the grid's y. Of the other axes it
// takes one line.
#pragma once
#include "../../support/kernels/reals.cuh"
#include "dnn_kernels.h"

// Whether `next` takes the place of `best` as a maximum.
template <class T>
__device__ bool exceeds(T next, T best, bool propagates_nan) {
    return next > best || (propagates_nan ? next != next && best == best : best != best);
}

constexpr int OPERANDS = sizeof(Walk::operands) / sizeof(Operand);

// What is known of the operands. Unless it is nothing, they are floats that are consecutive along axis 0, except that
// parameters may be uniform along it. The CPU device then makes plain vector accesses.
enum Form { ANY, CONSECUTIVE, UNIFORM };

// One element of each operand. An operand without an address reads as 0, and ignores what is written.
template <class Number, Form form>
struct Cursor {
    using T = Number;
    const Walk& walk;
    Index starts[OPERANDS], along;

    __device__ bool has(int k) const { return walk.operands[k].address; }
    __device__ Index offset(int k) const {
        if (form == ANY) return starts[k] + along * walk.operands[k].strides[0];
        return form == UNIFORM && k >= FIRST_PARAMETER ? starts[k] : starts[k] + along;
    }
    __device__ cudaDataType element(int k) const { return form == ANY ? walk.operands[k].element : CUDA_R_32F; }
    __device__ T read(int k, Index further = 0) const {
        return has(k) ? load<T>(element(k), walk.operands[k].address, offset(k) + further) : 0;
    }
    __device__ T parameter(int k) const { return read(FIRST_PARAMETER + k); }
    __device__ int coordinate(int k) const { return offset(FIRST_PARAMETER + k); }
    __device__ void write(int k, T value, Index further = 0) const {
        if (has(k)) store<T>(element(k), walk.operands[k].address, offset(k) + further, value);
    }
    // What is there is not read if beta is 0.
    __device__ void blend(int k, T value, T alpha, T beta) const {
        write(k, beta == 0 ? alpha * value : alpha * value + beta * read(k));
    }
    __device__ void blend(T value, const Settings& settings) const { blend(0, value, settings.alpha, settings.beta); }

    // Moves to a line of the axes from `first` to `end`.
    __device__ __forceinline__ void advance(Index line, int first, int end) {
#pragma unroll 1
        for (int axis = first; axis < end; axis++) {
            Index rest = axis + 1 < end ? line / walk.sizes[axis] : 0, index = line - rest * walk.sizes[axis];
#pragma unroll
            for (int k = 0; k < OPERANDS; k++) starts[k] += index * walk.operands[k].strides[axis];
            line = rest;
        }
    }

    template <class Visit>
    __device__ __forceinline__ void visit_chunk(Visit visit) {
        Index first = blockIdx.x % walk.chunks * walk.chunk, end = min(first + walk.chunk, walk.sizes[0]);
#pragma unroll 1
        for (Index start = first; start < end; start += blockDim.x)
            if ((along = start + threadIdx.x) < end) visit(*this);
    }
};

__device__ inline Index own_line(const Walk& walk) {
    return Index(blockIdx.x / walk.chunks) * blockDim.y + threadIdx.y;
}

template <class At, class Visit>
__device__ __forceinline__ void map(const Walk& walk, Visit visit) {
    Index line = own_line(walk);
    if (line >= walk.kept_lines) return;
    At at{walk};
    at.advance(line, 1, walk.rank), at.visit_chunk(visit);
}

// Each thread leaves a partial result, which starts as `partial`.
template <class At, class Visit>
__device__ __forceinline__ void fold(const Walk& walk, Partial partial, Visit visit) {
    Index line = own_line(walk), share = (walk.folded_lines + gridDim.y - 1) / gridDim.y;
    if (line >= walk.kept_lines) return;
    At kept{walk};
    kept.advance(line, walk.first_kept, walk.rank);
#pragma unroll 1
    for (Index folded = blockIdx.y * share; folded < min((blockIdx.y + 1) * share, walk.folded_lines); folded++) {
        At at = kept;
        at.advance(folded, 1, walk.first_kept);
        at.visit_chunk([&](const At& at) { visit(at, partial); });
    }
    Index chunk = (blockIdx.y * walk.kept_lines + line) * walk.chunks + blockIdx.x % walk.chunks;
    ((Partial*)walk.partials)[chunk * blockDim.x + threadIdx.x] = partial;
}

// Merges what a fold left for one element. The first parameter says where that is.
template <class At, class Merge>
__device__ __forceinline__ Partial merged(const At& at, const Settings& settings, Partial whole, Merge merge) {
    const Partial* partials = (const Partial*)at.walk.operands[FIRST_PARAMETER].address + at.offset(FIRST_PARAMETER);
#pragma unroll 1
    for (Index split = 0; split < settings.splits; split++)
#pragma unroll 1
        for (Index slot = 0; slot < settings.slots; slot++)
            merge(whole, partials[split * settings.split_stride + slot]);
    return whole;
}

template <class At>
__device__ __forceinline__ Partial summed(const At& at, const Settings& settings) {
    return merged(at, settings, {}, [](Partial& whole, Partial part) { whole.a += part.a, whole.b += part.b; });
}

#define KERNEL(name, suffix, ...)                                                           \
    extern "C" __global__ void name##_##suffix(const __grid_constant__ Walk walk,           \
                                               const __grid_constant__ Settings settings) { \
        name<Cursor<__VA_ARGS__>>(walk, settings);                                          \
    }
#define GENERAL_KERNELS(name) KERNEL(name, float, float, ANY) KERNEL(name, double, double, ANY)
#define KERNELS(name) \
    GENERAL_KERNELS(name) KERNEL(name, consecutive, float, CONSECUTIVE) KERNEL(name, uniform, float, UNIFORM)
#define OPERATION(name)                           \
    template <class At, class T = typename At::T> \
    __device__ __forceinline__ void name(const Walk& walk, const Settings& settings)
