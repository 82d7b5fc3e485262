// Attention in halves or bfloat16, on Tensor Cores, by the method of FlashAttention-2 (Dao, 2023).
//
// A block has 64 queries of one head, 16 for each warp. Keys and values pass through shared memory 64 at a time, and
// the scores never leave registers.
#pragma once
#include <cfloat>

#include "../../products/kernels/epilogue.cuh"
#include "../../support/kernels/hopper.cuh"
#include "inference_kernels.h"

using namespace hopper;

#define MMA(type)                                                              \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// Adds 16 terms to 16 x 16 sums. A thread has two columns in each half, of rows eight apart.
template <bool is_bfloat>
INSTRUCTION void multiply_square(float* sums, const unsigned* a, const unsigned* b) {
#pragma unroll
    for (int half = 0; half < 2; half++, sums += 4, b += 2) {
        if constexpr (is_bfloat)
            MMA("bf16");
        else
            MMA("f16");
    }
}

// Heads that are narrower than `width` have zeros after them.
template <int width, bool is_bfloat>
INSTRUCTION void attend(const Attention& job) {
    constexpr int pitch = 2 * width + 16, tile_bytes = 64 * pitch, parts = width / 16, keys_at_once = 64 / parts;
    constexpr float to_binary = 1.4426950408889634;
    extern __shared__ __align__(16) char memory[];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, blocks = (job.query_count + 63) / 64;
    int pair = blockIdx.x / blocks, top = blockIdx.x % blocks * 64 + 16 * warp, item = pair / job.heads,
        head = pair % job.heads;
    auto start = [&](const Heads& of, int number) {
        return item * of.strides[0] + head * of.strides[1] + number * of.strides[2];
    };
    auto line = [&](const Heads& of, int number) { return (short*)of.address + start(of, number); };
    auto query = [&](int half) { return min(top + lane / 4 + 8 * half, job.query_count - 1); };
    // The keys and then the values of each of two stages.
    auto tile = [&](int first, int which) {
        return shared_address(memory) + (first / 64 % 2 * 2 + which) * tile_bytes;
    };

    // Keys past the end repeat the last.
    int own_key = threadIdx.x / (width / 8), own_term = threadIdx.x % (width / 8) * 8;
    const short* sources[] = {line(job.keys, 0) + own_term, line(job.values, 0) + own_term};
    auto fetch = [&](int first) {
#pragma unroll
        for (int at = 0; at < 2 * parts && own_term < job.width; at++) {
            int key = own_key + at / 2 * keys_at_once, stride = (at % 2 ? job.values : job.keys).strides[2];
            asm volatile(
                "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(tile(first, at % 2) + key * pitch + 2 * own_term),
                "l"(sources[at % 2] + min(first + key, job.key_count - 1) * stride));
        }
        asm volatile("cp.async.commit_group;");
    };
    for (int key = own_key; own_term >= job.width && key < 4 * 64; key += keys_at_once)
        *reinterpret_cast<uint4*>(memory + key * pitch + 2 * own_term) = {};

    admit_next(), wait_for_previous();
    fetch(0);
    unsigned asked[4 * parts];
#pragma unroll
    for (int at = 0; at < 4 * parts; at++) {
        int term = at / 2 * 8 + lane % 4 * 2;
        asked[at] = term < job.width ? *(const unsigned*)(line(job.queries, query(at % 2)) + term) : 0;
    }
    auto bias_line = [&](int half) { return (const float*)job.bias.address + start(job.bias, query(half)); };
    const float* biases[] = {bias_line(0), bias_line(1)};
    float sums[8 * parts] = {}, greatest[] = {-FLT_MAX, -FLT_MAX}, totals[2] = {};

    // Takes so many squares of 16 keys.
    auto advance = [&]<int squares>(int first) __attribute__((always_inline)) {
        auto key = [&](int at) { return first + lane % 4 * 2 + (at / 4 * 8 + at % 2); };
        bool is_whole = squares == 4 && first + 64 <= job.key_count,
             has_bias = job.bias.address && top < job.query_count;
        float scores[8 * squares] = {}, bias[8 * squares] = {};
        if (has_bias && is_whole && job.bias.strides[3] == 1)
            update(bias, [&](float, int at) { return (biases[at / 2 % 2] + key(0))[at / 4 * 8 + at % 2]; });
        else if (has_bias)
            update(bias, [&](float, int at) {
                return biases[at / 2 % 2][min(key(at), job.key_count - 1) * job.bias.strides[3]];
            });
        // Once every warp has this stage, none still reads the other.
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        if (squares == 4 && first + 64 < job.key_count) fetch(first + 64);
        if (top >= job.query_count) return;

        unsigned b[4], keys = tile(first, 0) + (lane / 16 * 8 + lane % 8) * pitch + lane / 8 % 2 * 16;
#pragma unroll
        for (int at = 0; at < squares * parts; at++) {
            load_matrices(b, keys + at % squares * 16 * pitch + at / squares * 32);
            multiply_square<is_bfloat>(scores + at % squares * 8, asked + at / squares * 4, b);
        }
        update(scores, [&](float score, int at) { return score * job.scale + bias[at]; });
        if (!is_whole) update(scores, [&](float score, int at) { return key(at) < job.key_count ? score : -INFINITY; });
        float kept[] = {greatest[0], greatest[1]};
#pragma unroll
        for (int at = 0; at < 8 * squares; at++) greatest[at / 2 % 2] = fmaxf(greatest[at / 2 % 2], scores[at]);
        for (int by : {1, 2}) update(greatest, [&](float x, int) { return fmaxf(x, __shfl_xor_sync(~0u, x, by)); });
        update(kept, [&](float before, int half) { return power_of_two((before - greatest[half]) * to_binary); });
        update(totals, [&](float total, int half) { return total * kept[half]; });
        update(sums, [&](float sum, int at) { return sum * kept[at / 2 % 2]; });
        update(scores, [&](float score, int at) {
            float weight = power_of_two((score - greatest[at / 2 % 2]) * to_binary);
            return totals[at / 2 % 2] += weight, weight;
        });
        unsigned weights[4 * squares], values = tile(first, 1) + lane % 16 * pitch + lane / 16 * 16;
        pack<is_bfloat>(weights, scores);
#pragma unroll
        for (int at = 0; at < squares * parts; at++) {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                         : "r"(values + at / parts * 16 * pitch + at % parts * 32)
                         : "memory");
            multiply_square<is_bfloat>(sums + at % parts * 8, weights + at / parts * 4, b);
        }
    };
    int first = 0;
#pragma unroll 1
    for (; first + 16 < job.key_count; first += 64) advance.template operator()<4>(first);
    if (first < job.key_count) advance.template operator()<1>(first);

    for (int by : {1, 2}) update(totals, [&](float total, int) { return total + __shfl_xor_sync(~0u, total, by); });
    update(totals, [&](float total, int) { return 1 / (total < job.least_sum ? job.least_sum : total); });
#pragma unroll
    for (int at = 0; at < 4 * parts; at++) {
        int row = top + lane / 4 + at % 2 * 8, term = at / 2 * 8 + lane % 4 * 2;
        unsigned both = packed<is_bfloat>(sums[2 * at] * totals[at % 2], sums[2 * at + 1] * totals[at % 2]);
        if (row < job.query_count && term < job.width) *(unsigned*)(line(job.output, row) + term) = both;
    }
}

// A file has one width, since a GPU's driver compiles all of a file when it is first used.
#define ATTENTION_KERNELS(width, resident)                       \
    extern "C" __global__ void __launch_bounds__(128, resident)  \
        attend_float16(const __grid_constant__ Attention job) {  \
        attend<width, false>(job);                               \
    }                                                            \
    extern "C" __global__ void __launch_bounds__(128, resident)  \
        attend_bfloat16(const __grid_constant__ Attention job) { \
        attend<width, true>(job);                                \
    }
