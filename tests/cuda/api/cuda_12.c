/* A program for CUDA 12, with that version's signatures and layouts written out. It fails if anything is wrong. */
#include <stdio.h>
#include <string.h>

#define REQUIRE(condition) \
    if (!(condition)) return fprintf(stderr, "line %d: not true: %s\n", __LINE__, #condition)

int cudaRuntimeGetVersion(int*), nvrtcVersion(int*, int*), cudaGetDeviceProperties_v2(void*, int);
int cudaDeviceGetAttribute(int*, int, int), cudaMallocManaged(void**, size_t, unsigned), cudaThreadSynchronize(void);
int cudaPointerGetAttributes(void*, void*), cudaMemAdvise(void*, size_t, int, int);
int cudaMemPrefetchAsync(void*, size_t, int, void*), cudaMemRangeGetAttribute(void*, size_t, int, void*, size_t);
int cudaCreateTextureObject(size_t*, void*, void*, void*), cudaGetTextureObjectResourceDesc(void*, size_t);
int cudaStreamCreate(void**), cudaStreamBeginCapture(void*, int), cudaStreamEndCapture(void*, void**);
int cudaStreamGetCaptureInfo_v2(void*, int*, size_t*, void**, void***, size_t*);
int cudaMemsetAsync(void*, int, size_t, void*), cudaGraphGetEdges(void*, void**, void**, size_t*);
int cublasCreate_v2(void**), cublasSasum_v2(void*, int, float*, int, float*), cusparseCreate(void**);
int cusolverDnCreate(void**);

int main(void) {
    /* Each struct is followed by words that must stay -1. */
    int words[300], first, second;
    size_t texture, count;
    void *memory, *stream, *graph, *handle, **nodes;
    float sum;
    REQUIRE(!cudaRuntimeGetVersion(&first) && first == 12090);
    REQUIRE(!nvrtcVersion(&first, &second) && first == 12 && second == 9);

    memset(words, -1, sizeof words);
    REQUIRE(!cudaGetDeviceProperties_v2(words, 0) && words[1028 / 4] == 0 && words[1032 / 4] == -1);
    /* The offsets and attributes of warpSize, clockRate, major, multiProcessorCount and clusterLaunch. */
    int fields[][2] = {{308, 10}, {348, 13}, {360, 75}, {388, 16}, {772, 120}};
    for (int i = 0; i < 5; i++)
        REQUIRE(!cudaDeviceGetAttribute(&first, fields[i][1], 0) && words[fields[i][0] / 4] == first && first > 0);

    memset(words, -1, sizeof words);
    REQUIRE(!cudaMallocManaged(&memory, 4096, 1) && !cudaPointerGetAttributes(words, memory));
    REQUIRE(words[0] == 3 && !memcmp(words + 2, &memory, 8) && words[6] == -1);
    REQUIRE(!cudaMemAdvise(memory, 4096, 3, -1) && !cudaMemPrefetchAsync(memory, 4096, 0, 0));
    REQUIRE(!cudaThreadSynchronize());
    REQUIRE(!cudaMemRangeGetAttribute(&first, 4, 2, memory, 4096) && first == -1);
    REQUIRE(!cudaMemRangeGetAttribute(&first, 4, 4, memory, 4096) && first == 0);

    size_t linear[8] = {2, (size_t)memory, 32, 0, 2, 4096}, plain[16] = {0};
    memset(words, -1, sizeof words);
    REQUIRE(!cudaCreateTextureObject(&texture, linear, plain, 0) && !cudaGetTextureObjectResourceDesc(words, texture));
    REQUIRE(words[0] == 2 && !memcmp(words + 2, linear + 1, 24) && words[10] == 4096 && words[16] == -1);

    REQUIRE(!cudaStreamCreate(&stream) && !cudaStreamBeginCapture(stream, 0));
    REQUIRE(!cudaMemsetAsync(memory, 0, 4, stream) && !cudaMemsetAsync(memory, 1, 4, stream));
    REQUIRE(!cudaStreamGetCaptureInfo_v2(stream, &first, 0, &graph, &nodes, &count) && first == 1 && count == 1);
    count = 0;
    REQUIRE(!cudaStreamEndCapture(stream, &graph) && !cudaGraphGetEdges(graph, 0, 0, &count) && count == 1);

    memcpy(memory, (float[]){1, -2, 4}, 12);
    REQUIRE(!cublasCreate_v2(&handle) && !cublasSasum_v2(handle, 3, memory, 1, &sum) && sum == 7);
    REQUIRE(cusparseCreate(&handle) == 10 && cusolverDnCreate(&handle) == 9);
    return 0;
}
