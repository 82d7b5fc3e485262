// Hopper's instructions, as functions. Addresses in shared memory are 32-bit numbers.
#pragma once
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <library_types.h>

namespace hopper {

#define INSTRUCTION __device__ __forceinline__

INSTRUCTION unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The same place in another block of the cluster.
INSTRUCTION unsigned in_block(unsigned address, unsigned rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}

INSTRUCTION void arrive_in_cluster() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
INSTRUCTION void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
// Both, without waiting for this thread's stores to be seen.
INSTRUCTION void meet_cluster() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

// Lets the stream's next kernel start early. Before this one touches memory, it waits until the one before has ended.
INSTRUCTION void admit_next() { asm volatile("griddepcontrol.launch_dependents;"); }
INSTRUCTION void wait_for_previous() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

struct Barrier {
    unsigned address;

    INSTRUCTION Barrier operator[](int index) const { return {address + 8 * index}; }

    INSTRUCTION void start(unsigned count) const {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(count) : "memory");
    }

    INSTRUCTION void arrive_expecting(unsigned bytes) const {
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    }

    INSTRUCTION void arrive() const {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
    }

    INSTRUCTION void arrive_in_block(unsigned rank) const {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank)) : "memory");
    }

    INSTRUCTION void wait(unsigned parity) const {
        asm volatile(
            "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }"
            :
            : "r"(address), "r"(parity)
            : "memory");
    }
};

// A position in a ring of buffers.
struct Turn {
    int stage = 0;
    unsigned parity = 0;

    INSTRUCTION void advance(int stages) {
        if (++stage == stages) stage = 0, parity ^= 1;
    }
};

INSTRUCTION void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Orders a thread's accesses to shared memory before those of the copy engine and the Tensor Cores.
INSTRUCTION void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INSTRUCTION void prefetch(const CUtensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

INSTRUCTION void prefetch_box(const CUtensorMap& map, int3 at) {
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(&map), "r"(at.x), "r"(at.y),
                 "r"(at.z));
}

#define LOAD_TENSOR "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"

// With two sharers, the box arrives in both blocks of the cluster.
INSTRUCTION void load_box(unsigned to, const CUtensorMap& map, int3 at, Barrier barrier, int sharers = 1) {
    if (sharers == 1)
        asm volatile(LOAD_TENSOR " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to), "l"(&map), "r"(at.x), "r"(at.y),
                     "r"(at.z), "r"(barrier.address)
                     : "memory");
    else
        asm volatile(LOAD_TENSOR ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to), "l"(&map),
                     "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier.address), "h"(short(3))
                     : "memory");
}

// One tap of a run of windows. The first has this channel, column, row and image.
INSTRUCTION void load_pixels(unsigned to, const CUtensorMap& map, int4 at, short across, short down, Barrier barrier) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(to),
        "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier.address), "h"(across), "h"(down)
        : "memory");
}

INSTRUCTION void store_box(const CUtensorMap& map, int3 at, unsigned from) {
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
        "cp.async.bulk.commit_group;" ::"l"(&map),
        "r"(at.x), "r"(at.y), "r"(at.z), "r"(from)
        : "memory");
}

// Waits until all but the latest few of this thread's stores have read their boxes.
template <int latest>
INSTRUCTION void wait_for_stores() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(latest) : "memory");
}

INSTRUCTION void store_matrices(unsigned to, const unsigned* pairs) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(pairs[0]),
                 "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
}

INSTRUCTION void load_matrices(unsigned* pairs, unsigned from) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(from)
                 : "memory");
}

template <bool is_bfloat>
INSTRUCTION unsigned packed(float low, float high) {
    if constexpr (is_bfloat) return __builtin_bit_cast(unsigned, __floats2bfloat162_rn(low, high));
    return __builtin_bit_cast(unsigned, __floats2half2_rn(low, high));
}

template <bool is_bfloat, int count>
INSTRUCTION void pack(unsigned (&pairs)[count], const float* values) {
#pragma unroll
    for (int at = 0; at < count; at++) pairs[at] = packed<is_bfloat>(values[2 * at], values[2 * at + 1]);
}

// A factor whose rows of 64 elements are swizzled, in boxes of 64 such rows.
INSTRUCTION unsigned long long descriptor(unsigned address) {
    return 1ull << 62 | (1024ull >> 4) << 32 | (8192u >> 4) << 16 | (address & 0x3ffff) >> 4;
}

INSTRUCTION void start_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INSTRUCTION void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int latest>
INSTRUCTION void wait_for_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(latest) : "memory");
}

// Keeps the compiler from moving uses of sums across the wait for them.
template <int count>
INSTRUCTION void pin(float (&sums)[count]) {
#pragma unroll
    for (int at = 0; at < count; at++) asm volatile("" : "+f"(sums[at])::"memory");
}

// The lists of an instruction's sums: `F` makes an entry, and `S()` goes between two.
#define SUMS_4(F, S, c, i) F(c, i, 0) S() F(c, i, 1) S() F(c, i, 2) S() F(c, i, 3)
#define SUMS_16(F, S, c, i, j, k, l) \
    SUMS_4(F, S, c, i) S() SUMS_4(F, S, c, j) S() SUMS_4(F, S, c, k) S() SUMS_4(F, S, c, l)
#define CHUNK(F, S, c) SUMS_16(F, S, c, 0, 1, 2, 3) S() SUMS_16(F, S, c, 4, 5, 6, 7)
#define COLUMNS_64(F, S) CHUNK(F, S, 0)
#define COLUMNS_96(F, S) COLUMNS_64(F, S) S() SUMS_16(F, S, 1, 0, 1, 2, 3)
#define COLUMNS_128(F, S) COLUMNS_64(F, S) S() CHUNK(F, S, 1)
#define COLUMNS_144(F, S) COLUMNS_128(F, S) S() SUMS_4(F, S, 2, 0) S() SUMS_4(F, S, 2, 1)
#define COLUMNS_192(F, S) COLUMNS_128(F, S) S() CHUNK(F, S, 2)
#define COLUMNS_256(F, S) COLUMNS_192(F, S) S() CHUNK(F, S, 3)
#define SUM_NAME(c, i, j) "%[d" #c #i #j "]"
#define SUM_OPERAND(c, i, j) [d##c##i##j] "+f"(sums[32 * c + 4 * i + j])
#define COMMA_TEXT() ","
#define COMMA() ,
#define WGMMA(n, form, last)                                                                                  \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %[adds], 0; wgmma.mma_async.sync.aligned.m64n" #n form \
                 " {" COLUMNS_##n(SUM_NAME, COMMA_TEXT) "}, %[a], %[b], adds" last "; }"                      \
                 : COLUMNS_##n(SUM_OPERAND, COMMA)                                                            \
                 : [a] "l"(a), [b] "l"(b), [adds] "r"(adds), [across_a] "n"(a_is_across), [across_b] "n"(b_is_across))
#define MULTIPLY(n)                                                                                              \
    template <cudaDataType element, int a_is_across, int b_is_across>                                            \
    INSTRUCTION void multiply(float (&sums)[n / 2], unsigned long long a, unsigned long long b, int adds) {      \
        if constexpr (element == CUDA_R_16BF) WGMMA(n, "k16.f32.bf16.bf16", ", 1, 1, %[across_a], %[across_b]"); \
        if constexpr (element == CUDA_R_16F) WGMMA(n, "k16.f32.f16.f16", ", 1, 1, %[across_a], %[across_b]");    \
        if constexpr (element == CUDA_R_8I) WGMMA(n, "k32.s32.s8.s8", "");                                       \
    }

// A warpgroup starts 32 bytes of terms of a product with 64 rows. A factor lies across if its terms are not contiguous.
// The sums of bytes are integers, in the floats' bits.
MULTIPLY(64)
MULTIPLY(96)
MULTIPLY(128)
MULTIPLY(144)
MULTIPLY(192)
MULTIPLY(256)

}  // namespace hopper
