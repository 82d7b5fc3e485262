// Uniform, normal and log-normal values. Uniform ones exclude 0 and include 1.
//
// Pseudorandom generators make normal values in pairs (Box and Muller, 1958), and keep the second for the next call.
// Quasirandom ones invert the distribution, which keeps their points in order, and so does MTGP32.
#pragma once

namespace __warpline::random {

constexpr double two_to_minus_32 = 1.0 / (1ull << 32), two_to_minus_53 = 1.0 / (1ull << 53);
constexpr double mrg_scale = 2.3283065498378288e-10;

__WARPLINE_RANDOM float to_float(unsigned x) { return fmaf(x, float(two_to_minus_32), float(two_to_minus_32 / 2)); }
__WARPLINE_RANDOM float to_float(unsigned long long x) { return to_float(unsigned(x >> 32)); }
__WARPLINE_RANDOM double to_double(unsigned x) { return (x + 1.0) * two_to_minus_32; }
__WARPLINE_RANDOM double to_double(unsigned long long x) {
    return fma(double(x >> 11), two_to_minus_53, two_to_minus_53 / 2);
}
__WARPLINE_RANDOM double to_double(unsigned x, unsigned y) {
    return to_double((x ^ (unsigned long long)y << 21) << 11);
}

template <class State>
__WARPLINE_RANDOM double fine_uniform(State* state) {
    unsigned x = curand(state);
    return to_double(x, curand(state));
}
__WARPLINE_RANDOM double fine_uniform(curandStateMRG32k3a* state) { return next(state) * mrg_scale; }

__WARPLINE_RANDOM float2 box_muller(float u, float v) {
    float radius = sqrtf(-2 * logf(u)), sine, cosine;
#ifdef __CUDA_ARCH__
    __sincosf(6.2831855f * v, &sine, &cosine);
#else
    sine = sinf(6.2831855f * v), cosine = cosf(6.2831855f * v);
#endif
    return {radius * sine, radius * cosine};
}

__WARPLINE_RANDOM double2 box_muller(double u, double v) {
    double radius = sqrt(-2 * log(u)), sine, cosine;
#ifdef __CUDA_ARCH__
    sincospi(2 * v, &sine, &cosine);
#else
    sine = sin(6.283185307179586 * v), cosine = cos(6.283185307179586 * v);
#endif
    return {radius * sine, radius * cosine};
}

// Gives the kept half of a pair, or else makes a pair and keeps its second half.
template <class Real, class Pair>
__WARPLINE_RANDOM Real one_of(int& is_kept, Real& kept, Pair make) {
    if (!(is_kept = !is_kept)) return kept;
    auto pair = make();
    kept = pair.y;
    return pair.x;
}

// The upper half of the values mirrors the lower, where floats are dense.
template <class Word>
__WARPLINE_RANDOM float invert_normal(Word x) {
    bool is_upper = x >> (8 * sizeof x - 1);
    return (is_upper ? -1 : 1) * normcdfinvf(to_float(is_upper ? ~x : x));
}

template <class Word>
__WARPLINE_RANDOM double invert_normal_double(Word x) {
    bool is_upper = x >> (8 * sizeof x - 1);
    return (is_upper ? -1 : 1) * normcdfinv(to_double(is_upper ? ~x : x) - (sizeof x == 4 ? two_to_minus_32 / 2 : 0));
}

}  // namespace __warpline::random

template <class State>
__WARPLINE_RANDOM auto curand_uniform(State* state) -> decltype(__warpline::random::to_float(curand(state))) {
    return __warpline::random::to_float(curand(state));
}
__WARPLINE_RANDOM float curand_uniform(curandStateMRG32k3a* state) { return __warpline::random::fine_uniform(state); }

template <class State>
__WARPLINE_RANDOM auto curand_uniform_double(State* state) -> decltype(__warpline::random::to_double(curand(state))) {
    return __warpline::random::to_double(curand(state));
}
__WARPLINE_RANDOM double curand_uniform_double(curandStateXORWOW* state) {
    return __warpline::random::fine_uniform(state);
}
__WARPLINE_RANDOM double curand_uniform_double(curandStateMRG32k3a* state) {
    return __warpline::random::fine_uniform(state);
}

template <class State>
__WARPLINE_RANDOM float2 curand_normal2(State* state) {
    float u = curand_uniform(state);
    return __warpline::random::box_muller(u, curand_uniform(state));
}

template <class State>
__WARPLINE_RANDOM double2 curand_normal2_double(State* state) {
    double u = __warpline::random::fine_uniform(state);
    return __warpline::random::box_muller(u, __warpline::random::fine_uniform(state));
}

template <class State>
__WARPLINE_RANDOM auto curand_normal(State* state) -> decltype(state->boxmuller_extra) {
    return __warpline::random::one_of(state->boxmuller_flag, state->boxmuller_extra,
                                      [=] { return curand_normal2(state); });
}

template <class State>
__WARPLINE_RANDOM auto curand_normal_double(State* state) -> decltype(state->boxmuller_extra_double) {
    return __warpline::random::one_of(state->boxmuller_flag_double, state->boxmuller_extra_double,
                                      [=] { return curand_normal2_double(state); });
}

template <class Word>
__WARPLINE_RANDOM float curand_normal(__warpline::random::Sobol<Word>* state) {
    return __warpline::random::invert_normal(curand(state));
}

template <class Word>
__WARPLINE_RANDOM double curand_normal_double(__warpline::random::Sobol<Word>* state) {
    return __warpline::random::invert_normal_double(curand(state));
}

#ifdef __CUDACC__
__WARPLINE_RANDOM float curand_normal(curandStateMtgp32* state) {
    return __warpline::random::invert_normal(curand(state));
}

__WARPLINE_RANDOM double curand_normal_double(curandStateMtgp32* state) {
    return __warpline::random::invert_normal_double(curand(state));
}
#endif

template <class State>
__WARPLINE_RANDOM float curand_log_normal(State* state, float mean, float stddev) {
    return expf(mean + stddev * curand_normal(state));
}

template <class State>
__WARPLINE_RANDOM double curand_log_normal_double(State* state, double mean, double stddev) {
    return exp(mean + stddev * curand_normal_double(state));
}

template <class State>
__WARPLINE_RANDOM float2 curand_log_normal2(State* state, float mean, float stddev) {
    float2 pair = curand_normal2(state);
    return {expf(mean + stddev * pair.x), expf(mean + stddev * pair.y)};
}

template <class State>
__WARPLINE_RANDOM double2 curand_log_normal2_double(State* state, double mean, double stddev) {
    double2 pair = curand_normal2_double(state);
    return {exp(mean + stddev * pair.x), exp(mean + stddev * pair.y)};
}

// Philox makes four words at a time.

__WARPLINE_RANDOM float4 curand_uniform4(curandStatePhilox4_32_10* state) {
    using __warpline::random::to_float;
    uint4 words = curand4(state);
    return {to_float(words.x), to_float(words.y), to_float(words.z), to_float(words.w)};
}

__WARPLINE_RANDOM double2 curand_uniform2_double(curandStatePhilox4_32_10* state) {
    uint4 words = curand4(state);
    return {__warpline::random::to_double(words.x, words.y), __warpline::random::to_double(words.z, words.w)};
}

__WARPLINE_RANDOM float4 curand_normal4(curandStatePhilox4_32_10* state) {
    float4 u = curand_uniform4(state);
    float2 low = __warpline::random::box_muller(u.x, u.y), high = __warpline::random::box_muller(u.z, u.w);
    return {low.x, low.y, high.x, high.y};
}

__WARPLINE_RANDOM float4 curand_log_normal4(curandStatePhilox4_32_10* state, float mean, float stddev) {
    float4 n = curand_normal4(state);
    return {expf(mean + stddev * n.x), expf(mean + stddev * n.y), expf(mean + stddev * n.z), expf(mean + stddev * n.w)};
}

__WARPLINE_RANDOM double4 curand_uniform4_double(curandStatePhilox4_32_10* state) {
    double2 low = curand_uniform2_double(state), high = curand_uniform2_double(state);
    return {low.x, low.y, high.x, high.y};
}

__WARPLINE_RANDOM double4 curand_normal4_double(curandStatePhilox4_32_10* state) {
    double2 low = curand_normal2_double(state), high = curand_normal2_double(state);
    return {low.x, low.y, high.x, high.y};
}

__WARPLINE_RANDOM double4 curand_log_normal4_double(curandStatePhilox4_32_10* state, double mean, double stddev) {
    double2 low = curand_log_normal2_double(state, mean, stddev), high = curand_log_normal2_double(state, mean, stddev);
    return {low.x, low.y, high.x, high.y};
}
