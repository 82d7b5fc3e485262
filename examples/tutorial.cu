// Transposes a matrix, wrongly and slowly. docs/tutorial.md puts it right.
#include <cstdio>

constexpr int SIDE = 256, TILE = 32;

__global__ void transpose(const int* in, int* out) {
    __shared__ int tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    tile[y][x] = in[(top + y) * SIDE + left + x];
    int row = top + y, column = left + x;
    out[row * SIDE + column] = tile[x][y];
}

int main() {
    int *in, *out, wrong = 0;
    cudaMallocManaged(&in, SIDE * SIDE * sizeof(int));
    cudaMallocManaged(&out, SIDE * SIDE * sizeof(int));
    for (int at = 0; at < SIDE * SIDE; at++) in[at] = at;
    transpose<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(in, out);
    if (cudaDeviceSynchronize() != cudaSuccess) return 2;
    for (int at = 0; at < SIDE * SIDE; at++) wrong += out[at] != at % SIDE * SIDE + at / SIDE;
    puts(wrong ? "wrong" : "right");
    return wrong != 0;
}
