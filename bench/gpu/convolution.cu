// Two cuDNNs side by side on a GPU, on ResNet-50's forward convolutions in halves, with their results compared. Each
// gets the quickest algorithm that it has.
//
//     nvcc -O3 bench/gpu/convolution.cu -o convolution -ldl
//     ./convolution OURS/libcudnn.so.9 NVIDIAS/libcudnn.so.9
#include <cuda_fp16.h>
#include <cudnn.h>

#include "sides.cuh"

constexpr size_t room = 1 << 29;
constexpr float one = 1, zero = 0;

struct Layer {
    int side, channels, filters, taps, stride;
};

constexpr Layer layers[] = {
    {224, 3, 64, 7, 2},     {56, 64, 64, 1, 1},   {56, 64, 64, 3, 1},    {56, 64, 256, 1, 1},   {56, 256, 64, 1, 1},
    {56, 256, 128, 1, 1},   {56, 128, 128, 3, 2}, {28, 128, 512, 1, 1},  {56, 256, 512, 1, 2},  {28, 512, 128, 1, 1},
    {28, 128, 128, 3, 1},   {28, 512, 256, 1, 1}, {28, 256, 256, 3, 2},  {14, 256, 1024, 1, 1}, {28, 512, 1024, 1, 2},
    {14, 1024, 256, 1, 1},  {14, 256, 256, 3, 1}, {14, 1024, 512, 1, 1}, {14, 512, 512, 3, 2},  {7, 512, 2048, 1, 1},
    {14, 1024, 2048, 1, 2}, {7, 2048, 512, 1, 1}, {7, 512, 512, 3, 1},
};

struct Side {
    Library library;
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t input, output;
    cudnnFilterDescriptor_t filters;
    cudnnConvolutionDescriptor_t convolution;
    cudnnConvolutionFwdAlgo_t best;
    cudaStream_t stream;
    void *x, *w, *y, *workspace;

    Side(const char* path, cudaStream_t stream, void* x, void* w) : library(path), stream(stream), x(x), w(w) {
        for (void** buffer : {&y, &workspace}) REQUIRE(cudaMalloc(buffer, room) == cudaSuccess);
        CALL(library, cudnnCreate, &handle);
        CALL(library, cudnnSetStream, handle, stream);
        CALL(library, cudnnCreateTensorDescriptor, &input);
        CALL(library, cudnnCreateTensorDescriptor, &output);
        CALL(library, cudnnCreateFilterDescriptor, &filters);
        CALL(library, cudnnCreateConvolutionDescriptor, &convolution);
    }

    void prepare(Layer layer, int batch) {
        auto [side, channels, count, taps, stride] = layer;
        int padding = taps / 2, places = side / stride;
        CALL(library, cudnnSetTensor4dDescriptor, input, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, batch, channels, side,
             side);
        CALL(library, cudnnSetTensor4dDescriptor, output, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, batch, count, places,
             places);
        CALL(library, cudnnSetFilter4dDescriptor, filters, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, count, channels, taps,
             taps);
        CALL(library, cudnnSetConvolution2dDescriptor, convolution, padding, padding, stride, stride, 1, 1,
             CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
        CALL(library, cudnnSetConvolutionMathType, convolution, CUDNN_TENSOR_OP_MATH);
        double least = INFINITY;
        for (int each = 0; each < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; each++) {
            auto algorithm = cudnnConvolutionFwdAlgo_t(each);
            // The first call may compile or load its kernels, which misleads cuDNN's own search.
            if (run(algorithm) != CUDNN_STATUS_SUCCESS) continue;
            double seconds = Replay(stream, [&] { run(algorithm); }).seconds();
            if (seconds < least) least = seconds, best = algorithm;
        }
        cudaDeviceSynchronize(), cudaMemset(y, -1, room), cudaDeviceSynchronize();
        REQUIRE(run(best) == CUDNN_STATUS_SUCCESS);
    }

    cudnnStatus_t run(cudnnConvolutionFwdAlgo_t algorithm) {
        auto forward = (decltype(&cudnnConvolutionForward))dlsym(library.handle, "cudnnConvolutionForward");
        return forward(handle, &one, input, x, filters, w, convolution, algorithm, workspace, room, &zero, output, y);
    }
};

int main(int count, char** arguments) {
    REQUIRE(count == 3);
    cudaStream_t stream;
    __half *x, *w;
    cudaStreamCreate(&stream), cudaMalloc(&x, room), cudaMalloc(&w, room);
    fill<<<1024, 256>>>(x, room / 2, 1), fill<<<1024, 256>>>(w, room / 2, 2);
    Side ours(arguments[1], stream, x, w), theirs(arguments[2], stream, x, w);
    Results results;
    for (int batch : {1, 32, 128}) {
        for (Layer layer : layers) {
            ours.prepare(layer, batch), theirs.prepare(layer, batch);
            char name[40];
            snprintf(name, sizeof name, "%d %dx%dx%d/%d", layer.side, layer.channels, layer.filters, layer.taps,
                     layer.stride);
            int places = layer.side / layer.stride;
            double error = difference<__half>(ours.y, theirs.y, size_t(batch) * places * places * layer.filters);
            results.add("batch " + std::to_string(batch), name, {stream, [&] { ours.run(ours.best); }},
                        {stream, [&] { theirs.run(theirs.best); }}, error, 1e-2);
        }
    }
    return results.finish();
}
