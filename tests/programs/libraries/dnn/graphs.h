// The graph API, used as cudnn-frontend uses it.
#pragma once
#include "convolutions.h"

using Descriptor = cudnnBackendDescriptor_t;
using Longs = std::vector<int64_t>;

// Builds a descriptor. It adds each status to `failure`.
struct Node {
    static inline int failure;
    Descriptor self;

    explicit Node(cudnnBackendDescriptorType_t kind) { note(cudnnBackendCreateDescriptor(kind, &self)); }
    static void note(int status) { failure = failure ? failure : status; }
    operator Descriptor() const { return self; }

    template <class T>
    Node& set(int name, cudnnBackendAttributeType_t type, const std::vector<T>& values) {
        note(cudnnBackendSetAttribute(self, cudnnBackendAttributeName_t(name), type, values.size(), values.data()));
        return *this;
    }
    template <class T>
    Node& set(int name, cudnnBackendAttributeType_t type, T value) {
        note(cudnnBackendSetAttribute(self, cudnnBackendAttributeName_t(name), type, 1, &value));
        return *this;
    }
    Node& set(int name, const Sizes& values) {
        return set(name, CUDNN_TYPE_INT64, Longs(values.begin(), values.end()));
    }
    Node& link(int name, Descriptor other) { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other); }
    Node& factor(int name, const Factor& factor) {
        return factor.is_double ? set(name, CUDNN_TYPE_DOUBLE, factor.value)
                                : set(name, CUDNN_TYPE_FLOAT, factor.narrow);
    }
    Node& done() { return note(cudnnBackendFinalize(self)), *this; }
};

inline Node unfinished(const Tensor& tensor, int id, bool is_virtual = false) {
    return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, is_virtual ? FLOAT : tensor.type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual);
}
inline Node node(const Tensor& tensor, int id, bool is_virtual = false) {
    return unfinished(tensor, id, is_virtual).done();
}

inline Node node(const Geometry& g, Type type) {
    return Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, working(type))
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, g.mode)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {int(g.stride.size())})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, g.before)
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, g.after)
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, g.dilation)
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, g.stride)
        .done();
}

// `direction` is 0 forwards, 1 for the data's gradient and 2 for the filter's. Each has the same six attributes.
inline Node convolution(int direction, Descriptor geometry, const Blend& blend, Descriptor x, Descriptor w,
                        Descriptor y) {
    int first = CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA + 6 * direction;
    return Node(std::array{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                           CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                           CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR}[direction])
        .factor(first, blend.alpha)
        .factor(first + 1, blend.beta)
        .link(first + 2, geometry)
        .link(first + 3, w)
        .link(first + 4, x)
        .link(first + 5, y)
        .done();
}

inline Node pointwise(cudnnPointwiseMode_t mode, Descriptor x, Descriptor b, Descriptor y, double factor = 1) {
    Node operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR), function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, FLOAT);
    if (b)
        operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, b)
            .factor(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, {FLOAT, factor});
    return operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.done())
        .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
        .done();
}

inline Node graph_of(const std::vector<Descriptor>& operations) {
    return Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .done();
}

// The first plan that can be made with an engine that does not round its inputs.
inline Descriptor plan_of(Descriptor graph) {
    for (auto mode : {CUDNN_HEUR_MODE_INSTANT, CUDNN_HEUR_MODE_FALLBACK}) {
        Node heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
        heuristics.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
            .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
            .done();
        int64_t found = 0, notes = 0;
        cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &found,
                                 nullptr);
        std::vector<Descriptor> choices;
        while (int64_t(choices.size()) < found) choices.push_back(Node(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
        cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, found,
                                 &found, choices.data());
        choices.resize(found);
        for (Descriptor choice : choices) {
            Node engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR), plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
            cudnnBackendNumericalNote_t note[16];
            Node::note(cudnnBackendGetAttribute(choice, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                                &found, &engine.self));
            Node::note(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, 9,
                                                &notes, note));
            if (std::count(note, note + notes, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
                std::count(note, note + notes, CUDNN_NUMERICAL_NOTE_WINOGRAD))
                continue;
            plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, choice)
                .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
            if (!cudnnBackendFinalize(plan)) return plan;
        }
    }
    return nullptr;
}

inline Node pack_of(const Sizes& ids, const std::vector<void*>& pointers) {
    return Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .done();
}

// Returns the first failure since the last call.
inline int execute(const std::vector<Descriptor>& operations, const Sizes& ids, const std::vector<void*>& pointers) {
    Descriptor plan = plan_of(graph_of(operations));
    Node::note(plan ? cudnnBackendExecute(handle, plan, pack_of(ids, pointers)) : CUDNN_STATUS_NOT_SUPPORTED);
    return std::exchange(Node::failure, 0);
}

inline void graph_convolution(Type type) {
    Layout layout = type == DOUBLE ? NCHW : Layout(pick(0, 1));
    Problem p(type, Geometry(pick(2, 3), SMALL), layout);
    Blend blend(type, 1, 0);
    for (int direction = 0; direction < 3; direction++) {
        Tensor* given = std::array{&p.y, &p.x, &p.w}[direction];
        Tensor out(type, given->sizes, layout);
        out.expect(std::array{p.result, p.dx, p.dw}[direction]);
        std::vector<void*> pointers = {p.y.data, p.x.data, p.w.data};
        pointers[direction] = out.data;
        Node operation =
            convolution(direction, node(p.geometry, type), blend, node(p.x, 'x'), node(p.w, 'w'), node(p.y, 'y'));
        out.check("graph of convolution " + std::to_string(direction), execute({operation}, {'y', 'x', 'w'}, pointers));
    }
}

// PyTorch's convolution, addend, bias and ReLU.
inline void graph_fusion(Type type) {
    Problem p(type, Geometry(2, SMALL, 8), Layout(pick(0, 1)));
    Tensor z(type, p.y.sizes, p.y.layout), bias(type, per_channel(p.y.sizes), p.y.layout);
    Node product = node(p.y, 1, true), sum = node(p.y, 2, true), biased = node(p.y, 3, true);
    p.y.expect([&](auto& i) { return fmax(p.result[i] + 0.5 * z[i] + bias[i], 0); });
    std::vector<Descriptor> operations = {
        pointwise(CUDNN_POINTWISE_RELU_FWD, biased, nullptr, node(p.y, 'y')),
        convolution(0, node(p.geometry, type), {type, 1, 0}, node(p.x, 'x'), node(p.w, 'w'), product),
        pointwise(CUDNN_POINTWISE_ADD, product, node(z, 'z'), sum, 0.5),
        pointwise(CUDNN_POINTWISE_ADD, sum, node(bias, 'b'), biased)};
    p.y.check("graph of fused convolution",
              execute(operations, {'x', 'w', 'y', 'z', 'b'}, {p.x.data, p.w.data, p.y.data, z.data, bias.data}));
}

inline void graph_pointwise() {
    Tensor x(FLOAT, {2, 8, 3, 4}, NHWC), b(FLOAT, {1, 8, 1, 1}, NHWC), y(FLOAT, x.sizes, NHWC);
    Node product = node(y, 1, true);
    y.expect([&](auto& i) { return x[i] * b[i] * (1 + erf(x[i] * b[i] / sqrt(2))) / 2; });
    std::vector<Descriptor> operations = {pointwise(CUDNN_POINTWISE_MUL, node(x, 'x'), node(b, 'b'), product),
                                          pointwise(CUDNN_POINTWISE_GELU_FWD, product, nullptr, node(y, 'y'))};
    y.check("graph of pointwise functions", execute(operations, {'x', 'b', 'y'}, {x.data, b.data, y.data}), HALF);
}

inline void graphs() {
    for_types({FLOAT, DOUBLE, HALF, BFLOAT16}, 4, graph_convolution);
    for_types({FLOAT, HALF}, 2, graph_fusion);
    graph_pointwise();
}
