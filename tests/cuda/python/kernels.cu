// What the tests of the pytest plugin call.
__global__ void fill(int* data, int count) {
    if (threadIdx.x < count) data[threadIdx.x] = 7;
}

// Fills so many elements of an array of 16, and does not wait.
extern "C" int* start(int count) {
    int* data;
    cudaMalloc(&data, 16 * sizeof(int));
    fill<<<1, 32>>>(data, count);
    return data;
}

extern "C" int first(int* data) {
    int value = 0;
    cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}
