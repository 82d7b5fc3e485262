// Tensors of any type and layout, with what they are expected to hold.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cudnn.h>

#include <functional>
#include <memory>
#include <numeric>

#include "../harness.h"

using Sizes = std::vector<int>;
using Type = cudnnDataType_t;
constexpr Type FLOAT = CUDNN_DATA_FLOAT, DOUBLE = CUDNN_DATA_DOUBLE, HALF = CUDNN_DATA_HALF,
               BFLOAT16 = CUDNN_DATA_BFLOAT16;
// The last leaves a gap after each image.
enum Layout { NCHW, NHWC, SPACED };

inline cudnnHandle_t handle;

inline Type working(Type type) { return type == DOUBLE ? DOUBLE : FLOAT; }
inline int count(const Sizes& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 1, std::multiplies<>()); }

// As a part of a tensor's largest element.
inline double tolerance(Type type) {
    return type == DOUBLE ? 1e-10 : type == FLOAT ? 1e-4 : type == HALF ? 4e-3 : 3e-2;
}

inline void each(const Sizes& sizes, const std::function<void(const Sizes&)>& visit) {
    Sizes index(sizes.size());
    for (int left = count(sizes); left--;) {
        visit(index);
        for (int axis = sizes.size(); axis-- && ++index[axis] == sizes[axis];) index[axis] = 0;
    }
}

inline Sizes any_sizes(int rank, int largest = 6) {
    Sizes sizes(rank);
    for (int& size : sizes) size = pick(1, largest);
    return sizes;
}

// A scaling factor, in the type that cuDNN expects beside some tensors.
struct Factor {
    double value;
    float narrow;
    bool is_double;
    Factor(Type type, double value) : value(value), narrow(value), is_double(type == DOUBLE) {}
    operator const void*() const { return is_double ? (const void*)&value : &narrow; }
};

// Results are scaled by alpha, and added to beta times what was there.
struct Blend {
    Factor alpha, beta;
    Blend(Type type, double alpha, double beta) : alpha(type, alpha), beta(type, beta) {}
    explicit Blend(Type type) : alpha(type, pick(0, 1) ? 1 : 0.75), beta(type, pick(0, 1) ? 0 : -0.5) {}
};

struct Tensor {
    Type type;
    Layout layout;
    Sizes sizes, strides;
    void* data;
    cudnnTensorDescriptor_t descriptor;
    std::vector<Number>* expected;
    std::function<void()> upload;
    std::function<double()> error;
    std::function<std::vector<Number>()> download;

    Tensor(Type type, const Sizes& sizes, Layout layout = NCHW)
        : type(type), layout(layout), sizes(sizes), strides(sizes) {
        int step = layout == NHWC ? sizes[1] : 1;
        strides[1] = 1;
        for (int axis = sizes.size() - 1; axis > (layout == NHWC); axis--) strides[axis] = step, step *= sizes[axis];
        strides[0] = layout == SPACED ? step + 8 : step;
        type == FLOAT    ? allocate<float>()
        : type == DOUBLE ? allocate<double>()
        : type == HALF   ? allocate<__half>()
                         : allocate<__nv_bfloat16>();
        cudnnCreateTensorDescriptor(&descriptor);
        if (cudnnSetTensorNdDescriptor(descriptor, type, sizes.size(), sizes.data(), strides.data())) exit(3);
    }
    Tensor(const Tensor&) = delete;
    ~Tensor() { cudnnDestroyTensorDescriptor(descriptor); }
    operator cudnnTensorDescriptor_t() const { return descriptor; }

    template <class T>
    void allocate() {
        auto array = std::make_shared<Array<T>>(sizes[0] * strides[0]);
        data = array->device, expected = &array->expected;
        upload = [=] { array->upload(); }, error = [=] { return array->error(); };
        download = [=] { return array->download(); };
    }

    // An axis of size 1 is broadcast.
    int offset(const Sizes& index) const {
        int at = 0;
        for (size_t axis = 0; axis < sizes.size(); axis++) at += sizes[axis] > 1 ? index[axis] * strides[axis] : 0;
        return at;
    }
    double operator[](const Sizes& index) const { return (*expected)[offset(index)].real(); }

    using Rule = std::function<double(const Sizes&)>;
    void expect(const Rule& rule, const Blend& blend = {FLOAT, 1, 0}) {
        each(sizes, [&](auto& index) {
            double before = blend.beta.value ? blend.beta.value * (*this)[index] : 0;
            (*expected)[offset(index)] = blend.alpha.value * rule(index) + before;
        });
    }
    void fill(const Rule& rule) { expect(rule), upload(), accept(); }
    // Takes what the device holds, with its rounding, as the input of a next step.
    void accept() { *expected = download(); }
    // What beta = 0 must not read.
    void spoil(const Blend& blend) {
        if (blend.beta.value == 0) fill([](auto&) { return NAN; });
    }

    void check(const std::string& name, int status, Type precision) {
        double found = error();
        tally.add(name, status, found, tolerance(precision));
        if (!status && found <= tolerance(precision)) return;
        fprintf(stderr, "  with type %d, layout %d and sizes", type, layout);
        for (int size : sizes) fprintf(stderr, " %d", size);
        fputs("\n", stderr);
    }
    void check(const std::string& name, int status) { check(name, status, type); }
};

// Sums for the elements of a tensor.
struct Sums {
    const Tensor& shape;
    std::vector<double> values;
    explicit Sums(const Tensor& shape) : shape(shape), values(shape.expected->size()) {}
    double& operator[](const Sizes& index) { return values[shape.offset(index)]; }
    double operator()(const Sizes& index) const { return values[shape.offset(index)]; }
};

// Calls `test` so many times with each type.
inline void for_types(std::initializer_list<Type> types, int rounds, const std::function<void(Type)>& test) {
    for (Type type : types)
        for (int round = 0; round < rounds; round++) test(type);
}

inline cudnnActivationDescriptor_t activation(cudnnActivationMode_t mode, double coefficient = 0,
                                              cudnnNanPropagation_t nans = CUDNN_PROPAGATE_NAN) {
    cudnnActivationDescriptor_t made;
    cudnnCreateActivationDescriptor(&made);
    cudnnSetActivationDescriptor(made, mode, nans, coefficient);
    return made;
}
