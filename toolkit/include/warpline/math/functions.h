// The device side of <math.h>, and the functions that CUDA adds to it.
#pragma once
#pragma clang system_header

namespace __warpline {
// `type` is Result where T is an integer or an enumeration, which <cmath> treats as a double.
template <class _T, class _Result, bool = __is_integral(_T) || __is_enum(_T)>
struct if_integer {};
template <class _T, class _Result>
struct if_integer<_T, _Result, true> {
    typedef _Result type;
};

// `type` is double where T and U are numbers that <cmath> would have to convert to it.
template <class _T, class _U,
          bool = __is_arithmetic(_T) && __is_arithmetic(_U) && sizeof(_T) <= 8 && sizeof(_U) <= 8 &&
                 !(__is_same(_T, _U) && __is_floating_point(_T))>
struct if_mixed {};
template <class _T, class _U>
struct if_mixed<_T, _U, true> {
    typedef double type;
};
}  // namespace __warpline

// The standard library's float and integer overloads are constexpr, which Clang would make device
// functions too, calling a libm that no device has. A __device__ overload that is declared first,
// in a system header, takes their place in device code.
#ifdef __CUDACC_RTC__
#define __WARPLINE_STD(...) __VA_ARGS__
#else
#define __WARPLINE_STD(...) \
    namespace std {         \
    __VA_ARGS__             \
    }
#endif

// A signature is a macro of the real type and the function's name.
#define __WARPLINE_UNARY(T, name) T name(T)
#define __WARPLINE_BINARY(T, name) T name(T, T)
#define __WARPLINE_TERNARY(T, name) T name(T, T, T)
#define __WARPLINE_QUATERNARY(T, name) T name(T, T, T, T)
#define __WARPLINE_TO_INT(T, name) int name(T)
#define __WARPLINE_TO_LONG(T, name) long name(T)
#define __WARPLINE_TO_LONG_LONG(T, name) long long name(T)
#define __WARPLINE_WITH_INT(T, name) T name(T, int)
#define __WARPLINE_WITH_LONG(T, name) T name(T, long)
#define __WARPLINE_INT_OUT(T, name) T name(T, int*)
#define __WARPLINE_REAL_OUT(T, name) T name(T, T*)
#define __WARPLINE_TWO_OUT(T, name) void name(T, T*, T*)
#define __WARPLINE_QUOTIENT_OUT(T, name) T name(T, T, int*)
#define __WARPLINE_OF_ORDER(T, name) T name(int, T)
#define __WARPLINE_OF_ARRAY(T, name) T name(int, const T*)
#define __WARPLINE_OF_TEXT(T, name) T name(const char*)

// C's pair of functions, `name` and `namef`.
#define __WARPLINE_C_AS(SIGNATURE, name, for_double, for_float) \
    extern "C" __device__ SIGNATURE(double, name) for_double;   \
    extern "C" __device__ SIGNATURE(float, name##f) for_float;
#define __WARPLINE_C(SIGNATURE, name) \
    __WARPLINE_C_AS(SIGNATURE, name, __WARPLINE_ROUTINE(name), __WARPLINE_ROUTINE(name##f))

// The pair, and std's overloads for a float or an integer as first argument.
#define __WARPLINE_CXX_AS(SIGNATURE, Result, name, for_double, for_float)                      \
    __WARPLINE_C_AS(SIGNATURE, name, for_double, for_float)                                    \
    __WARPLINE_STD(__device__ SIGNATURE(float, name) for_float; template <class _T> __device__ \
                   typename __warpline::if_integer<_T, Result>::type name(_T __x) { return ::name(double(__x)); })
#define __WARPLINE_CXX(SIGNATURE, Result, name) \
    __WARPLINE_CXX_AS(SIGNATURE, Result, name, __WARPLINE_ROUTINE(name), __WARPLINE_ROUTINE(name##f))
#define __WARPLINE_STANDARD(name) __WARPLINE_CXX(__WARPLINE_UNARY, double, name)
#define __WARPLINE_STANDARD_TRADED(name) \
    __WARPLINE_CXX_AS(__WARPLINE_UNARY, double, name, __WARPLINE_ROUTINE(name), __WARPLINE_TRADED(name##f))

// With several real arguments, std's templates promote them and come back to these overloads.
#define __WARPLINE_SEVERAL(SIGNATURE, name) \
    __WARPLINE_C(SIGNATURE, name)           \
    __WARPLINE_STD(__device__ SIGNATURE(float, name) __WARPLINE_ROUTINE(name##f);)

// A real argument, then an exponent.
#define __WARPLINE_SCALING(SIGNATURE, Exponent, name)                                                     \
    __WARPLINE_SEVERAL(SIGNATURE, name)                                                                   \
    __WARPLINE_STD(template <class _T> __device__ typename __warpline::if_integer<_T, double>::type name( \
        _T __x, Exponent __n) { return ::name(double(__x), __n); })

// CUDA's additions have their float overload in the global namespace.
#define __WARPLINE_ADDED(SIGNATURE, name) \
    __WARPLINE_C(SIGNATURE, name)         \
    __device__ SIGNATURE(float, name) __WARPLINE_ROUTINE(name##f);

// clang-format off
__WARPLINE_STANDARD(acos) __WARPLINE_STANDARD(acosh) __WARPLINE_STANDARD(asin)
__WARPLINE_STANDARD(asinh) __WARPLINE_STANDARD(atan) __WARPLINE_STANDARD(atanh)
__WARPLINE_STANDARD(cbrt) __WARPLINE_STANDARD(cosh) __WARPLINE_STANDARD(erf)
__WARPLINE_STANDARD(erfc) __WARPLINE_STANDARD(exp2) __WARPLINE_STANDARD(expm1)
__WARPLINE_STANDARD(lgamma) __WARPLINE_STANDARD(log1p) __WARPLINE_STANDARD(logb)
__WARPLINE_STANDARD(round) __WARPLINE_STANDARD(sinh) __WARPLINE_STANDARD(tgamma)

__WARPLINE_STANDARD_TRADED(cos) __WARPLINE_STANDARD_TRADED(exp) __WARPLINE_STANDARD_TRADED(log)
__WARPLINE_STANDARD_TRADED(log10) __WARPLINE_STANDARD_TRADED(log2) __WARPLINE_STANDARD_TRADED(sin)
__WARPLINE_STANDARD_TRADED(tan) __WARPLINE_STANDARD_TRADED(tanh)

__WARPLINE_CXX(__WARPLINE_TO_INT, int, ilogb)
__WARPLINE_CXX(__WARPLINE_TO_LONG_LONG, long long, llrint)
__WARPLINE_CXX(__WARPLINE_TO_LONG_LONG, long long, llround)

__WARPLINE_SEVERAL(__WARPLINE_BINARY, atan2) __WARPLINE_SEVERAL(__WARPLINE_BINARY, fdim)
__WARPLINE_SEVERAL(__WARPLINE_BINARY, fmod) __WARPLINE_SEVERAL(__WARPLINE_BINARY, hypot)
__WARPLINE_SEVERAL(__WARPLINE_BINARY, nextafter) __WARPLINE_SEVERAL(__WARPLINE_BINARY, remainder)
__WARPLINE_SEVERAL(__WARPLINE_QUOTIENT_OUT, remquo) __WARPLINE_SEVERAL(__WARPLINE_REAL_OUT, modf)

__WARPLINE_SCALING(__WARPLINE_INT_OUT, int*, frexp)
__WARPLINE_SCALING(__WARPLINE_WITH_INT, int, ldexp)
__WARPLINE_SCALING(__WARPLINE_WITH_INT, int, scalbn)

// A long has 32 bits on Windows, and these have other routines for that.
#pragma push_macro("__WARPLINE_ROUTINE")
#if __SIZEOF_LONG__ == 4
#undef __WARPLINE_ROUTINE
#define __WARPLINE_ROUTINE(routine) __asm__("__nv_narrow_" #routine)
#endif
__WARPLINE_CXX(__WARPLINE_TO_LONG, long, lrint)
__WARPLINE_CXX(__WARPLINE_TO_LONG, long, lround)
__WARPLINE_SCALING(__WARPLINE_WITH_LONG, long, scalbln)
extern "C" __device__ long labs(long) __WARPLINE_ROUTINE(llabs);
__WARPLINE_STD(__device__ long abs(long) __WARPLINE_ROUTINE(llabs);)
#pragma pop_macro("__WARPLINE_ROUTINE")

// std's templates for mixed arguments are constexpr, and so serve devices, except for this one.
__WARPLINE_STD(template <class _T, class _U> __device__ typename __warpline::if_mixed<_T, _U>::type
               remquo(_T __x, _U __y, int* __quotient) { return ::remquo(double(__x), double(__y), __quotient); })

// These are single instructions, so std's own overloads work on a device and stay constexpr.
#ifdef __CUDACC_RTC__
#define __WARPLINE_NATIVE __WARPLINE_SEVERAL
#else
#define __WARPLINE_NATIVE __WARPLINE_C
#endif
__WARPLINE_NATIVE(__WARPLINE_UNARY, ceil) __WARPLINE_NATIVE(__WARPLINE_UNARY, fabs)
__WARPLINE_NATIVE(__WARPLINE_UNARY, floor) __WARPLINE_NATIVE(__WARPLINE_UNARY, nearbyint)
__WARPLINE_NATIVE(__WARPLINE_UNARY, rint) __WARPLINE_NATIVE(__WARPLINE_UNARY, sqrt)
__WARPLINE_NATIVE(__WARPLINE_UNARY, trunc) __WARPLINE_NATIVE(__WARPLINE_BINARY, copysign)
__WARPLINE_NATIVE(__WARPLINE_BINARY, fmax) __WARPLINE_NATIVE(__WARPLINE_BINARY, fmin)
__WARPLINE_NATIVE(__WARPLINE_TERNARY, fma)

__WARPLINE_ADDED(__WARPLINE_UNARY, cospi) __WARPLINE_ADDED(__WARPLINE_UNARY, sinpi)
__WARPLINE_ADDED(__WARPLINE_UNARY, cyl_bessel_i0) __WARPLINE_ADDED(__WARPLINE_UNARY, cyl_bessel_i1)
__WARPLINE_ADDED(__WARPLINE_UNARY, erfcinv) __WARPLINE_ADDED(__WARPLINE_UNARY, erfcx)
__WARPLINE_ADDED(__WARPLINE_UNARY, erfinv) __WARPLINE_ADDED(__WARPLINE_UNARY, normcdf)
__WARPLINE_ADDED(__WARPLINE_UNARY, normcdfinv) __WARPLINE_ADDED(__WARPLINE_UNARY, rcbrt)
__WARPLINE_ADDED(__WARPLINE_UNARY, rsqrt) __WARPLINE_ADDED(__WARPLINE_TWO_OUT, sincospi)
__WARPLINE_ADDED(__WARPLINE_UNARY, j0) __WARPLINE_ADDED(__WARPLINE_UNARY, j1)
__WARPLINE_ADDED(__WARPLINE_UNARY, y0) __WARPLINE_ADDED(__WARPLINE_UNARY, y1)
__WARPLINE_ADDED(__WARPLINE_OF_ORDER, jn) __WARPLINE_ADDED(__WARPLINE_OF_ORDER, yn)

__WARPLINE_C(__WARPLINE_BINARY, rhypot) __WARPLINE_C(__WARPLINE_OF_TEXT, nan)
__WARPLINE_C(__WARPLINE_TERNARY, norm3d) __WARPLINE_C(__WARPLINE_TERNARY, rnorm3d)
__WARPLINE_C(__WARPLINE_QUATERNARY, norm4d) __WARPLINE_C(__WARPLINE_QUATERNARY, rnorm4d)
__WARPLINE_C(__WARPLINE_OF_ARRAY, norm) __WARPLINE_C(__WARPLINE_OF_ARRAY, rnorm)

__WARPLINE_C_AS(__WARPLINE_UNARY, exp10, __WARPLINE_ROUTINE(exp10), __WARPLINE_TRADED(exp10f))
__WARPLINE_C_AS(__WARPLINE_TWO_OUT, sincos, __WARPLINE_ROUTINE(sincos), __WARPLINE_TRADED(sincosf))
__device__ float exp10(float) __WARPLINE_TRADED(exp10f);
__device__ void sincos(float, float*, float*) __WARPLINE_TRADED(sincosf);
// clang-format on

static __device__ inline float fdividef(float __x, float __y) { return __x / __y; }

namespace __warpline {
__device__ double power(double, double) __WARPLINE_ROUTINE(pow);
__device__ float power(float, float) __WARPLINE_TRADED(powf);

// Programs often spell a square pow(x, 2), and one product gives it correctly rounded.
template <class _T>
__device__ __attribute__((always_inline)) inline _T square_or_power(_T __x, _T __y) {
    return __builtin_constant_p(__y) && __y == 2 ? __x * __x : power(__x, __y);
}
}  // namespace __warpline

#define __WARPLINE_POW(T, name)                                                    \
    static __device__ __attribute__((always_inline)) inline T name(T __x, T __y) { \
        return __warpline::square_or_power(__x, __y);                              \
    }
__WARPLINE_POW(double, pow)
__WARPLINE_POW(float, powf)
__WARPLINE_STD(__WARPLINE_POW(float, pow))

extern "C" {
__device__ int abs(int) __WARPLINE_ROUTINE(abs);
__device__ long long llabs(long long) __WARPLINE_ROUTINE(llabs);
__device__ int __finite(double) __WARPLINE_ROUTINE(isfinited);
__device__ int __finitef(float) __WARPLINE_ROUTINE(finitef);
__device__ int __isinf(double) __WARPLINE_ROUTINE(isinfd);
__device__ int __isinff(float) __WARPLINE_ROUTINE(isinff);
__device__ int __isnan(double) __WARPLINE_ROUTINE(isnand);
__device__ int __isnanf(float) __WARPLINE_ROUTINE(isnanf);
__device__ int __signbit(double) __WARPLINE_ROUTINE(signbitd);
__device__ int __signbitf(float) __WARPLINE_ROUTINE(signbitf);
}
__WARPLINE_STD(__device__ long long abs(long long) __WARPLINE_ROUTINE(llabs);)
