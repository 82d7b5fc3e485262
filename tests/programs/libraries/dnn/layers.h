// Operations on tensors, activations, softmax, pooling and normalisation.
#pragma once
#include "convolutions.h"

inline Sizes broadcast(Sizes sizes) {
    for (int& size : sizes) size = pick(0, 1) ? size : 1;
    return sizes;
}

inline void arithmetic(Type type) {
    Sizes sizes = any_sizes(pick(4, 5));
    sizes.back() = pick(1, 40);
    Layout layout = Layout(pick(0, 1));
    Tensor a(type, sizes, layout), c(type, sizes, layout), other(type, sizes, Layout(pick(0, 2)));
    Tensor b(type, broadcast(sizes), layout), bias(type, per_channel(sizes));
    Blend blend(type);
    other.spoil(blend), other.expect([&](auto& i) { return a[i]; }, blend);
    other.check("transform", cudnnTransformTensor(handle, blend.alpha, a, a.data, blend.beta, other, other.data));
    c.expect([&](auto& i) { return bias[i]; }, blend);
    c.check("add", cudnnAddTensor(handle, blend.alpha, bias, bias.data, blend.beta, c, c.data));
    c.expect([&](auto& i) { return c[i] * 0.5; });
    c.check("scale", cudnnScaleTensor(handle, c, c.data, Factor(type, 0.5)));

    cudnnOpTensorDescriptor_t descriptor;
    cudnnCreateOpTensorDescriptor(&descriptor);
    for (int op = CUDNN_OP_TENSOR_ADD; op <= CUDNN_OP_TENSOR_NOT; op++) {
        cudnnSetOpTensorDescriptor(descriptor, cudnnOpTensorOp_t(op), working(type), CUDNN_PROPAGATE_NAN);
        if (op == CUDNN_OP_TENSOR_SQRT) a.fill([&](auto& i) { return fabs(a[i]); });
        c.expect(
            [&](auto& i) {
                double x = blend.alpha.value * a[i], y = 2 * b[i];
                return std::array{x + y, x * y, fmin(x, y), fmax(x, y), sqrt(x), 1 - x}[op];
            },
            {type, 1, blend.beta.value});
        c.check("operation " + std::to_string(op), cudnnOpTensor(handle, descriptor, blend.alpha, a, a.data,
                                                                 Factor(type, 2), b, b.data, blend.beta, c, c.data));
        c.accept();
    }
    cudnnDestroyOpTensorDescriptor(descriptor);

    other.expect([](auto&) { return 0.25; });
    other.check("set", cudnnSetTensor(handle, other, other.data, Factor(type, 0.25)));
}

inline void reductions(Type type) {
    Sizes sizes = any_sizes(4, 4);
    int longest = pick(0, 3);
    sizes[longest] = pick(2, 200);
    Sizes kept = broadcast(sizes);
    kept[longest] = pick(0, 2) || count(kept) / kept[longest] == count(sizes) / sizes[longest] ? 1 : sizes[longest];
    Tensor a(type, sizes), c(type, kept);
    cudnnReduceTensorDescriptor_t descriptor;
    cudnnCreateReduceTensorDescriptor(&descriptor);
    for (int op = CUDNN_REDUCE_TENSOR_ADD; op <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS; op++) {
        bool has_indices = op >= CUDNN_REDUCE_TENSOR_MIN && op <= CUDNN_REDUCE_TENSOR_AMAX;
        cudnnSetReduceTensorDescriptor(descriptor, cudnnReduceTensorOp_t(op), working(type), CUDNN_PROPAGATE_NAN,
                                       cudnnReduceTensorIndices_t(has_indices), CUDNN_32BIT_INDICES);
        std::vector<std::vector<double>> terms(count(kept));
        each(sizes, [&](auto& i) { terms[c.offset(i)].push_back(a[i]); });
        Array<int> indices(count(kept));
        Blend blend = has_indices ? Blend(type, 1, 0) : Blend(type);
        c.expect(
            [&](auto& i) {
                auto& all = terms[c.offset(i)];
                double r = std::array<double, 9>{0, 1, 9, -9, -9, 0, 0, 0, 1}[op];
                for (size_t at = 0; at < all.size(); at++) {
                    double x = all[at], before = r;
                    r = std::array{
                        r + x,       r * x,     fmin(r, x),   fmax(r, x), fmax(r, fabs(x)), r + x / all.size(),
                        r + fabs(x), r + x * x, x ? r * x : r}[op];
                    if (has_indices && r != before) indices[c.offset(i)] = at;
                }
                return op == CUDNN_REDUCE_TENSOR_NORM2 ? sqrt(r) : r;
            },
            blend);
        size_t bytes = 0;
        int status = cudnnGetReductionIndicesSize(handle, descriptor, a, c, &bytes);
        status |= cudnnReduceTensor(handle, descriptor, indices, bytes, workspace, ROOM, blend.alpha, a, a.data,
                                    blend.beta, c, c.data);
        c.check("reduction " + std::to_string(op), status), c.accept();
        tally.add("reduction's indices", 0, indices.error(), 0);
    }
    cudnnDestroyReduceTensorDescriptor(descriptor);
}

inline void activations(Type type) {
    Sizes sizes = any_sizes(pick(4, 5));
    Layout layout = Layout(pick(0, 2));
    for (int mode : {0, 1, 2, 3, 4, 6}) {
        Tensor x(type, sizes, layout), y(type, sizes, layout), dy(type, sizes, layout), dx(type, sizes, layout);
        auto descriptor = activation(cudnnActivationMode_t(mode), 0.5);
        cudnnSetActivationDescriptorSwishBeta(descriptor, 1.5);
        auto sigmoid = [](double x) { return 1 / (1 + exp(-x)); };
        Blend blend(type), plain(type, 1, 0);
        auto forward = [&](const Blend& blend) {
            y.expect(
                [&](auto& i) {
                    double v = x[i];
                    return std::array{
                        sigmoid(v), fmax(v, 0),          tanh(v), fmin(fmax(v, 0), 0.5), v > 0 ? v : 0.5 * expm1(v),
                        v,          v * sigmoid(1.5 * v)}[mode];
                },
                blend);
            y.check("activation " + std::to_string(mode),
                    cudnnActivationForward(handle, descriptor, blend.alpha, x, x.data, blend.beta, y, y.data));
        };
        forward(blend), forward(plain), y.accept();
        dx.expect(
            [&](auto& i) {
                double v = x[i], r = y[i], s = sigmoid(1.5 * v);
                return dy[i] * std::array<double, 7>{r * (1 - r),
                                                     1. * (v > 0),
                                                     1 - r * r,
                                                     1. * (v > 0 && v <= 0.5),
                                                     v >= 0 ? 1 : r + 0.5,
                                                     1,
                                                     s + 1.5 * v * s * (1 - s)}[mode];
            },
            blend);
        dx.check("activation's gradient " + std::to_string(mode),
                 cudnnActivationBackward(handle, descriptor, blend.alpha, y, y.data, dy, dy.data, x, x.data, blend.beta,
                                         dx, dx.data));
        cudnnDestroyActivationDescriptor(descriptor);
    }
}

inline void softmax(Type type) {
    Sizes sizes = any_sizes(4, 4), kept = sizes;
    sizes[1] = pick(0, 2) ? pick(1, 12) : pick(100, 300), kept[1] = 1;
    auto algorithm = cudnnSoftmaxAlgorithm_t(pick(0, 2));
    auto mode = cudnnSoftmaxMode_t(pick(0, 1));
    if (mode == CUDNN_SOFTMAX_MODE_INSTANCE) kept[2] = kept[3] = 1;
    Layout layout = Layout(pick(0, 1));
    Tensor x(type, sizes, layout), y(type, sizes, layout), dy(type, sizes, layout), dx(type, sizes, layout),
        line(type, kept);
    bool is_log = algorithm == CUDNN_SOFTMAX_LOG;
    double shift = algorithm == CUDNN_SOFTMAX_FAST ? 0 : 100;
    x.fill([&](auto& i) { return 4 * x[i] + shift; });
    Sums total(line), slope(line);
    each(sizes, [&](auto& i) { total[i] += exp(x[i] - shift); });
    Blend blend(type);
    for (const Blend& blend : {blend, Blend(type, 1, 0)}) {
        y.expect([&](auto& i) { return is_log ? x[i] - shift - log(total[i]) : exp(x[i] - shift) / total[i]; }, blend);
        y.check("softmax", cudnnSoftmaxForward(handle, algorithm, mode, blend.alpha, x, x.data, blend.beta, y, y.data));
    }
    y.accept();
    each(sizes, [&](auto& i) { slope[i] += is_log ? dy[i] : dy[i] * y[i]; });
    dx.expect([&](auto& i) { return is_log ? dy[i] - exp(y[i]) * slope[i] : y[i] * (dy[i] - slope[i]); }, blend);
    dx.check("softmax's gradient", cudnnSoftmaxBackward(handle, algorithm, mode, blend.alpha, y, y.data, dy, dy.data,
                                                        blend.beta, dx, dx.data));
}

inline void pooling(Type type) {
    int rank = pick(2, 3);
    Sizes window = any_sizes(rank, 3), stride = any_sizes(rank, 3), padding, in = any_sizes(2), out = in;
    for (int a = 0; a < rank; a++) {
        padding.push_back(pick(0, window[a] / 2)), in.push_back(window[a] + pick(0, 6));
        out.push_back((in.back() + 2 * padding[a] - window[a]) / stride[a] + 1);
    }
    Layout layout = Layout(pick(0, 1));
    cudnnPoolingDescriptor_t descriptor;
    cudnnCreatePoolingDescriptor(&descriptor);
    for (int mode = 0; mode < 4; mode++) {
        cudnnSetPoolingNdDescriptor(descriptor, cudnnPoolingMode_t(mode), CUDNN_PROPAGATE_NAN, rank, window.data(),
                                    padding.data(), stride.data());
        Sizes sizes(rank + 2);
        int status = cudnnGetPoolingNdForwardOutputDim(descriptor, Tensor(type, in), rank + 2, sizes.data());
        tally.add("pooling's size", status, sizes != out, 0);
        Tensor x(type, in, layout), y(type, out, layout), dy(type, out, layout), dx(type, in, layout);
        Sums result(y), gradient(dx);
        each(out, [&](auto& o) {
            std::vector<Sizes> inside;
            each(window, [&](auto& tap) {
                Sizes i = o;
                for (int a = 0; a < rank; a++)
                    if (unsigned(i[a + 2] = o[a + 2] * stride[a] + tap[a] - padding[a]) >= unsigned(in[a + 2])) return;
                inside.push_back(i);
            });
            // Of equal maxima, the first takes the gradient.
            if (mode == 0 || mode == 3)
                inside = {*max_element(inside.begin(), inside.end(), [&](auto& i, auto& j) { return x[i] < x[j]; })};
            double share = 1.0 / (mode == 1 ? count(window) : inside.size());
            for (auto& i : inside) result[o] += x[i] * share, gradient[i] += dy[o] * share;
        });
        Blend blend(type);
        for (const Blend& blend : {blend, Blend(type, 1, 0)}) {
            y.expect(result, blend);
            y.check("pooling " + std::to_string(mode),
                    cudnnPoolingForward(handle, descriptor, blend.alpha, x, x.data, blend.beta, y, y.data));
        }
        dx.expect(gradient, blend);
        dx.check("pooling's gradient " + std::to_string(mode),
                 cudnnPoolingBackward(handle, descriptor, blend.alpha, y, y.data, dy, dy.data, x, x.data, blend.beta,
                                      dx, dx.data));
    }
    cudnnDestroyPoolingDescriptor(descriptor);
}

inline void local_response(Type type) {
    Sizes sizes = any_sizes(4, 9);
    int n = pick(1, 7);
    double alpha = 1.5, beta = 0.75, k = 2;
    cudnnLRNDescriptor_t descriptor;
    cudnnCreateLRNDescriptor(&descriptor), cudnnSetLRNDescriptor(descriptor, n, alpha, beta, k);
    Tensor x(type, sizes), y(type, sizes), dy(type, sizes), dx(type, sizes);
    Sums result(y), gradient(dx);
    each(sizes, [&](auto& i) {
        std::vector<Sizes> near;
        double base = k;
        for (int c = std::max(i[1] - (n - 1) / 2, 0); c <= std::min(i[1] + n / 2, sizes[1] - 1); c++)
            near.push_back({i[0], c, i[2], i[3]}), base += alpha / n * pow(x[near.back()], 2);
        result[i] = x[i] * pow(base, -beta), gradient[i] += dy[i] * pow(base, -beta);
        for (auto& j : near) gradient[j] -= 2 * alpha * beta / n * x[j] * dy[i] * result[i] / base;
    });
    Blend blend(type);
    auto mode = CUDNN_LRN_CROSS_CHANNEL_DIM1;
    for (const Blend& blend : {blend, Blend(type, 1, 0)}) {
        y.expect(result, blend);
        y.check("LRN",
                cudnnLRNCrossChannelForward(handle, descriptor, mode, blend.alpha, x, x.data, blend.beta, y, y.data));
    }
    dx.expect(gradient, blend);
    dx.check(n % 2 ? "LRN's gradient" : "LRN's gradient in even windows",
             cudnnLRNCrossChannelBackward(handle, descriptor, mode, blend.alpha, y, y.data, dy, dy.data, x, x.data,
                                          blend.beta, dx, dx.data));
    cudnnDestroyLRNDescriptor(descriptor);
}

// With `ops`, through the Ex forms, which NVIDIA's library has only for halves with channels last.
inline void batch_norm(Type type, cudnnBatchNormOps_t ops) {
    Sizes sizes = any_sizes(ops ? 4 : pick(4, 5), 5);
    sizes[0] += 3, sizes[1] = ops ? 8 * sizes[1] : pick(1, 20), sizes[3] = pick(1, 30);
    auto mode = ops ? CUDNN_BATCHNORM_SPATIAL_PERSISTENT : cudnnBatchNormMode_t(pick(0, 2));
    Layout layout = ops ? NHWC : mode == CUDNN_BATCHNORM_PER_ACTIVATION ? NCHW : Layout(pick(0, 1));
    Sizes kept = mode == CUDNN_BATCHNORM_PER_ACTIVATION ? sizes : per_channel(sizes);
    kept[0] = 1;
    Type wide = working(type);
    Tensor x(type, sizes, layout), y(type, sizes, layout), z(type, sizes, layout), dy(type, sizes, layout),
        dx(type, sizes, layout), dz(type, sizes, layout);
    Tensor scale(wide, kept), bias(wide, kept), running_mean(wide, kept), running_variance(wide, kept),
        mean(wide, kept), inverse(wide, kept), dscale(wide, kept), dbias(wide, kept);
    cudnnDeriveBNTensorDescriptor(scale, x, mode);
    running_variance.fill([&](auto& i) { return fabs(running_variance[i]) + 0.5; });
    double epsilon = 0.01, momentum = 0.25, m = count(sizes) / count(kept);
    Blend plain(type, 1, 0), blend = ops ? plain : Blend(type), parameters = ops ? plain : Blend(type);
    y.expect(
        [&](auto& i) { return scale[i] * (x[i] - running_mean[i]) / sqrt(running_variance[i] + epsilon) + bias[i]; },
        blend);
    y.check("batch norm's inference", cudnnBatchNormalizationForwardInference(
                                          handle, mode, blend.alpha, blend.beta, x, x.data, y, y.data, scale,
                                          scale.data, bias.data, running_mean.data, running_variance.data, epsilon));
    y.accept();

    Sums average(mean), variance(mean), along(mean), total(mean);
    each(sizes, [&](auto& i) { average[i] += x[i] / m; });
    each(sizes, [&](auto& i) { variance[i] += pow(x[i] - average[i], 2) / m; });
    mean.expect(average), inverse.expect([&](auto& i) { return 1 / sqrt(variance[i] + epsilon); });
    running_mean.expect(average, {wide, momentum, 1 - momentum});
    running_variance.expect(variance, {wide, momentum * m / (m - 1), 1 - momentum});
    auto normal = [&](auto& i) { return (x[i] - mean[i]) * inverse[i]; };
    bool adds = ops == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION, is_extended = ops || pick(0, 1),
         is_saved = is_extended || pick(0, 1);
    y.expect([&](auto& i) { return fmax(scale[i] * normal(i) + bias[i] + adds * z[i], ops ? 0 : -INFINITY); }, blend);
    auto relu = ops ? activation(CUDNN_ACTIVATION_RELU) : nullptr;
    size_t bytes = 0;
    int status = cudnnGetBatchNormalizationTrainingExReserveSpaceSize(handle, mode, ops, relu, x, &bytes);
    Array<float> reserve(bytes / 4 + 1);
    status |= is_extended
                  ? cudnnBatchNormalizationForwardTrainingEx(
                        handle, mode, ops, blend.alpha, blend.beta, x, x.data, adds ? z.descriptor : nullptr,
                        adds ? z.data : nullptr, y, y.data, scale, scale.data, bias.data, momentum, running_mean.data,
                        running_variance.data, epsilon, mean.data, inverse.data, relu, workspace, ROOM, reserve, bytes)
                  : cudnnBatchNormalizationForwardTraining(handle, mode, blend.alpha, blend.beta, x, x.data, y, y.data,
                                                           scale, scale.data, bias.data, momentum, running_mean.data,
                                                           running_variance.data, epsilon, mean.data, inverse.data);
    y.check("batch norm", status), y.accept();
    for (Tensor* statistic : {&mean, &inverse, &running_mean, &running_variance})
        statistic->check("batch norm's statistics", 0, type);

    auto passed = [&](auto& i) { return ops && y[i] <= 0 ? 0 : dy[i]; };
    each(sizes, [&](auto& i) { along[i] += passed(i) * normal(i), total[i] += passed(i); });
    dscale.expect(along, parameters), dbias.expect(total, parameters);
    dx.expect([&](auto& i) { return scale[i] * inverse[i] * (passed(i) - total[i] / m - normal(i) * along[i] / m); },
              blend);
    if (adds) dz.expect(passed);
    status = is_extended ? cudnnBatchNormalizationBackwardEx(
                               handle, mode, ops, blend.alpha, blend.beta, parameters.alpha, parameters.beta, x, x.data,
                               y, y.data, dy, dy.data, adds ? dz.descriptor : nullptr, adds ? dz.data : nullptr, dx,
                               dx.data, scale, scale.data, bias.data, dscale.data, dbias.data, epsilon, mean.data,
                               inverse.data, relu, workspace, ROOM, reserve, bytes)
                         : cudnnBatchNormalizationBackward(
                               handle, mode, blend.alpha, blend.beta, parameters.alpha, parameters.beta, x, x.data, dy,
                               dy.data, dx, dx.data, scale, scale.data, dscale.data, dbias.data, epsilon,
                               is_saved ? mean.data : nullptr, is_saved ? inverse.data : nullptr);
    for (Tensor* gradient : {&dx, &dz, &dscale, &dbias}) gradient->check("batch norm's gradients", status, type);
}

inline void layers() {
    for_types({FLOAT, DOUBLE, HALF}, 3, arithmetic);
    for_types({FLOAT, DOUBLE, HALF}, 3, reductions);
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 2, activations);
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 5, softmax);
    for_types({FLOAT, DOUBLE, HALF}, 4, pooling);
    for_types({FLOAT, DOUBLE, HALF}, 3, local_response);
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 5, [](Type type) { batch_norm(type, CUDNN_BATCHNORM_OPS_BN); });
    for (int ops : {1, 1, 2, 2}) batch_norm(HALF, cudnnBatchNormOps_t(ops));
}
