// What the benchmarks share that run our library and NVIDIA's side by side on a GPU. Side 0 is ours.
#pragma once
#include <dlfcn.h>

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "../programs/measure.h"

struct Library {
    void* handle;
    explicit Library(const char* path) : handle(dlopen(path, RTLD_NOW | RTLD_DEEPBIND)) {
        if (!handle) fprintf(stderr, "%s\n", dlerror()), exit(1);
    }
};

// Every library's status for success is 0.
#define CALL_AS(library, Type, name, ...) REQUIRE(((Type)dlsym(library.handle, #name))(__VA_ARGS__) == 0)
#define CALL(library, name, ...) CALL_AS(library, decltype(&name), name, __VA_ARGS__)

// Random numbers from -1 to 1.
template <class T>
__global__ void fill(T* x, size_t count, unsigned seed = 0) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        unsigned long long hash = (i + 1 + (size_t(seed) << 40)) * 0x9e3779b97f4a7c15;
        x[i] = T(int((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32) * 0x1p-31);
    }
}

template <class T>
__global__ void add_squares(const T* x, const T* y, size_t count, double* sums) {
    double differences = 0, squares = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        using Wide = std::conditional_t<sizeof(T) == 8, double, float>;
        double ours = Wide(x[i]), theirs = Wide(y[i]);
        differences += (ours - theirs) * (ours - theirs), squares += theirs * theirs;
    }
    atomicAdd(sums, differences), atomicAdd(sums + 1, squares);
}

// The norm of two results' difference, as a part of the second's.
template <class T>
double difference(const void* x, const void* y, size_t count) {
    static double* sums;
    double found[2];
    if (!sums) cudaMalloc(&sums, sizeof found);
    cudaDeviceSynchronize(), cudaMemset(sums, 0, sizeof found);
    add_squares<<<256, 128>>>((const T*)x, (const T*)y, count, sums);
    REQUIRE(cudaMemcpy(found, sums, sizeof found, cudaMemcpyDeviceToHost) == cudaSuccess);
    return sqrt(found[0] / found[1]);
}

// Ten calls in a graph, so that the host's speed does not count.
struct Replay {
    static constexpr int calls = 10;
    cudaGraphExec_t graph;
    cudaStream_t stream;

    template <class Call>
    Replay(cudaStream_t stream, Call call) : stream(stream) {
        cudaGraph_t captured;
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
        for (int i = 0; i < calls; i++) call();
        REQUIRE(cudaStreamEndCapture(stream, &captured) == cudaSuccess);
        REQUIRE(cudaGraphInstantiate(&graph, captured, 0) == cudaSuccess);
        cudaGraphDestroy(captured);
    }
    Replay(const Replay&) = delete;
    ~Replay() { cudaGraphExecDestroy(graph); }

    // The time of one call, after a replay that is not counted.
    double seconds() const {
        cudaEvent_t start, end;
        float milliseconds;
        cudaEventCreate(&start), cudaEventCreate(&end);
        cudaGraphLaunch(graph, stream), cudaEventRecord(start, stream);
        cudaGraphLaunch(graph, stream), cudaEventRecord(end, stream);
        REQUIRE(cudaEventSynchronize(end) == cudaSuccess);
        cudaEventElapsedTime(&milliseconds, start, end);
        cudaEventDestroy(start), cudaEventDestroy(end);
        return milliseconds / 1e3 / calls;
    }
};

// Prints each case, and at the end the geometric mean of each group.
struct Results {
    std::map<std::string, std::vector<double>> ratios;
    bool is_wrong = false;

    // The sides take five turns each, and their medians count.
    void add(const std::string& group, const std::string& name, const Replay& ours, const Replay& theirs, double error,
             double tolerance) {
        std::vector<double> times[2];
        for (int turn = 0; turn < 10; turn++) times[turn % 2].push_back((turn % 2 ? theirs : ours).seconds());
        for (auto& side : times) std::sort(side.begin(), side.end());
        ratios[group].push_back(times[1][2] / times[0][2]);
        printf("%-14s %-26s %8.1f us %8.1f us %5.2fx  differs by %.1e\n", group.c_str(), name.c_str(),
               1e6 * times[0][2], 1e6 * times[1][2], ratios[group].back(), error);
        is_wrong |= !(error < tolerance);
    }

    int finish() const {
        for (auto& [group, all] : ratios) {
            double logarithms = 0;
            for (double ratio : all) logarithms += log(ratio);
            printf("%s: %.3fx, at least %.2fx\n", group.c_str(), exp(logarithms / all.size()),
                   *std::min_element(all.begin(), all.end()));
        }
        REQUIRE(!is_wrong);
        return 0;
    }
};
