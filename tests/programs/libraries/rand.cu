// flags: -std=c++17 -lcurand
// cuRAND's sequences. Integers are printed exactly, and real values to three places.
#include <curand_kernel.h>
#include <curand_mtgp32_host.h>

#include "harness.h"

using Wide = unsigned long long;

template <class State>
__global__ void draw(Wide seed, unsigned* words, double* reals) {
    State state;
    int t = threadIdx.x;
    curand_init(seed, t ? ~0ull >> 3 * t >> 13 : 0, t ? ~0ull >> (64 - 4 * t) : 0, &state);
    words[t] = curand(&state);
    skipahead(1000003, &state), skipahead_sequence(5, &state);
    words[t] ^= curand(&state);
    reals += 8 * t;
    *reals++ = curand_uniform(&state), *reals++ = curand_uniform_double(&state);
    *reals++ = curand_normal(&state), *reals++ = curand_normal(&state), *reals++ = curand_normal_double(&state);
    *reals++ = curand_normal2(&state).y, *reals++ = curand_log_normal(&state, 0, 0.5f),
    *reals++ = curand_normal_double(&state);
    if constexpr (std::is_same_v<State, curandStatePhilox4_32_10>) {
        uint4 four = curand4(&state);
        words[t] ^= four.x + 3 * four.y + 5 * four.z + 7 * four.w;
        reals[-1] += curand_normal4(&state).w;
        reals[-1] += curand_uniform2_double(&state).y;
    }
}

template <class State>
void device_api(const char* name) {
    for (Wide seed : {0ull, 0x123456789abcdefull}) {
        Array<unsigned> words(16);
        Array<double> reals(128);
        draw<State><<<1, 16>>>(seed, words, reals);
        printf("%s of %zu bytes:", name, sizeof(State));
        for (Number word : words.download()) printf(" %08x", unsigned(word.real()));
        std::vector<Number> values = reals.download();
        for (int i = 0; i < 16; i++) printf("%s%.3f", i ? " " : "\n", values[i].real());
        printf("\n");
    }
}

// Makes `count` values, and prints a hash of them if they are integers, or else a few.
template <class T, class Generate>
void show(const char* name, bool on_host, size_t count, Generate generate) {
    T *values, *device = nullptr;
    std::vector<T> host(count);
    if (!on_host) cudaMalloc(&device, count * sizeof(T));
    values = on_host ? host.data() : device;
    printf("  %s: status %d,", name, int(generate(values, count)));
    if (!on_host) cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost), cudaFree(device);
    if constexpr (std::is_integral_v<T>) {
        Wide hash = 0;
        for (T value : host) hash = hash * 1000003 + value;
        printf(" hash %016llx\n", hash);
    } else {
        printf(" %.3f %.3f %.3f %.3f\n", host[0], host[1], host[count / 2], host[count - 1]);
    }
}

void host_api(curandRngType_t type, bool on_host, Wide offset) {
    printf("generator %d on the %s, from %llu\n", type, on_host ? "host" : "device", offset);
    curandGenerator_t g;
    auto start = [&] {
        (on_host ? curandCreateGeneratorHost : curandCreateGenerator)(&g, type);
        type < CURAND_RNG_QUASI_DEFAULT ? curandSetPseudoRandomGeneratorSeed(g, 42)
                                        : curandSetQuasiRandomGeneratorDimensions(g, 3);
        curandSetGeneratorOffset(g, offset);
    };
    // Each kind of value gets two calls, the second of which goes on from the first.
    auto twice = [&](const char* name, auto zero, auto generate) {
        start();
        for (size_t count : {6, 300000}) show<decltype(zero)>(name, on_host, count, generate);
        curandDestroyGenerator(g);
    };
    if (type == CURAND_RNG_QUASI_SOBOL64)
        twice("bits", 0ull, [&](Wide* to, size_t n) { return curandGenerateLongLong(g, to, n); });
    else
        twice("bits", 0u, [&](unsigned* to, size_t n) { return curandGenerate(g, to, n); });
    twice("uniform", 0.f, [&](float* to, size_t n) { return curandGenerateUniform(g, to, n); });
    twice("uniform double", 0., [&](double* to, size_t n) { return curandGenerateUniformDouble(g, to, n); });
    twice("normal", 0.f, [&](float* to, size_t n) { return curandGenerateNormal(g, to, n, 1, 2); });
    twice("log-normal double", 0.,
          [&](double* to, size_t n) { return curandGenerateLogNormalDouble(g, to, n, 0, 0.5); });
}

__global__ void draw_together(curandStateMtgp32* states, unsigned* words, double* reals) {
    curandStateMtgp32* state = states + blockIdx.x;
    unsigned hash = 0;
    for (int i = 0; i < 20; i++) hash = 3 * hash + curand(state);
    // NVIDIA's threads race in the last of these, so only its range is compared.
    double values[] = {curand_uniform(state), curand_normal(state), curand_normal_double(state),
                       floorf(curand_mtgp32_single(state))};
    if (threadIdx.x == 77) words[blockIdx.x] = hash;
    if (threadIdx.x < 4) reals[4 * blockIdx.x + threadIdx.x] = values[threadIdx.x];
}

void twisters() {
    Array<char> states(200 * sizeof(curandStateMtgp32)), parameters(sizeof(mtgp32_kernel_params));
    Array<unsigned> words(200);
    Array<double> reals(800);
    auto* state = (curandStateMtgp32*)states.device;
    auto* all = (mtgp32_kernel_params*)parameters.device;
    TRY(curandMakeMTGP32Constants(mtgp32dc_params_fast_11213, all));
    TRY(curandMakeMTGP32KernelState(state, mtgp32dc_params_fast_11213, all, 200, 0x700000009));
    draw_together<<<200, 96>>>(state, words, reals);
    unsigned hash = 0;
    for (Number word : words.download()) hash = hash * 1000003 + unsigned(word.real());
    printf("MTGP32 of %zu bytes: %08x", sizeof *state, hash);
    for (int i = 792; i < 800; i++) printf(" %.3f", reals.download()[i].real());
    printf("\n");
}

// Our scrambling is not NVIDIA's, so this prints what any must satisfy: that the points have moved, that 1024 of them
// fall in as many equal cells, and that the published constants make the same ones.
template <class Word, class Vectors>
void scrambled(curandRngType_t type, curandStatus_t (*generate)(curandGenerator_t, Word*, size_t),
               curandStatus_t (*get_vectors)(Vectors**, curandDirectionVectorSet_t),
               curandStatus_t (*get_constants)(Word**)) {
    constexpr int bits = 8 * sizeof(Word), n = 1024;
    curandGenerator_t g;
    std::vector<Word> x(3 * n);
    Vectors *vectors, *plain;
    Word* constants;
    int status = curandCreateGeneratorHost(&g, type), set = bits == 32 ? 101 : 103, differ = 0;
    status |= curandSetQuasiRandomGeneratorDimensions(g, 3);
    status |= generate(g, x.data(), 3 * n) | get_constants(&constants);
    status |= get_vectors(&plain, curandDirectionVectorSet_t(set)) |
              get_vectors(&vectors, curandDirectionVectorSet_t(set + 1));
    std::map<Word, int> squares, strips;
    for (int i = 0; i < n; i++) {
        squares[x[i] >> (bits - 5) << 5 | x[n + i] >> (bits - 5)]++, strips[x[2 * n + i] >> (bits - 10)]++;
        Word point = constants[2];
        for (int bit = 0; bit < 10; bit++) point ^= (i ^ i >> 1) >> bit & 1 ? vectors[2][bit] : 0;
        differ += point != x[2 * n + i];
    }
    printf("generator %d: status %d, moved %d, %zu squares, %zu strips, %d differ\n", type,
           status | curandDestroyGenerator(g), x[0] && vectors[2][0] != plain[2][0], squares.size(), strips.size(),
           differ);
}

int main() {
    device_api<curandState>("XORWOW"), device_api<curandStatePhilox4_32_10>("Philox"),
        device_api<curandStateMRG32k3a>("MRG32k3a");
    for (auto type : {CURAND_RNG_PSEUDO_XORWOW, CURAND_RNG_PSEUDO_PHILOX4_32_10, CURAND_RNG_QUASI_SOBOL32,
                      CURAND_RNG_QUASI_SOBOL64})
        host_api(type, false, 0), host_api(type, false, 1000002);
    host_api(CURAND_RNG_PSEUDO_XORWOW, true, 0), host_api(CURAND_RNG_PSEUDO_MRG32K3A, false, 0);

    curandGenerator_t g;
    Array<unsigned> counts(100000);
    Array<float> reals(4);
    curandCreateGenerator(&g, CURAND_RNG_PSEUDO_DEFAULT);
    for (double mean : {0.5, 30.0, 5000.0}) {
        int status = curandGeneratePoisson(g, counts, 100000, mean);
        double sum = 0, squares = 0;
        for (Number count : counts.download()) sum += count.real() / 1e5, squares += pow(count.real() - mean, 2) / 1e5;
        tally.add("Poisson", status, std::max(fabs(sum - mean) / sqrt(mean), fabs(squares / mean - 1)), 0.03);
    }
    tally.print();
    TRY(curandGenerateNormal(g, reals, 3, 0, 1));
    TRY(curandGenerateLongLong(g, (Wide*)counts.device, 2));
    TRY(curandGeneratePoisson(g, counts, 2, -1));
    TRY(curandSetQuasiRandomGeneratorDimensions(g, 2));
    TRY(curandSetGeneratorOrdering(g, CURAND_ORDERING_QUASI_DEFAULT));
    TRY(curandDestroyGenerator(g));
    TRY(curandGenerate(nullptr, counts, 2));
    TRY(curandCreateGenerator(&g, curandRngType_t(7)));
    printf("output changed by %g\n", reals.error());

    twisters(), host_api(CURAND_RNG_PSEUDO_MTGP32, false, 0);
    curandCreateGenerator(&g, CURAND_RNG_PSEUDO_MTGP32);
    TRY(curandSetGeneratorOffset(g, 5));
    TRY(curandSetGeneratorOrdering(g, CURAND_ORDERING_PSEUDO_LEGACY));
    for (size_t count : {1001, 70000, 3})
        show<unsigned>("legacy", false, count, [&](unsigned* to, size_t n) { return curandGenerate(g, to, n); });
    scrambled(CURAND_RNG_QUASI_SCRAMBLED_SOBOL32, curandGenerate, curandGetDirectionVectors32,
              curandGetScrambleConstants32);
    scrambled(CURAND_RNG_QUASI_SCRAMBLED_SOBOL64, curandGenerateLongLong, curandGetDirectionVectors64,
              curandGetScrambleConstants64);
}
