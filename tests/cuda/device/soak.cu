// Sixteen threads make seeded, mixed calls for so many seconds. Every result is checked, and nothing may pile up.
#include <malloc.h>

#include <chrono>
#include <filesystem>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "expect.h"

constexpr int THREADS = 16, ROUNDS = 6;
using Clock = std::chrono::steady_clock;

__global__ void count_from(int* data, int size, int first) {
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < size; at += gridDim.x * blockDim.x) data[at] = first + at;
}

__global__ void add_up(const int* data, int size, unsigned* total) {
    __shared__ unsigned own;
    if (threadIdx.x == 0) own = 0;
    __syncthreads();
    unsigned sum = 0;
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < size; at += gridDim.x * blockDim.x) sum += data[at];
    for (int distance = 16; distance; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0) atomicAdd(&own, sum);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(total, own);
}

const char* MODULE =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry bump(.param .u64 to) {\n"
    "  .reg .b64 %a; ld.param.u64 %a, [to]; red.add.u32 [%a], 1;\n}\n";

void bump_from_a_module(unsigned* total, cudaStream_t stream) {
    CUmodule module;
    CUfunction function;
    void* parameters[] = {&total};
    OK(cuModuleLoadData(&module, MODULE)), OK(cuModuleGetFunction(&function, module, "bump"));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, nullptr));
    OK(cudaStreamSynchronize(stream)), OK(cuModuleUnload(module));
}

void job(std::mt19937& random) {
    int size = 1 + random() % (random() % 16 ? 1 << 12 : 1 << 20), first = random() % 1000, kind = random() % 4, *data;
    size_t bytes = size * sizeof(int);
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaEvent_t event;
    unsigned *total = pinned<unsigned>(), expected = size * (2ull * first + size - 1) / 2;
    OK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    OK(kind == 0   ? cudaMalloc(&data, bytes)
       : kind == 1 ? cudaMallocManaged(&data, bytes)
       : kind == 2 ? cudaMallocHost(&data, bytes)
                   : cudaMallocAsync(&data, bytes, stream));

    bool captures = random() % 3 == 0;
    if (captures) OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    OK(cudaMemsetAsync(data, -1, bytes, stream));
    count_from<<<1 + random() % 8, 32 << random() % 4, 0, stream>>>(data, size, first);
    OK(cudaEventRecord(event, stream)), OK(cudaStreamWaitEvent(other, event));
    add_up<<<1 + random() % 8, 32 << random() % 4, 0, other>>>(data, size, total);
    OK(cudaLaunchHostFunc(other, [](void* total) { *(unsigned*)total += 7; }, total)), expected += 7;
    OK(cudaEventRecord(event, other)), OK(cudaStreamWaitEvent(stream, event));
    if (captures) {
        cudaGraph_t graph;
        cudaGraphExec_t instance;
        OK(cudaStreamEndCapture(stream, &graph)), OK(cudaGraphInstantiate(&instance, graph));
        OK(cudaGraphLaunch(instance, stream)), OK(cudaGraphLaunch(instance, stream)), expected *= 2;
        OK(cudaGraphExecDestroy(instance)), OK(cudaGraphDestroy(graph));
    }
    if (random() % 8 == 0) bump_from_a_module(total, stream), expected++;
    if (random() % 8 == 0) {
        count_from<<<1, 2048, 0, stream>>>(data, size, 0);
        TRUE(cudaGetLastError() != cudaSuccess);
    }

    std::vector<int> copy(size);
    OK(cudaMemcpyAsync(copy.data(), data, bytes, cudaMemcpyDefault, stream)), OK(cudaStreamSynchronize(stream));
    EQUAL(*total, expected);
    for (int at = 0; at < size; at++) EQUAL(copy[at], first + at);
    OK(kind == 2 ? cudaFreeHost(data) : kind == 3 ? cudaFreeAsync(data, stream) : cudaFree(data));
    OK(cudaEventDestroy(event)), OK(cudaStreamDestroy(stream)), OK(cudaStreamDestroy(other)), OK(cudaFreeHost(total));
    OK(cudaGetLastError());
}

struct Holdings {
    long heap, device, files, threads;

    Holdings() {
        size_t free, all;
        OK(cudaDeviceSynchronize()), OK(cudaMemGetInfo(&free, &all));
        auto count = [](auto folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); };
        heap = mallinfo2().uordblks + mallinfo2().hblkhd, device = all - free;
        files = count("/proc/self/fd"), threads = count("/proc/self/task");
    }
};

int main(int count, char** words) {
    std::chrono::milliseconds round(1000 * (count > 1 ? atoi(words[1]) : 3) / ROUNDS);
    std::vector<Holdings> held;
    std::vector<long> jobs(THREADS);
    for (int number = 0; number < ROUNDS; number++) {
        std::vector<std::thread> threads;
        for (int index = 0; index < THREADS; index++)
            threads.emplace_back([&, index, end = Clock::now() + round] {
                std::mt19937 random(number * THREADS + index);
                do job(random), jobs[index]++;
                while (Clock::now() < end);
            });
        for (auto& thread : threads) thread.join();
        Holdings now = held.emplace_back();
        printf("%ld jobs: %ld KiB of heap, %ld bytes on the device, %ld files, %ld threads\n",
               std::accumulate(jobs.begin(), jobs.end(), 0l), now.heap >> 10, now.device, now.files, now.threads);
        fflush(stdout);
    }
    // The first rounds compile kernels and fill caches. The code generator may still be there, and the heap
    // includes what glibc keeps for each thread, unless GLIBC_TUNABLES=glibc.malloc.tcache_count=0.
    Holdings early = held[ROUNDS / 2 - 1], last = held.back();
    TRUE(last.heap < early.heap + (2 << 20) && last.device == early.device);
    TRUE(last.files <= early.files + 2 && last.threads <= early.threads + 2);
}
