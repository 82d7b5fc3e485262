// The kernels of cuBLAS and cuBLASLt.
#include "products.cuh"
#include "solvers.cuh"
#include "vectors.cuh"

FOR_EACH_TYPE(JOB_KERNEL, combine)
FOR_EACH_TYPE(JOB_KERNEL, hadamard)
FOR_EACH_TYPE(JOB_KERNEL, product)
FOR_EACH_TYPE(JOB_KERNEL, product_of_columns)
FOR_EACH_TYPE(JOB_KERNEL, product_of_rows)
FOR_EACH_TYPE(JOB_KERNEL, tiled_product)
FOR_EACH_TYPE(JOB_KERNEL, substitute)
FOR_EACH_TYPE(JOB_KERNEL, rotate)
FOR_EACH_TYPE(JOB_KERNEL, swap)

#define OTHERS(unused, letter, T)                                                                                   \
    extern "C" {                                                                                                    \
    __global__ void finish_##letter(const __grid_constant__ Job job, const __grid_constant__ Epilogue epilogue) {   \
        finish<T>(job, epilogue);                                                                                   \
    }                                                                                                               \
    __global__ void factor_##letter(const __grid_constant__ Job job, int* pivots, int* infos) {                     \
        factor((T* const*)job.c.address, job.m, job.c.strides[1], pivots, infos);                                   \
    }                                                                                                               \
    __global__ void permute_##letter(const __grid_constant__ Job job, const int* pivots, int undoes) {              \
        permute<T>(job, pivots, undoes);                                                                            \
    }                                                                                                               \
    __global__ void find_zeros_##letter(const __grid_constant__ Job job, int* infos) { find_zeros<T>(job, infos); } \
    __global__ void reduce_##letter(const __grid_constant__ Job job, Reduction reduction, Partial* partials) {      \
        reduce<T>(job, reduction, partials);                                                                        \
    }                                                                                                               \
    __global__ void conclude_##letter(const __grid_constant__ Job job, Reduction reduction, Partial* partials) {    \
        conclude<T>(job, reduction, partials);                                                                      \
    }                                                                                                               \
    __global__ void rotate_modified_##letter(const __grid_constant__ Job job,                                       \
                                             const __grid_constant__ Modified rotation) {                           \
        rotate_modified<T>(job, rotation);                                                                          \
    }                                                                                                               \
    __global__ void find_rotation_##letter(T* a, T* b, Real<T>* cosine, T* sine) {                                  \
        find_rotation(a, b, cosine, sine);                                                                          \
    }                                                                                                               \
    }

FOR_EACH_TYPE(OTHERS, )

#define REAL_ONLY(letter, R)                                                                       \
    extern "C" __global__ void find_modified_rotation_##letter(ModifiedPlaces<R> places,           \
                                                               const __grid_constant__ Scalar y) { \
        find_modified_rotation(places, value_of<R>(y));                                            \
    }

REAL_ONLY(s, float)
REAL_ONLY(d, double)
