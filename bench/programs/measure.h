// What the benchmark programs share. Each prints lines of a name and a number, and fails if its results are wrong.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), exit(1)))

inline void report(const char* name, double value) { printf("%s %.6g\n", name, value); }

// The time that some work takes, until the device has finished it too.
template <class Work>
double seconds(Work work) {
    auto start = std::chrono::steady_clock::now();
    work();
#ifdef __CUDACC__
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess);
#endif
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The best of at least five runs, over at least so many seconds.
template <class Work>
double best_seconds(Work work, double least = 0.5) {
    double best = 1e9, total = 0;
    for (int runs = 0; runs < 5 || total < least; runs++) {
        double time = seconds(work);
        best = std::min(best, time), total += time;
    }
    return best;
}

template <class T>
T* allocate(size_t count) {
    T* data = nullptr;
#ifdef __CUDACC__
    cudaMallocManaged(&data, count * sizeof(T));
#else
    data = static_cast<T*>(aligned_alloc(4096, count * sizeof(T)));
#endif
    REQUIRE(data);
    return data;
}
