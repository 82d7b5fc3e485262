// Kernels that overwrite shared memory with no barrier after reading it, and work on a GPU all the same; and race-free
// ones that look much like them.
#include "expect.h"

constexpr int THREADS = 256, ROWS = 5;

__device__ int warp_sum(int value) {
    for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__device__ __forceinline__ int block_sum(int value) {
    __shared__ int partial[THREADS / 32];
    value = warp_sum(value);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    return warp_sum(threadIdx.x % 32 < THREADS / 32 ? partial[threadIdx.x % 32] : 0);
}

template <bool WAITS>
__device__ __forceinline__ void tree_sums(const int* in, int* out, int rows) {
    __shared__ int tree[THREADS];
    for (int row = 0; row < rows; row++) {
        tree[threadIdx.x] = in[row * THREADS + threadIdx.x];
        __syncthreads();
        for (int half = THREADS / 2; half > 0; half /= 2) {
            if (threadIdx.x < half && rows > 1) tree[threadIdx.x] += tree[threadIdx.x + half];
            __syncthreads();
        }
        out[row * THREADS + threadIdx.x] = tree[0];
        if (WAITS) __syncthreads();
    }
}

extern "C" {
__global__ void sums_rows(const int* in, int* out, int rows) {
    for (int row = 0; row < rows; row++) out[row * THREADS + threadIdx.x] = block_sum(in[row * THREADS + threadIdx.x]);
}

__global__ void sums_twice(const int* in, int* out, int) {
    out[threadIdx.x] = block_sum(in[threadIdx.x]);
    out[THREADS + threadIdx.x] = block_sum(in[THREADS + threadIdx.x]);
}

__global__ void broadcasts(const int* in, int* out, int rows) { tree_sums<false>(in, out, rows); }

// Within one warp, in memory whose place depends on a parameter.
__global__ void shifts(int* out, int skipped) {
    extern __shared__ int line[];
    int* own = line + skipped;
    own[threadIdx.x] = threadIdx.x;
    __syncthreads();
    own[threadIdx.x] = own[(threadIdx.x + 31) % 32];
    __syncthreads();
    out[threadIdx.x] = own[threadIdx.x];
}

__global__ void waits(const int* in, int* out, int rows) { tree_sums<true>(in, out, rows); }

__global__ void alternates(const int* in, int* out, int rows) {
    __shared__ int buffers[2][THREADS];
    for (int row = 0; row < rows; row++) {
        buffers[row % 2][threadIdx.x] = in[row * THREADS + threadIdx.x];
        __syncthreads();
        int sum = 0;
        for (int value : buffers[row % 2]) sum += value;
        out[row * THREADS + threadIdx.x] = sum;
    }
}
}

int main() {
    int *in = pinned<int>(ROWS * THREADS), *out = pinned<int>(ROWS * THREADS), sums[ROWS] = {};
    for (int i = 0; i < ROWS * THREADS; i++) sums[i / THREADS] += in[i] = i * i % 101;
    for (auto kernel : {sums_rows, sums_twice, broadcasts, waits, alternates}) {
        memset(out, 0, ROWS * THREADS * sizeof(int));
        kernel<<<1, THREADS>>>(in, out, ROWS);
        EQUAL(cudaDeviceSynchronize(), cudaSuccess);
        for (int i = 0; i < (kernel == sums_twice ? 2 : ROWS) * THREADS; i++) EQUAL(out[i], sums[i / THREADS]);
    }
    shifts<<<1, 32, 256>>>(out, 7);
    EQUAL(cudaDeviceSynchronize(), cudaSuccess);
    for (int i = 0; i < 32; i++) EQUAL(out[i], (i + 31) % 32);
}
