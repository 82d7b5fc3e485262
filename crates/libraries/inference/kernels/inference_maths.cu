// The functions that generated kernels call. Linking keeps those that each one uses.
#include "../../products/kernels/epilogue.cuh"

#define OF_ONE(name)                                                                             \
    extern "C" __device__ __attribute__((used)) float name##_f32(float x) { return name##f(x); } \
    extern "C" __device__ __attribute__((used)) double name##_f64(double x) { return name(x); }
#define OF_TWO(name)                                                                                         \
    extern "C" __device__ __attribute__((used)) float name##_f32(float x, float y) { return name##f(x, y); } \
    extern "C" __device__ __attribute__((used)) double name##_f64(double x, double y) { return name(x, y); }

OF_ONE(exp)
OF_ONE(expm1)
OF_ONE(log)
OF_ONE(log1p)
OF_TWO(pow)
OF_TWO(fmod)
OF_ONE(erf)
OF_ONE(sin)
OF_ONE(cos)
OF_ONE(tan)
OF_ONE(asin)
OF_ONE(acos)
OF_ONE(atan)
OF_ONE(sinh)
OF_ONE(cosh)
OF_ONE(tanh)
OF_ONE(asinh)
OF_ONE(acosh)
OF_ONE(atanh)

extern "C" __device__ __attribute__((used)) float gelu_f32(float x) { return gelu(x); }
extern "C" __device__ __attribute__((used)) float gelu_by_tanh_f32(float x) { return gelu_by_tanh(x); }
extern "C" __device__ __attribute__((used)) double gelu_f64(double x) { return x * normcdf(x); }
extern "C" __device__ __attribute__((used)) double gelu_by_tanh_f64(double x) {
    return x / (1 + exp(-2 * 0.7978845608028654 * (x + 0.044715 * x * x * x)));
}
