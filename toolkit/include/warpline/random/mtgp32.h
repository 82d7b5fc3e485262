// MTGP32. The threads of a block draw from one state together, so all of them must make each call.
#pragma once
#include "../../curand_mtgp32.h"

// A set of parameters, from a line of mtgp32_sets.inc. A table holds every sum of a matrix's rows.
#define __WARPLINE_SUMS(F, a, b, c, d)                                                           \
    {F(0), F(a),     F(b),     F(a ^ b),     F(c),     F(a ^ c),     F(b ^ c),     F(a ^ b ^ c), \
     F(d), F(a ^ d), F(b ^ d), F(a ^ b ^ d), F(c ^ d), F(a ^ c ^ d), F(b ^ c ^ d), F(a ^ b ^ c ^ d)}
#define __WARPLINE_FRACTION(word) (unsigned(word) >> 9 | 0x3f800000)
#define __WARPLINE_MTGP32(position, left, right, a, b, c, d, e, f, g, h)                                            \
    {                                                                                                               \
        MTGPDC_MEXP, position, left, right, __WARPLINE_SUMS(unsigned, a, b, c, d),                                  \
            __WARPLINE_SUMS(unsigned, e, f, g, h), __WARPLINE_SUMS(__WARPLINE_FRACTION, e, f, g, h), 0xfff80000, {} \
    }

namespace __warpline::random {

__WARPLINE_RANDOM void install(const mtgp32_params_fast& one, int set, mtgp32_kernel_params* all) {
    all->pos_tbl[set] = one.pos, all->sh1_tbl[set] = one.sh1, all->sh2_tbl[set] = one.sh2;
    if (set == 0) all->mask[0] = one.mask;
    for (int i = 0; i < 16; i++) {
        all->param_tbl[set][i] = one.tbl[i], all->temper_tbl[set][i] = one.tmp_tbl[i];
        all->single_temper_tbl[set][i] = one.flt_tmp_tbl[i];
    }
}

__WARPLINE_RANDOM void start(const mtgp32_params_fast& one, int set, mtgp32_kernel_params* all, unsigned long long seed,
                             curandStateMtgp32* state) {
    unsigned hidden = one.tbl[4] ^ one.tbl[8] << 16, folded = hidden + (hidden >> 16);
    unsigned filler = ((folded + (folded >> 8)) & 255) * 0x01010101, word = unsigned(seed ^ seed >> 32) + set + 1;
    for (unsigned i = 1; i <= MTGPDC_N; i++) {
        state->s[i - 1] = word;
        word = (i == 1 ? hidden : filler) ^ (1812433253 * (word ^ word >> 30) + i);
    }
    state->offset = 0, state->pIdx = set, state->k = all;
}

// Extends the ring by the word that follows the 351 from `first`, and returns it tempered.
__WARPLINE_RANDOM unsigned extend(curandStateMtgp32* state, unsigned first) {
    const mtgp32_kernel_params& all = *state->k;
    unsigned set = state->pIdx, middle = first + all.pos_tbl[set];
    auto at = [&](unsigned index) -> unsigned& { return state->s[index & MTGP32_STATE_MASK]; };
    unsigned x = (at(first) & all.mask[0]) ^ at(first + 1), helper = at(middle - 1);
    x ^= x << all.sh1_tbl[set] ^ at(middle) >> all.sh2_tbl[set];
    at(first + MTGPDC_N) = x ^= all.param_tbl[set][x & 15];
    helper ^= helper >> 16;
    return x ^ all.temper_tbl[set][(helper ^ helper >> 8) & 15];
}

// Value number `index` of the `count` that the block draws.
__WARPLINE_RANDOM unsigned draw(curandStateMtgp32* state, unsigned index, unsigned count) {
    unsigned offset = state->offset, word = extend(state, offset + index);
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
    if (index == 0) state->offset = (offset + count) & MTGP32_STATE_MASK;
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
    return word;
}

__WARPLINE_RANDOM float from_one_to_two(unsigned word) { return 1 + float(word >> 9) / (1 << 23); }

}  // namespace __warpline::random

__WARPLINE_RANDOM unsigned curand(curandStateMtgp32* state) {
#ifdef __CUDA_ARCH__
    unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    return __warpline::random::draw(state, rank, blockDim.x * blockDim.y * blockDim.z);
#else
    return __warpline::random::draw(state, 0, 1);
#endif
}

__WARPLINE_RANDOM unsigned curand_mtgp32_specific(curandStateMtgp32* state, unsigned char index, unsigned char n) {
    return __warpline::random::draw(state, index, n);
}

__WARPLINE_RANDOM float curand_mtgp32_single(curandStateMtgp32* state) {
    return __warpline::random::from_one_to_two(curand(state));
}

__WARPLINE_RANDOM float curand_mtgp32_single_specific(curandStateMtgp32* state, unsigned char index, unsigned char n) {
    return __warpline::random::from_one_to_two(curand_mtgp32_specific(state, index, n));
}
