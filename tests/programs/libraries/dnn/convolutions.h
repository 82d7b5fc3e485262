// Convolutions, through the functions that name them.
#pragma once
#include "tensor.h"

// A wide convolution has channels for several tiles, and a long one has pixels for many.
enum Extent { SMALL, WIDE, LONG };

struct Geometry {
    Sizes x, w, y, before, after, stride, dilation;
    int groups;
    cudnnConvolutionMode_t mode;

    Geometry(int rank, Extent extent, int multiple = 1) {
        bool is_wide = extent == WIDE;
        bool is_depthwise = multiple == 1 && pick(0, 4) == 0;
        groups = is_depthwise ? pick(2, is_wide ? 70 : 20) : multiple > 1 || pick(0, 2) ? 1 : pick(2, 3);
        auto channels = [&] { return is_depthwise ? 1 : multiple * pick(1, (is_wide ? 90 / groups : 8) / multiple); };
        int c = channels(), k = channels(), n = pick(1, 3);
        x = {n, c * groups}, w = {k * groups, c}, y = {n, k * groups};
        mode = multiple > 1 || pick(0, 3) ? CUDNN_CROSS_CORRELATION : CUDNN_CONVOLUTION;
        for (int axis = 0; axis < rank; axis++) {
            w.push_back(pick(1, rank == 3 || is_wide ? 3 : 4)), before.push_back(pick(0, w.back() - 1));
            stride.push_back(pick(0, 1) ? 1 : pick(2, 3)), dilation.push_back(pick(0, 3) ? 1 : 2);
            int reach = (w.back() - 1) * dilation.back() + 1;
            x.push_back(reach + (extent == LONG ? pick(30, 40) : pick(0, rank == 3 || is_wide ? 3 : 11)));
            y.push_back((x.back() + 2 * before.back() - reach) / stride.back() + 1);
        }
        after = before;
    }

    // Visits the indices in x, w and y of each term.
    template <class Visit>
    void terms(Visit visit) const {
        Sizes taps = w, in_x = x, in_w = w;
        taps[0] = 1;
        each(y, [&](auto& in_y) {
            each(taps, [&](auto& tap) {
                in_x[0] = in_y[0], in_x[1] = in_y[1] / (y[1] / groups) * w[1] + tap[1], in_w[0] = in_y[1],
                in_w[1] = tap[1];
                for (size_t a = 2; a < x.size(); a++) {
                    in_x[a] = in_y[a] * stride[a - 2] + tap[a] * dilation[a - 2] - before[a - 2];
                    in_w[a] = mode == CUDNN_CONVOLUTION ? w[a] - 1 - tap[a] : tap[a];
                    if (in_x[a] < 0 || in_x[a] >= x[a]) return;
                }
                visit(in_x, in_w, in_y);
            });
        });
    }
};

// The tensors of a convolution, and the sums that give each from the other two.
struct Problem {
    Geometry geometry;
    Tensor x, w, y;
    Sums dx, dw, result;

    Problem(Type type, const Geometry& geometry, Layout layout)
        : geometry(geometry),
          x(type, geometry.x, layout),
          w(type, geometry.w, layout == NHWC ? NHWC : NCHW),
          y(type, geometry.y, layout),
          dx(x),
          dw(w),
          result(y) {
        geometry.terms(
            [&](auto& i, auto& j, auto& k) { result[k] += x[i] * w[j], dx[i] += y[k] * w[j], dw[j] += x[i] * y[k]; });
    }
};

struct Descriptors {
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;

    explicit Descriptors(const Problem& problem) {
        const Geometry& g = problem.geometry;
        cudnnCreateFilterDescriptor(&filter), cudnnCreateConvolutionDescriptor(&convolution);
        auto format = problem.w.layout == NHWC ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
        cudnnSetFilterNdDescriptor(filter, problem.w.type, format, g.w.size(), g.w.data());
        cudnnSetConvolutionNdDescriptor(convolution, g.stride.size(), g.before.data(), g.stride.data(),
                                        g.dilation.data(), g.mode, working(problem.w.type));
        cudnnSetConvolutionGroupCount(convolution, g.groups);
        if (problem.w.type == FLOAT) cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH);
    }
    ~Descriptors() { cudnnDestroyFilterDescriptor(filter), cudnnDestroyConvolutionDescriptor(convolution); }
};

constexpr size_t ROOM = 1 << 28;
inline void* workspace;

inline void convolve(Type type, int rank, Extent extent) {
    Geometry geometry(rank, extent);
    // NVIDIA's library has no doubles with channels last.
    Layout layout = Layout(type == DOUBLE ? 2 * pick(0, 1) : pick(0, 2));
    Problem p(type, geometry, layout);
    Descriptors d(p);
    Tensor dx(type, geometry.x, layout), dw(type, geometry.w, p.w.layout), y(type, geometry.y, layout);
    Blend blend(type);
    dx.spoil(blend), dw.spoil(blend), y.spoil(blend);
    Sizes sizes(rank + 2);
    int found, status = cudnnGetConvolutionNdForwardOutputDim(d.convolution, p.x, d.filter, rank + 2, sizes.data());
    tally.add("convolution's size", status, sizes != geometry.y, 0);

    cudnnConvolutionFwdAlgoPerf_t forward;
    cudnnGetConvolutionForwardAlgorithm_v7(handle, p.x, d.filter, d.convolution, y, 1, &found, &forward);
    y.expect(p.result, blend);
    y.check("convolution",
            cudnnConvolutionForward(handle, blend.alpha, p.x, p.x.data, d.filter, p.w.data, d.convolution, forward.algo,
                                    workspace, ROOM, blend.beta, y, y.data));

    cudnnConvolutionBwdDataAlgoPerf_t data;
    cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, d.filter, p.y, d.convolution, dx, 1, &found, &data);
    dx.expect(p.dx, blend);
    dx.check("convolution's data gradient",
             cudnnConvolutionBackwardData(handle, blend.alpha, d.filter, p.w.data, p.y, p.y.data, d.convolution,
                                          data.algo, workspace, ROOM, blend.beta, dx, dx.data));

    cudnnConvolutionBwdFilterAlgoPerf_t filter;
    cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, p.x, p.y, d.convolution, d.filter, 1, &found, &filter);
    dw.expect(p.dw, blend);
    dw.check("convolution's filter gradient",
             cudnnConvolutionBackwardFilter(handle, blend.alpha, p.x, p.x.data, p.y, p.y.data, d.convolution,
                                            filter.algo, workspace, ROOM, blend.beta, d.filter, dw.data));
}

inline Sizes per_channel(const Sizes& sizes) {
    Sizes channels(sizes.size(), 1);
    channels[1] = sizes[1];
    return channels;
}

inline void bias_gradient(Type type) {
    Sizes sizes = any_sizes(pick(4, 5), 9);
    Tensor dy(type, sizes, Layout(pick(0, 1))), db(type, per_channel(sizes));
    Blend blend(type);
    Sums sums(db);
    each(sizes, [&](auto& i) { sums[i] += dy[i]; });
    db.expect(sums, blend);
    db.check("bias gradient", cudnnConvolutionBackwardBias(handle, blend.alpha, dy, dy.data, blend.beta, db, db.data));
}

// Unlike `captured`, this gives the handle its stream beforehand, as NVIDIA's library needs.
inline int in_a_graph(const std::function<int()>& work) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream), cudnnSetStream(handle, stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    int status = work();
    status |= cudaStreamEndCapture(stream, &graph), cudnnSetStream(handle, 0);
    return status ? status : cudaGraphInstantiate(&executable, graph) || cudaGraphLaunch(executable, stream);
}

inline void fused(Type type, bool is_captured) {
    Problem p(type, Geometry(2, pick(0, 3) ? SMALL : WIDE, 8), Layout(pick(0, 1)));
    Descriptors d(p);
    Tensor other(type, p.y.sizes, p.y.layout), bias(type, per_channel(p.y.sizes)), &z = pick(0, 1) ? other : p.y;
    Blend blend(type);
    bool has_relu = pick(0, 1);
    auto last = activation(has_relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY);
    auto run = [&] {
        return cudnnConvolutionBiasActivationForward(handle, blend.alpha, p.x, p.x.data, d.filter, p.w.data,
                                                     d.convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                                     workspace, ROOM, blend.beta, z, z.data, bias, bias.data, last, p.y,
                                                     p.y.data);
    };
    // NVIDIA's library sets itself up at a first call, which cannot be captured.
    if (is_captured) run(), cudaDeviceSynchronize(), p.y.upload();
    p.y.expect([&](auto& i) {
        double sum = blend.alpha.value * p.result[i] + blend.beta.value * z[i] + bias[i];
        return has_relu ? std::max(sum, 0.0) : sum;
    });
    p.y.check(is_captured ? "captured convolution" : "fused convolution", is_captured ? in_a_graph(run) : run());
}

// Programs time the algorithms, and ask how much room the best one needs.
inline void search() {
    Problem p(FLOAT, Geometry(2, SMALL), NCHW);
    Descriptors d(p);
    cudnnConvolutionFwdAlgoPerf_t best[8];
    int found = 0,
        status = cudnnFindConvolutionForwardAlgorithm(handle, p.x, d.filter, d.convolution, p.y, 8, &found, best);
    size_t room = -1;
    status |= cudnnGetConvolutionForwardWorkspaceSize(handle, p.x, d.filter, d.convolution, p.y, best->algo, &room);
    tally.add("search", status | best->status, found < 1 || !(best->time > 0) || room > ROOM, 0);
}

inline void convolutions() {
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 10, [](Type type) { convolve(type, 2, SMALL); });
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 4, [](Type type) { convolve(type, 3, SMALL); });
    for_types({FLOAT, FLOAT, DOUBLE, HALF}, 2, [](Type type) { convolve(type, 2, WIDE); });
    for_types({FLOAT, FLOAT, HALF}, 2, [](Type type) { convolve(type, 2, LONG); });
    for_types({FLOAT, DOUBLE, HALF}, 4, bias_gradient);
    for_types({FLOAT, HALF}, 5, [](Type type) { fused(type, false); });
    fused(FLOAT, true), search();
}
