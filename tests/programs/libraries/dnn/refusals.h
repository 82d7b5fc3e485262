// The statuses of bad calls, which must change nothing.
#pragma once
#include "graphs.h"

inline const float one = 1, zero = 0;

inline void bad_descriptors() {
    cudnnTensorDescriptor_t t;
    cudnnFilterDescriptor_t f;
    cudnnConvolutionDescriptor_t c;
    cudnnPoolingDescriptor_t p;
    cudnnLRNDescriptor_t l;
    cudnnOpTensorDescriptor_t o;
    cudnnReduceTensorDescriptor_t r;
    cudnnCreateTensorDescriptor(&t), cudnnCreateFilterDescriptor(&f), cudnnCreateConvolutionDescriptor(&c);
    cudnnCreatePoolingDescriptor(&p), cudnnCreateLRNDescriptor(&l), cudnnCreateOpTensorDescriptor(&o), cudnnCreateReduceTensorDescriptor(&r);
    auto a = activation(CUDNN_ACTIVATION_RELU);
    int ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1}, zeros[9] = {}, minus[] = {-1, -1, -1, -1}, sizes[] = {2, 3, 4, 5, 6};
    auto nchw = CUDNN_TENSOR_NCHW, nhwc = CUDNN_TENSOR_NHWC;
    auto nans = CUDNN_PROPAGATE_NAN;
    auto cross = CUDNN_CROSS_CORRELATION;
    TRY(cudnnSetStream(nullptr, 0));
    TRY(cudnnDestroyTensorDescriptor(nullptr));
    TRY(cudnnGetProperty(libraryPropertyType(7), zeros));
    TRY(cudnnSetTensor4dDescriptor(nullptr, nchw, FLOAT, 1, 1, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, nchw, FLOAT, 0, 1, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, nchw, FLOAT, 1, -1, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, nchw, Type(99), 1, 1, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, cudnnTensorFormat_t(9), FLOAT, 1, 1, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, CUDNN_TENSOR_NCHW_VECT_C, FLOAT, 1, 4, 1, 1));
    TRY(cudnnSetTensor4dDescriptor(t, nchw, FLOAT, 1 << 20, 1 << 20, 1 << 20, 1 << 20));
    TRY(cudnnSetTensor4dDescriptor(t, nchw, FLOAT, 1 << 12, 1 << 10, 1 << 5, 1 << 5));
    TRY(cudnnSetTensor4dDescriptorEx(t, FLOAT, 2, 2, 2, 2, 8, 4, 2, 0));
    TRY(cudnnSetTensor4dDescriptorEx(t, FLOAT, 2, 2, 2, 2, 8, 4, 2, -1));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 0, ones, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 1, ones, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 2, ones, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 8, ones, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 9, ones, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 4, zeros, ones));
    TRY(cudnnSetTensorNdDescriptor(t, FLOAT, 4, ones, zeros));
    TRY(cudnnSetTensorNdDescriptorEx(t, nhwc, FLOAT, 2, sizes));
    TRY(cudnnSetTensorNdDescriptorEx(t, nhwc, HALF, 5, sizes));
    Type type;
    int rank, got[8] = {}, steps[8] = {};
    size_t bytes = 0;
    TRY(cudnnGetTensorNdDescriptor(t, 8, &type, &rank, got, steps));
    TRY(cudnnGetTensorSizeInBytes(t, &bytes));
    printf("type %d, rank %d, size %d, strides %d %d %d, %zu bytes\n", type, rank, got[4], steps[0], steps[1], steps[4], bytes);
    TRY(cudnnGetTensor4dDescriptor(t, &type, got, got, got, got, got, got, got, got));
    TRY(cudnnSetTensor4dDescriptorEx(t, FLOAT, 2, 2, 2, 2, 100, 20, 5, 2));
    cudnnGetTensorSizeInBytes(t, &bytes), printf("%zu bytes\n", bytes);
    TRY(cudnnSetFilter4dDescriptor(f, FLOAT, nchw, 0, 1, 1, 1));
    TRY(cudnnSetFilter4dDescriptor(f, Type(99), nchw, 1, 1, 1, 1));
    TRY(cudnnSetFilter4dDescriptor(f, FLOAT, cudnnTensorFormat_t(9), 1, 1, 1, 1));
    TRY(cudnnSetFilterNdDescriptor(f, FLOAT, nchw, 2, ones));
    TRY(cudnnSetFilterNdDescriptor(f, FLOAT, nchw, 3, ones));
    TRY(cudnnSetFilterNdDescriptor(f, FLOAT, nchw, 9, ones));
    TRY(cudnnSetConvolution2dDescriptor(c, -1, 0, 1, 1, 1, 1, cross, FLOAT));
    TRY(cudnnSetConvolution2dDescriptor(c, 0, 0, 0, 1, 1, 1, cross, FLOAT));
    TRY(cudnnSetConvolution2dDescriptor(c, 0, 0, 1, 1, 0, 1, cross, FLOAT));
    TRY(cudnnSetConvolution2dDescriptor(c, 0, 0, 1, 1, 1, 1, cudnnConvolutionMode_t(5), FLOAT));
    TRY(cudnnSetConvolution2dDescriptor(c, 0, 0, 1, 1, 1, 1, cross, Type(99)));
    TRY(cudnnSetConvolutionNdDescriptor(c, -1, zeros, ones, ones, cross, FLOAT));
    TRY(cudnnSetConvolutionNdDescriptor(c, 1, zeros, ones, ones, cross, FLOAT));
    TRY(cudnnSetConvolutionNdDescriptor(c, 7, zeros, ones, ones, cross, FLOAT));
    TRY(cudnnSetConvolutionNdDescriptor(c, 2, minus, ones, ones, cross, FLOAT));
    TRY(cudnnSetConvolutionGroupCount(c, 0));
    TRY(cudnnSetConvolutionMathType(c, cudnnMathType_t(9)));
    TRY(cudnnSetPooling2dDescriptor(p, CUDNN_POOLING_MAX, nans, 0, 2, 0, 0, 1, 1));
    TRY(cudnnSetPooling2dDescriptor(p, CUDNN_POOLING_MAX, nans, 2, 2, -1, 0, 1, 1));
    TRY(cudnnSetPooling2dDescriptor(p, CUDNN_POOLING_MAX, nans, 2, 2, 0, 0, 0, 1));
    TRY(cudnnSetPooling2dDescriptor(p, CUDNN_POOLING_MAX, nans, 2, 2, 2, 2, 1, 1));
    TRY(cudnnSetPooling2dDescriptor(p, cudnnPoolingMode_t(9), nans, 2, 2, 0, 0, 1, 1));
    TRY(cudnnSetPoolingNdDescriptor(p, CUDNN_POOLING_MAX, nans, 7, ones, zeros, ones));
    TRY(cudnnSetActivationDescriptor(a, cudnnActivationMode_t(9), nans, 0));
    TRY(cudnnSetActivationDescriptor(a, CUDNN_ACTIVATION_RELU, cudnnNanPropagation_t(9), 0));
    TRY(cudnnSetLRNDescriptor(l, 0, 1, 1, 1));
    TRY(cudnnSetLRNDescriptor(l, 17, 1, 1, 1));
    TRY(cudnnSetLRNDescriptor(l, 5, 1, 0.001, 1));
    TRY(cudnnSetLRNDescriptor(l, 5, 1, 1, 0));
    unsigned n;
    double alpha, beta, k;
    cudnnGetLRNDescriptor(l, &n, &alpha, &beta, &k), printf("LRN: %u %g %g %g\n", n, alpha, beta, k);
    TRY(cudnnSetOpTensorDescriptor(o, cudnnOpTensorOp_t(9), FLOAT, nans));
    TRY(cudnnSetReduceTensorDescriptor(r, cudnnReduceTensorOp_t(99), FLOAT, nans, CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES));
    for (int status : {0, 2000, 3007, 4003, 77}) puts(cudnnGetErrorString(cudnnStatus_t(status)));
}

inline void bad_convolutions() {
    Tensor x(FLOAT, {2, 4, 5, 5}), w(FLOAT, {6, 4, 3, 3}), y(FLOAT, {2, 6, 3, 3}), bias(FLOAT, {1, 6, 1, 1});
    Tensor wide(DOUBLE, y.sizes), thin(FLOAT, {2, 3, 5, 5}), single(FLOAT, {1, 6, 3, 3}), large(FLOAT, {2, 6, 4, 4}), deep(FLOAT, {2, 4, 5, 5, 1}), tiny(FLOAT, {2, 4, 1, 1});
    cudnnFilterDescriptor_t f;
    cudnnConvolutionDescriptor_t c;
    cudnnCreateFilterDescriptor(&f), cudnnCreateConvolutionDescriptor(&c);
    cudnnSetFilter4dDescriptor(f, FLOAT, CUDNN_TENSOR_NCHW, 6, 4, 3, 3);
    cudnnSetConvolution2dDescriptor(c, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, FLOAT);
    auto forward = [&](cudnnTensorDescriptor_t in, void* from, cudnnTensorDescriptor_t out, int algorithm = 0, const float* alpha = &one, cudnnHandle_t h = handle) {
        return cudnnConvolutionForward(h, alpha, in, from, f, w.data, c, cudnnConvolutionFwdAlgo_t(algorithm), workspace, ROOM, &zero, out, y.data);
    };
    auto data = [&](cudnnTensorDescriptor_t dy, void* from, cudnnTensorDescriptor_t dx, int algorithm = 0) {
        return cudnnConvolutionBackwardData(handle, &one, f, w.data, dy, from, c, cudnnConvolutionBwdDataAlgo_t(algorithm), workspace, ROOM, &zero, dx, x.data);
    };
    auto filter = [&](cudnnTensorDescriptor_t in, void* from, cudnnTensorDescriptor_t dy, int algorithm = 0) {
        return cudnnConvolutionBackwardFilter(handle, &one, in, from, dy, y.data, c, cudnnConvolutionBwdFilterAlgo_t(algorithm), workspace, ROOM, &zero, f, w.data);
    };
    auto fused = [&](cudnnTensorDescriptor_t z, cudnnTensorDescriptor_t b, void* biases) {
        return cudnnConvolutionBiasActivationForward(handle, &one, x, x.data, f, w.data, c, cudnnConvolutionFwdAlgo_t(1), workspace, ROOM, &one, z, y.data, b, biases, activation(CUDNN_ACTIVATION_RELU), y, y.data);
    };
    TRY(forward(x, x.data, y, 0, &one, nullptr));
    TRY(forward(x, x.data, y, 0, nullptr));
    TRY(forward(nullptr, x.data, y));
    TRY(forward(x, nullptr, y));
    TRY(forward(x, x.data, y, 99));
    TRY(forward(x, x.data, y, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT));
    TRY(forward(x, x.data, wide));
    TRY(forward(thin, x.data, y));
    TRY(forward(x, x.data, single));
    TRY(forward(x, x.data, large));
    TRY(forward(deep, x.data, y));
    TRY(data(y, nullptr, x));
    TRY(data(y, y.data, x, 99));
    TRY(data(wide, y.data, x));
    TRY(data(y, y.data, thin));
    TRY(data(large, y.data, x));
    TRY(filter(x, nullptr, y));
    TRY(filter(x, x.data, y, 99));
    TRY(filter(x, x.data, wide));
    TRY(filter(thin, x.data, y));
    TRY(filter(x, x.data, large));
    TRY(fused(y, bias, nullptr));
    TRY(fused(y, tiny, bias.data));
    TRY(fused(large, bias, bias.data));
    TRY(cudnnConvolutionBackwardBias(handle, &one, x, x.data, &zero, bias, bias.data));
    TRY(cudnnConvolutionBackwardBias(handle, &one, y, y.data, &zero, single, single.data));
    int got[4], found;
    size_t bytes;
    cudnnConvolutionFwdAlgoPerf_t best;
    TRY(cudnnGetConvolution2dForwardOutputDim(c, thin, f, got, got, got, got));
    TRY(cudnnGetConvolution2dForwardOutputDim(c, tiny, f, got, got, got, got));
    TRY(cudnnGetConvolutionNdForwardOutputDim(c, deep, f, 4, got));
    TRY(cudnnGetConvolutionForwardWorkspaceSize(handle, x, f, c, large, cudnnConvolutionFwdAlgo_t(0), &bytes));
    TRY(cudnnGetConvolutionForwardAlgorithm_v7(handle, x, f, c, y, 0, &found, &best));
    TRY(cudnnGetConvolutionForwardAlgorithm_v7(handle, thin, f, c, y, 1, &found, &best));
    for (Tensor* output : {&x, &w, &y, &bias, &single}) output->check("refused convolutions' outputs", 0);
    TRY(cudnnSetConvolutionGroupCount(c, 2), forward(x, x.data, y));
}

inline void bad_layers() {
    Tensor x(FLOAT, {2, 4, 6, 6}), y(FLOAT, x.sizes), wide(DOUBLE, x.sizes), thin(FLOAT, {2, 3, 6, 6}), channels(FLOAT, {1, 4, 1, 1}), other(FLOAT, {1, 3, 1, 1}), doubles(DOUBLE, channels.sizes), pooled(FLOAT, {2, 4, 3, 3});
    void *in = x.data, *out = y.data, *p = channels.data;
    auto relu = activation(CUDNN_ACTIVATION_RELU);
    TRY(cudnnTransformTensor(handle, &one, thin, in, &zero, y, out));
    TRY(cudnnTransformTensor(handle, &one, x, nullptr, &zero, y, out));
    TRY(cudnnAddTensor(handle, &one, thin, in, &zero, y, out));
    TRY(cudnnAddTensor(handle, &one, doubles, in, &zero, y, out));
    TRY(cudnnAddTensor(handle, nullptr, x, in, &zero, y, out));
    TRY(cudnnSetTensor(handle, y, out, nullptr));
    TRY(cudnnScaleTensor(handle, y, nullptr, &one));
    cudnnOpTensorDescriptor_t o;
    cudnnCreateOpTensorDescriptor(&o), cudnnSetOpTensorDescriptor(o, CUDNN_OP_TENSOR_ADD, FLOAT, CUDNN_PROPAGATE_NAN);
    TRY(cudnnOpTensor(handle, o, &one, x, in, &one, thin, in, &zero, y, out));
    TRY(cudnnOpTensor(handle, o, &one, thin, in, &one, x, in, &zero, y, out));
    TRY(cudnnOpTensor(handle, o, &one, x, in, &one, wide, in, &zero, y, out));
    cudnnReduceTensorDescriptor_t r;
    cudnnCreateReduceTensorDescriptor(&r);
    cudnnSetReduceTensorDescriptor(r, CUDNN_REDUCE_TENSOR_MAX, FLOAT, CUDNN_PROPAGATE_NAN, CUDNN_REDUCE_TENSOR_FLATTENED_INDICES, CUDNN_32BIT_INDICES);
    TRY(cudnnReduceTensor(handle, r, p, 16, workspace, ROOM, &one, x, in, &zero, other, out));
    TRY(cudnnReduceTensor(handle, r, p, 4, workspace, ROOM, &one, x, in, &zero, channels, out));
    TRY(cudnnActivationForward(handle, relu, &one, thin, in, &zero, y, out));
    TRY(cudnnActivationForward(handle, relu, &one, wide, in, &zero, y, out));
    TRY(cudnnActivationForward(handle, nullptr, &one, x, in, &zero, y, out));
    TRY(cudnnActivationForward(handle, relu, &one, x, nullptr, &zero, y, out));
    TRY(cudnnActivationForward(handle, activation(CUDNN_ACTIVATION_IDENTITY), &one, x, in, &zero, y, out));
    TRY(cudnnActivationBackward(handle, relu, &one, x, in, thin, in, x, in, &zero, y, out));
    auto accurate = CUDNN_SOFTMAX_ACCURATE;
    auto across = CUDNN_SOFTMAX_MODE_CHANNEL;
    TRY(cudnnSoftmaxForward(handle, cudnnSoftmaxAlgorithm_t(9), across, &one, x, in, &zero, y, out));
    TRY(cudnnSoftmaxForward(handle, accurate, cudnnSoftmaxMode_t(9), &one, x, in, &zero, y, out));
    TRY(cudnnSoftmaxForward(handle, accurate, across, &one, thin, in, &zero, y, out));
    TRY(cudnnSoftmaxForward(handle, accurate, across, &one, wide, in, &zero, y, out));
    TRY(cudnnSoftmaxBackward(handle, accurate, across, &one, x, in, thin, in, &zero, y, out));
    cudnnPoolingDescriptor_t pool;
    cudnnCreatePoolingDescriptor(&pool), cudnnSetPooling2dDescriptor(pool, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0, 2, 2);
    TRY(cudnnPoolingForward(handle, pool, &one, thin, in, &zero, pooled, out));
    TRY(cudnnPoolingForward(handle, pool, &one, wide, in, &zero, pooled, out));
    TRY(cudnnPoolingForward(handle, pool, &one, x, in, &zero, x, workspace));
    TRY(cudnnPoolingForward(handle, pool, &one, x, in, &zero, Tensor(FLOAT, {2, 4, 4, 4}), workspace));
    TRY(cudnnPoolingBackward(handle, pool, &one, pooled, in, pooled, in, x, in, &zero, thin, out));
    cudnnLRNDescriptor_t l;
    cudnnCreateLRNDescriptor(&l);
    TRY(cudnnLRNCrossChannelForward(handle, l, CUDNN_LRN_CROSS_CHANNEL_DIM1, &one, thin, in, &zero, y, out));
    auto train = [&](int mode, cudnnTensorDescriptor_t from, cudnnTensorDescriptor_t parameters, void* scale, void* running, void* saved, double epsilon = 1e-3) {
        return cudnnBatchNormalizationForwardTraining(handle, cudnnBatchNormMode_t(mode), &one, &zero, from, in, y, out, parameters, scale, p, 0.1, running, p, epsilon, saved, p);
    };
    TRY(train(9, x, channels, p, p, p));
    TRY(train(0, x, channels, p, p, p));
    TRY(train(1, thin, channels, p, p, p));
    TRY(train(1, wide, channels, p, p, p));
    TRY(train(1, x, other, p, p, p));
    TRY(train(1, x, doubles, p, p, p));
    TRY(train(1, x, channels, nullptr, p, p));
    TRY(train(1, x, channels, p, p, nullptr));
    TRY(train(1, x, channels, p, p, p, -1));
    auto spatial = CUDNN_BATCHNORM_SPATIAL;
    TRY(cudnnBatchNormalizationForwardInference(handle, spatial, &one, &zero, x, in, y, out, other, p, p, p, p, 1e-3));
    TRY(cudnnBatchNormalizationForwardInference(handle, spatial, &one, &zero, x, in, y, out, channels, p, p, nullptr, p, 1e-3));
    TRY(cudnnBatchNormalizationBackward(handle, spatial, &one, &zero, &one, &zero, x, in, thin, in, y, out, channels, p, p, p, 1e-3, p, p));
    TRY(cudnnBatchNormalizationBackward(handle, spatial, &one, &zero, &one, &zero, x, in, x, in, y, out, channels, p, p, p, 1e-3, nullptr, p));
    TRY(cudnnDeriveBNTensorDescriptor(other, x, cudnnBatchNormMode_t(9)));
    for (Tensor* output : {&y, &channels}) output->check("refused layers' outputs", 0);
    TRY(cudnnLRNCrossChannelForward(handle, l, cudnnLRNMode_t(9), &one, x, in, &zero, y, out));
    TRY(train(1, x, channels, p, nullptr, p));
}

// What each choice about NaN makes of a 1 and a NaN.
inline void not_numbers() {
    Tensor x(FLOAT, {1, 1, 1, 2}), y(FLOAT, x.sizes), single(FLOAT, {1, 1, 1, 1});
    x.fill([](auto& i) { return i[3] ? NAN : 1; });
    for (auto nans : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
        auto show = [&](const char* name, Tensor& out) { printf("%s with NaN option %d: %g\n", name, nans, abs(out.download().back())); };
        cudnnActivationForward(handle, activation(CUDNN_ACTIVATION_RELU, 0, nans), &one, x, x.data, &zero, y, y.data);
        show("ReLU", y);
        cudnnPoolingDescriptor_t pool;
        cudnnCreatePoolingDescriptor(&pool), cudnnSetPooling2dDescriptor(pool, CUDNN_POOLING_MAX, nans, 1, 2, 0, 0, 1, 1);
        cudnnPoolingForward(handle, pool, &one, x, x.data, &zero, single, single.data), show("pooling", single);
        cudnnReduceTensorDescriptor_t r;
        cudnnCreateReduceTensorDescriptor(&r);
        cudnnSetReduceTensorDescriptor(r, CUDNN_REDUCE_TENSOR_MAX, FLOAT, nans, CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES);
        cudnnReduceTensor(handle, r, nullptr, 0, workspace, ROOM, &one, x, x.data, &zero, single, single.data);
        show("reduction", single);
    }
}

inline void bad_graphs() {
    Problem p(FLOAT, Geometry(2, SMALL, 8), NCHW);
    Tensor longer(FLOAT, {p.y.sizes[0], p.y.sizes[1], p.y.sizes[2] + 1, p.y.sizes[3]}), odd(FLOAT, {p.x.sizes[0], 5, p.x.sizes[2], p.x.sizes[3]});
    auto first = [](Descriptor) { return std::exchange(Node::failure, 0); };
    auto tensor = [] { return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR); };
    Node x = node(p.x, 'x'), w = node(p.w, 'w'), y = node(p.y, 'y'), geometry = node(p.geometry, FLOAT);
    Blend plain(FLOAT, 1, 0);
    int64_t value[8], found;
    TRY(first(Node(cudnnBackendDescriptorType_t(999))));
    TRY(cudnnBackendFinalize(nullptr));
    TRY(cudnnBackendFinalize(x));
    TRY(first(tensor().done()));
    TRY(first(tensor().set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1})));
    TRY(first(tensor().set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_FLOAT, 1.f)));
    TRY(first(tensor().set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {1, 2})));
    TRY(cudnnBackendSetAttribute(tensor(), CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, nullptr));
    TRY(first(x.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {1})));
    TRY(first(unfinished(p.x, 1).set(CUDNN_ATTR_TENSOR_DIMENSIONS, {1, 0, 1, 1}).done()));
    TRY(first(unfinished(p.x, 1).set(CUDNN_ATTR_TENSOR_STRIDES, {1, 1}).done()));
    TRY(cudnnBackendGetAttribute(tensor(), CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &found, value));
    TRY(cudnnBackendGetAttribute(x, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_FLOAT, 1, &found, value));
    TRY(cudnnBackendGetAttribute(x, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 1, &found, value));
    TRY(cudnnBackendGetAttribute(x, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 8, &found, value));
    printf("%d dimensions, with %d channels\n", int(found), int(value[1]));
    TRY(first(Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR).done()));
    TRY(first(Node(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR).done()));
    TRY(first(convolution(0, geometry, plain, unfinished(p.x, 'x'), w, y)));
    TRY(first(convolution(0, x, plain, x, w, y)));
    TRY(first(convolution(0, geometry, plain, x, w, node(longer, 'y'))));
    TRY(first(convolution(0, geometry, plain, node(odd, 'x'), w, y)));
    TRY(first(Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR).done()));
    Node graph = graph_of({convolution(0, geometry, plain, x, w, y)});
    TRY(first(Node(CUDNN_BACKEND_ENGINE_DESCRIPTOR).link(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {9999}).done()));
    TRY(first(Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR).done()));
    TRY(first(pack_of({'x', 'w'}, {p.x.data})));
    Descriptor plan = plan_of(graph);
    TRY(cudnnBackendExecute(nullptr, plan, pack_of({'x', 'w', 'y'}, {p.x.data, p.w.data, p.y.data})));
    TRY(cudnnBackendExecute(handle, plan, Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)));
    TRY(cudnnBackendExecute(handle, plan, pack_of({'x', 'y'}, {p.x.data, p.y.data})));
    p.y.check("refused graphs' outputs", 0);
}
