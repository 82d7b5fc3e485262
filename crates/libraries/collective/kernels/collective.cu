// Copies and reductions. Their sources may be on a peer, whose addresses are only known once it has offered them.
#include <nccl.h>

#include <type_traits>

using u64 = unsigned long long;

// As `kernels.rs` has them.
constexpr int THREADS = 256, EACH = 8;

struct Sources {
    // Set once the communicator has failed, when the table means nothing.
    const unsigned* failed;
    // Without a table there is one source, `only`.
    const u64* table;
    u64 only;
    u64 count;

    __device__ u64 operator[](int index) const { return table ? table[index] : only; }
};

// Visits this thread's elements in its block's tile.
template <class Visit>
__device__ __forceinline__ void each(u64 count, Visit visit) {
    u64 first = u64(blockIdx.x) * (THREADS * EACH);
    if (first + THREADS * EACH <= count) {
#pragma unroll
        for (int i = 0; i < EACH; i++) visit(i, first + i * THREADS + threadIdx.x);
    } else {
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (u64 at = first + i * THREADS + threadIdx.x; at < count) visit(i, at);
    }
}

// A block's tile is of 8-byte words, whether or not they are aligned.
extern "C" __global__ void nccl_copy(char* to, Sources sources, u64 bytes) {
    if (sources.table && *sources.failed) return;
    auto from = reinterpret_cast<const char*>(sources[0]);
    if ((u64(to) | u64(from)) % 8 == 0) {
        each(bytes / 8, [&](int, u64 at) { reinterpret_cast<u64*>(to)[at] = reinterpret_cast<const u64*>(from)[at]; });
        if (u64 at = bytes / 8 * 8 + threadIdx.x; blockIdx.x == 0 && at < bytes) to[at] = from[at];
    } else {
        u64 tile = 8 * THREADS * EACH, end = min(bytes, (blockIdx.x + 1) * tile);
        for (u64 at = blockIdx.x * tile + threadIdx.x; at < end; at += THREADS) to[at] = from[at];
    }
}

// What a type is reduced in.
template <class T>
using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

// Integers wrap, signed ones too.
template <class W>
using Ring = std::conditional_t<std::is_integral_v<W>, std::conditional_t<sizeof(W) == 8, u64, unsigned>, W>;

// Combines the sources in their order, so that every rank and every run gets the same bits.
template <class T, class Start, class Combine, class Finish>
__device__ __forceinline__ void fold(T* to, Sources sources, u64 count, Start start, Combine combine, Finish finish) {
    Wide<T> partial[EACH] = {};
    auto from = reinterpret_cast<const T*>(sources[0]);
    each(count, [&](int i, u64 at) { partial[i] = start(Wide<T>(from[at])); });
#pragma unroll 1
    for (int source = 1; source < sources.count; source++) {
        from = reinterpret_cast<const T*>(sources[source]);
        each(count, [&](int i, u64 at) { partial[i] = combine(partial[i], start(Wide<T>(from[at]))); });
    }
    each(count, [&](int i, u64 at) { to[at] = T(finish(partial[i])); });
}

// Past the built-in operations, each source is multiplied by `*scalar`, or else by the low bytes of `immediate`.
template <class T>
__device__ void reduce(T* to, Sources sources, u64 count, ncclRedOp_t operation, const T* scalar, u64 immediate) {
    if (sources.table && *sources.failed) return;
    using W = Wide<T>;
    auto same = [](W x) { return x; };
    auto add = [](W a, W b) { return W(Ring<W>(a) + Ring<W>(b)); };
    auto multiply = [](W a, W b) { return W(Ring<W>(a) * Ring<W>(b)); };
    if (operation == ncclSum) return fold(to, sources, count, same, add, same);
    if (operation == ncclProd) return fold(to, sources, count, same, multiply, same);
    if (operation == ncclMax || operation == ncclMin) {
        auto choose = [=](W a, W b) { return a != a || (operation == ncclMax ? b > a : b < a) ? b : a; };
        return fold(to, sources, count, same, choose, same);
    }
    if (operation == ncclAvg && std::is_integral_v<T>) {
        using Quotient = std::conditional_t<std::is_signed_v<T>, long long, u64>;
        return fold(to, sources, count, same, add, [=](W sum) { return W(Quotient(sum) / Quotient(sources.count)); });
    }
    T given;
    memcpy(&given, &immediate, sizeof given);
    W factor = operation == ncclAvg ? W(1.0 / sources.count) : W(scalar ? *scalar : given);
    fold(to, sources, count, [=](W x) { return multiply(x, factor); }, add, same);
}

#define REDUCE(name, T)                                                                                     \
    extern "C" __global__ void nccl_reduce_##name(T* to, Sources sources, u64 count, ncclRedOp_t operation, \
                                                  const T* scalar, u64 immediate) {                         \
        reduce(to, sources, count, operation, scalar, immediate);                                           \
    }

REDUCE(i8, signed char)
REDUCE(u8, unsigned char)
REDUCE(i32, int)
REDUCE(u32, unsigned)
REDUCE(i64, long long)
REDUCE(u64, u64)
REDUCE(f16, __half)
REDUCE(f32, float)
REDUCE(f64, double)
REDUCE(bf16, __nv_bfloat16)
REDUCE(e4m3, __nv_fp8_e4m3)
REDUCE(e5m2, __nv_fp8_e5m2)
