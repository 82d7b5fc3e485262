// The kernels of cuRAND's host API.
#include <curand_kernel.h>

#include <type_traits>

#include "rand_kernels.h"

using Philox = curandStatePhilox4_32_10;
using Count = unsigned long long;

template <class Real>
__device__ Real shaped(Real normal, const Request& request) {
    Real value = fma(normal, Real(request.deviation), Real(request.mean));
    return request.exponential ? exp(value) : value;
}

// Thread `t` has subsequence `t`, and they take turns to make `run` values. `offset` counts runs of `step` values.
template <int run, int step, class Value, class State, class Make>
__device__ void take_turns(State* states, const Request& request, Make make) {
    Count threads = gridDim.x * blockDim.x, t = blockIdx.x * blockDim.x + threadIdx.x;
    Count start = request.offset % (threads * run / step) * step, end = start + request.count;
    Count first = (t + (t < start / run ? threads : 0)) * run;
    if (first >= end) return;
    State state = states[t];
    for (; first < end; first += threads * run) {
        Value values[run], *output = reinterpret_cast<Value*>(request.output) + (first - start);
        if (first >= start && first + run <= end) {
            make(&state, values);
            for (int i = 0; i < run; i++) output[i] = values[i];
            continue;
        }
        // A run that is left unfinished is made again by the next call.
        State copy = state;
        make(&copy, values);
        for (int i = 0; i < run; i++)
            if (first + i >= start && first + i < end) output[i] = values[i];
        if (first + run <= end) state = copy;
    }
    states[t] = state;
}

template <Distribution distribution, class State>
__device__ void generate(State* states, const Request& request) {
    auto put = [](auto pair, auto* values) { values[0] = pair.x, values[1] = pair.y; };
    auto put4 = [](auto four, auto* values) {
        values[0] = four.x, values[1] = four.y, values[2] = four.z, values[3] = four.w;
    };
    constexpr bool fours = std::is_same_v<State, Philox>;
    constexpr bool pairs = distribution == NORMAL || distribution == NORMAL_DOUBLE;
    constexpr int run = fours ? 4 : pairs ? 2 : 1;
    using Value =
        std::conditional_t<distribution == BITS || distribution == POISSON, unsigned,
                           std::conditional_t<distribution == UNIFORM || distribution == NORMAL, float, double>>;
    take_turns<run, fours ? 1 : run, Value>(states, request, [&](State* state, Value* values) {
        if constexpr (fours) {
            if constexpr (distribution == BITS) put4(curand4(state), values);
            if constexpr (distribution == UNIFORM) put4(curand_uniform4(state), values);
            if constexpr (distribution == UNIFORM_DOUBLE) put4(curand_uniform4_double(state), values);
            if constexpr (distribution == NORMAL) put4(curand_normal4(state), values);
            if constexpr (distribution == NORMAL_DOUBLE) put4(curand_normal4_double(state), values);
            if constexpr (distribution == POISSON) put4(curand_poisson4(state, request.mean), values);
        } else {
            if constexpr (distribution == BITS) *values = curand(state);
            if constexpr (distribution == UNIFORM) *values = curand_uniform(state);
            if constexpr (distribution == UNIFORM_DOUBLE) *values = curand_uniform_double(state);
            if constexpr (distribution == NORMAL) put(curand_normal2(state), values);
            if constexpr (distribution == NORMAL_DOUBLE) put(curand_normal2_double(state), values);
            if constexpr (distribution == POISSON) *values = curand_poisson(state, request.mean);
        }
        if constexpr (pairs)
            for (int i = 0; i < run; i++) values[i] = shaped(values[i], request);
    });
}

template <class State>
__device__ void seed(State* states, Count seed, Count offset) {
    Count threads = gridDim.x * blockDim.x, t = blockIdx.x * blockDim.x + threadIdx.x;
    Count run = std::is_same_v<State, Philox> ? 4 : 1, runs = offset / run;
    State state;
    curand_init(seed, t, (runs / threads + (t < runs % threads)) * run, &state);
    states[t] = state;
}

#define KERNEL(name, State, distribution)                                              \
    extern "C" __global__ void name##_##distribution(State* states, Request request) { \
        generate<distribution>(states, request);                                       \
    }

#define GENERATOR(name, State)                                                                                        \
    static_assert(sizeof(State) <= 64);                                                                               \
    extern "C" __global__ void name##_seed(State* states, Count value, Count offset) { seed(states, value, offset); } \
    KERNEL(name, State, BITS);                                                                                        \
    KERNEL(name, State, UNIFORM);                                                                                     \
    KERNEL(name, State, UNIFORM_DOUBLE);                                                                              \
    KERNEL(name, State, NORMAL);                                                                                      \
    KERNEL(name, State, NORMAL_DOUBLE);                                                                               \
    KERNEL(name, State, POISSON)

GENERATOR(xorwow, curandStateXORWOW);
GENERATOR(philox, Philox);
GENERATOR(mrg, curandStateMRG32k3a);

// Stores the value that one word makes.
template <class Word>
__device__ void put_value(const Request& request, Count at, Word x) {
    namespace random = __warpline::random;
    auto put = [&]<class Value>(Value value) { reinterpret_cast<Value*>(request.output)[at] = value; };
    switch (request.distribution) {
        case UNIFORM:
            return put(random::to_float(x));
        case UNIFORM_DOUBLE:
            return put(random::to_double(x));
        case NORMAL:
            return put(shaped(random::invert_normal(x), request));
        case NORMAL_DOUBLE:
            return put(shaped(random::invert_normal_double(x), request));
        case POISSON:
            return put(random::invert_poisson(random::to_double(x), request.mean));
        default:
            return put(x);
    }
}

// `request.count` points in each dimension, which has its vectors and then its first point. A thread makes each of its
// points from the index alone.
template <class Word>
__device__ void sobol(const Word* vectors, const Request& request) {
    constexpr int bits = 8 * sizeof(Word);
    Count point = Count(blockIdx.x) * blockDim.x + threadIdx.x;
    if (point >= request.count) return;
    vectors += blockIdx.y * (bits + 1);
    Word x = vectors[bits] ^ __warpline::random::sobol_point(vectors, Word(request.offset + point));
    put_value(request, blockIdx.y * request.count + point, x);
}

extern "C" __global__ void sobol32(const unsigned* vectors, Request request) { sobol(vectors, request); }
extern "C" __global__ void sobol64(const Count* vectors, Request request) { sobol(vectors, request); }

struct Twisters {
    mtgp32_kernel_params parameters;
    curandStateMtgp32 states[CURAND_NUM_MTGP32_PARAMS];
};
static_assert(sizeof(Twisters) <= TWISTERS_BYTES);

__device__ const mtgp32_params_fast twister_sets[] = {
#include <warpline/random/mtgp32_sets.inc>
};

extern "C" __global__ void mtgp32_seed(Twisters* all, Count seed, Count) {
    int set = blockIdx.x;
    if (threadIdx.x) return;
    __warpline::random::install(twister_sets[set], set, &all->parameters);
    __warpline::random::start(twister_sets[set], set, &all->parameters, seed, all->states + set);
}

// A block has a sequence, and they take turns to make a run of values. One that is left unfinished is made again by the
// next call, from words that the ring still has.
extern "C" __global__ void mtgp32(Twisters* all, Request request) {
    Count run = request.offset / blockDim.x, end = request.offset + request.count;
    for (run += (blockIdx.x + gridDim.x - run % gridDim.x) % gridDim.x; run * blockDim.x < end; run += gridDim.x) {
        unsigned word =
            __warpline::random::extend(all->states + blockIdx.x, run / gridDim.x * blockDim.x + threadIdx.x);
        Count at = run * blockDim.x + threadIdx.x - request.offset;
        if (at < request.count) put_value(request, at, word);
        __syncthreads();
    }
}
