// A thread's own array can be read as a vector, as ggml's attention reads its zeros.
__device__ __noinline__ void touch(const void* pointer) { asm volatile("" ::"l"(pointer) : "memory"); }

__global__ void choose(const int4* given, int4* out) {
    char before[3];
    int own[4] = {1, 2, 3, 4}, between[1], other[4] = {5, 6, 7, 8};
    touch(before), touch(own), touch(between), touch(other);
    out[threadIdx.x] = *(given ? given : reinterpret_cast<const int4*>(threadIdx.x ? other : own));
}

int main() {
    int4* out;
    cudaMallocManaged(&out, 2 * sizeof(int4));
    choose<<<1, 2>>>(nullptr, out);
    return cudaDeviceSynchronize() || out[0].w != 4 || out[1].x != 5;
}
