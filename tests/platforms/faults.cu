// Each way for a kernel to fault comes back as its error, twice, and the device works after a reset.
#include <cstdio>
#ifdef _WIN32
#include <windows.h>  // It must compile for the device too.
#endif

__global__ void store(int* where) { where[threadIdx.x] = 1; }

__global__ void store_shared(int index, int* out) {
    __shared__ volatile int cells[32];
    cells[index] = 1;
    *out = cells[0];
}

__global__ void add(unsigned long long* where) { atomicAdd(where, 1); }

__device__ __noinline__ int descend(int depth) {
    volatile int frame[8] = {depth};
    return depth ? descend(depth - 1) + frame[0] : 0;
}

__global__ void recurse(int depth, int* out) { *out = descend(depth); }

int main() {
    for (int round = 0; round < 12; round++) {
        int* out;
        cudaMalloc(&out, 256);
        switch (round / 2) {
            case 0:
                store<<<1, 32>>>((int*)256);
                break;
            case 1:
                store<<<1, 32>>>((int*)0x00ad000000000000);
                break;
            case 2:
                store_shared<<<1, 1>>>(1 << 26, out);
                break;
            case 3:
                add<<<1, 1>>>((unsigned long long*)(out + 1));
                break;
            case 4:
                recurse<<<1, 1>>>(1 << 26, out);
                break;
            default:
                recurse<<<1, 1>>>(3, out);
        }
        puts(cudaGetErrorName(cudaDeviceSynchronize()));
        cudaDeviceReset();
    }
}
