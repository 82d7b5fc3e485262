// Attention in halves or bfloat16, on Tensor Cores, by the method of FlashAttention-2 (Dao, 2023).
//
// A block has 64 queries of one head, 16 for each warp. Keys and values pass through shared memory 64 at a time, and the
// scores never leave registers.
#pragma once
#include <cfloat>

#include "../../products/kernels/epilogue.cuh"
#include "../../support/kernels/hopper.cuh"
#include "inference_kernels.h"

using namespace hopper;

#define MMA(type) \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type \
        ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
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
    constexpr int pitch = 2 * width + 16, tile_bytes = 64 * pitch, parts = width / 16;
    constexpr float to_binary = 1.4426950408889634;
    extern __shared__ __align__(16) char memory[];
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32, blocks = (job.query_count + 63) / 64;
    int pair = blockIdx.x / blocks, top = blockIdx.x % blocks * 64 + 16 * warp;
    auto start = [&](const Heads& of) { return pair / job.heads * of.strides[0] + pair % job.heads * of.strides[1]; };
    auto line = [&](const Heads& of, int number) { return (short*)of.address + start(of) + number * of.strides[2]; };
    auto query = [&](int half) { return min(top + lane / 4 + 8 * half, job.query_count - 1); };
    // The keys and then the values of each of two stages. Those past the end are zeros.
    auto tile = [&](int first, int which) { return shared_address(memory) + (first / 64 % 2 * 2 + which) * tile_bytes; };
    auto fetch = [&](int first) {
#pragma unroll
        for (int at = 0; at < 2 * parts; at++) {
            int piece = at / 2 * 128 + threadIdx.x, key = piece / (width / 8), term = piece % (width / 8) * 8;
            bool exists = first + key < job.key_count && term < job.width;
            const short* from = line(at % 2 ? job.values : job.keys, exists ? first + key : 0) + (exists ? term : 0);
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(tile(first, at % 2) + key * pitch + 2 * term),
                         "l"(from), "r"(exists ? 16 : 0));
        }
        asm volatile("cp.async.commit_group;");
    };

    admit_next(), wait_for_previous();
    fetch(0);
    unsigned asked[4 * parts];
#pragma unroll
    for (int at = 0; at < 4 * parts; at++) {
        int term = at / 2 * 8 + lane % 4 * 2;
        asked[at] = term < job.width ? *(const unsigned*)(line(job.queries, query(at % 2)) + term) : 0;
    }
    float sums[8 * parts] = {}, greatest[] = {-FLT_MAX, -FLT_MAX}, totals[2] = {};
#pragma unroll 1
    for (int first = 0; first < job.key_count; first += 64) {
        auto key = [&](int at) { return first + at / 4 * 8 + lane % 4 * 2 + at % 2; };
        float scores[32] = {}, bias[32] = {};
        // The other stage is free once every warp has come this far.
        if (first) __syncthreads();
        if (first + 64 < job.key_count) fetch(first + 64);
        if (job.bias.address && top < job.query_count)
            update(bias, [&](float, int at) {
                auto row = (const float*)job.bias.address + start(job.bias) + query(at / 2 % 2) * job.bias.strides[2];
                return row[min(key(at), job.key_count - 1) * job.bias.strides[3]];
            });
        if (first + 64 < job.key_count)
            asm volatile("cp.async.wait_group 1;" ::: "memory");
        else
            asm volatile("cp.async.wait_group 0;" ::: "memory");
        __syncthreads();
        if (top >= job.query_count) continue;

        unsigned b[4];
#pragma unroll
        for (int at = 0; at < 4 * parts; at++) {
            int keys = at % 4, part = at / 4;
            load_matrices(b, tile(first, 0) + (16 * keys + lane / 16 * 8 + lane % 8) * pitch + 32 * part + lane / 8 % 2 * 16);
            multiply_square<is_bfloat>(scores + 8 * keys, asked + 4 * part, b);
        }
        update(scores, [&](float score, int at) { return score * job.scale + bias[at]; });
        if (first + 64 > job.key_count) update(scores, [&](float score, int at) { return key(at) < job.key_count ? score : -INFINITY; });
        float kept[] = {greatest[0], greatest[1]};
#pragma unroll
        for (int at = 0; at < 32; at++) greatest[at / 2 % 2] = fmaxf(greatest[at / 2 % 2], scores[at]);
        for (int by : {1, 2}) update(greatest, [&](float x, int) { return fmaxf(x, __shfl_xor_sync(~0u, x, by)); });
        update(kept, [&](float before, int half) { return power_of_two((before - greatest[half]) * to_binary); });
        update(totals, [&](float total, int half) { return total * kept[half]; });
        update(sums, [&](float sum, int at) { return sum * kept[at / 2 % 2]; });
        update(scores, [&](float score, int at) {
            float weight = power_of_two((score - greatest[at / 2 % 2]) * to_binary);
            return totals[at / 2 % 2] += weight, weight;
        });
        unsigned weights[16];
        pack<is_bfloat>(weights, scores);
#pragma unroll
        for (int at = 0; at < 4 * parts; at++) {
            int keys = at / parts, part = at % parts;
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                         : "r"(tile(first, 1) + (16 * keys + lane % 16) * pitch + 32 * part + lane / 16 * 16)
                         : "memory");
            multiply_square<is_bfloat>(sums + 8 * part, weights + 4 * keys, b);
        }
    }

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
#define ATTENTION_KERNELS(width, resident) \
    extern "C" __global__ void __launch_bounds__(128, resident) attend_float16(const __grid_constant__ Attention job) { \
        attend<width, false>(job); \
    } \
    extern "C" __global__ void __launch_bounds__(128, resident) attend_bfloat16(const __grid_constant__ Attention job) { \
        attend<width, true>(job); \
    }
