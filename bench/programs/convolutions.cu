// The seconds that cuDNN takes for convolutions and their gradients, in both layouts. Each argument is a layer:
// images, channels, side, filters, taps, stride and groups, with commas between. bench/convolutions.py is its peer.
#include <cudnn.h>

#include <string>

#include "measure.h"

struct Tensor {
    int sizes[4], strides[4], count;
    float* data;
    cudnnTensorDescriptor_t descriptor;

    Tensor(cudnnTensorFormat_t format, int n, int c, int side) : count(n * c * side * side) {
        cudnnDataType_t type;
        int rank;
        cudnnCreateTensorDescriptor(&descriptor);
        cudnnSetTensor4dDescriptor(descriptor, format, CUDNN_DATA_FLOAT, n, c, side, side);
        cudnnGetTensorNdDescriptor(descriptor, 4, &type, &rank, sizes, strides);
        data = allocate<float>(count);
        // Small integers, so that all sums are exact.
        for (unsigned i = 0, state = rand(); i < count; i++) data[i] = int((state = state * 69069 + 1) >> 16) % 5 - 2;
    }
    ~Tensor() { cudaFree(data); }

    float operator()(int n, int c, int row, int column) const {
        bool is_inside = row >= 0 && row < sizes[2] && column >= 0 && column < sizes[3];
        return is_inside ? data[n * strides[0] + c * strides[1] + row * strides[2] + column * strides[3]] : 0;
    }

    double dot(const Tensor& other) const {
        double sum = 0;
        for (int i = 0; i < count; i++) sum += data[i] * other.data[i];
        return sum;
    }
};

void measure(cudnnHandle_t handle, const char* layer, cudnnTensorFormat_t format) {
    int n, c, side, k, taps, stride, groups;
    REQUIRE(sscanf(layer, "%d,%d,%d,%d,%d,%d,%d", &n, &c, &side, &k, &taps, &stride, &groups) == 7);
    int padding = taps / 2, out = (side - 1) / stride + 1;
    Tensor x(format, n, c, side), dx(format, n, c, side), y(format, n, k, out), dy(format, n, k, out);
    Tensor w(format, k, c / groups, taps), dw(format, k, c / groups, taps);
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t geometry;
    cudnnCreateFilterDescriptor(&filter), cudnnCreateConvolutionDescriptor(&geometry);
    cudnnSetFilterNdDescriptor(filter, CUDNN_DATA_FLOAT, format, 4, w.sizes);
    cudnnSetConvolution2dDescriptor(geometry, padding, padding, stride, stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                    CUDNN_DATA_FLOAT);
    cudnnSetConvolutionGroupCount(geometry, groups);

    float one = 1, zero = 0;
    auto time = [&](std::string direction, auto call) {
        std::string name = direction + (format == CUDNN_TENSOR_NCHW ? ", NCHW: " : ", NHWC: ") + layer;
        report(name.c_str(), best_seconds([&] { REQUIRE(call() == CUDNN_STATUS_SUCCESS); }, 0.05));
    };
    time("forward", [&] {
        return cudnnConvolutionForward(handle, &one, x.descriptor, x.data, filter, w.data, geometry, {}, nullptr, 0,
                                       &zero, y.descriptor, y.data);
    });
    time("data gradient", [&] {
        return cudnnConvolutionBackwardData(handle, &one, filter, w.data, y.descriptor, dy.data, geometry, {}, nullptr,
                                            0, &zero, x.descriptor, dx.data);
    });
    time("filter gradient", [&] {
        return cudnnConvolutionBackwardFilter(handle, &one, x.descriptor, x.data, y.descriptor, dy.data, geometry, {},
                                              nullptr, 0, &zero, filter, dw.data);
    });

    for (int sample = 0; sample < 200; sample++) {
        int image = rand() % n, channel = rand() % k, row = rand() % out, column = rand() % out;
        float sum = 0;
        for (int i = 0; i < c / groups; i++)
            for (int r = 0; r < taps; r++)
                for (int s = 0; s < taps; s++)
                    sum += w(channel, i, r, s) * x(image, channel / (k / groups) * (c / groups) + i,
                                                   row * stride + r - padding, column * stride + s - padding);
        REQUIRE(y(image, channel, row, column) == sum);
    }
    // Each of these is the sum of all products of an x, a w and a dy that meet.
    REQUIRE(x.dot(dx) == y.dot(dy) && w.dot(dw) == y.dot(dy));
}

int main(int count, char** layers) {
    cudnnHandle_t handle;
    REQUIRE(cudnnCreate(&handle) == CUDNN_STATUS_SUCCESS);
    for (int i = 1; i < count; i++)
        for (auto format : {CUDNN_TENSOR_NCHW, CUDNN_TENSOR_NHWC}) measure(handle, layers[i], format);
}
