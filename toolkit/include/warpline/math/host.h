// Host versions of the functions that CUDA adds to C's. They work in long double and round once.
#pragma once
#pragma clang system_header

namespace __warpline {
namespace host {
typedef long double real;
constexpr real __pi = 3.14159265358979323846264338327950288L;
constexpr real __root_pi = 1.77245385090551602729816748334114518L;
constexpr real __root_two = 1.41421356237309504880168872420969808L;

inline real rsqrt(real __x) { return 1 / sqrtl(__x); }
inline real rcbrt(real __x) { return 1 / cbrtl(__x); }
inline real normcdf(real __x) { return erfcl(-__x / __root_two) / 2; }
inline real cospi(real __x) { return sinl(__pi * (0.5L - fabsl(remainderl(__x, 2)))); }

inline real sinpi(real __x) {
    real __r = remainderl(__x, 2);
    if (fabsl(__r) > 0.5L) __r = copysignl(1, __r) - __r;
    return __r == 0 ? copysignl(0, __x) : sinl(__pi * __r);
}

inline real erfcx(real __x) {
    if (__x < -30) return HUGE_VALL;
    if (__x < 30) return expl(__x * __x) * (1 + fmal(__x, __x, -(__x * __x))) * erfcl(__x);
    real __fraction = __x;  // Laplace's continued fraction
    for (int __k = 12; __k > 0; __k--) __fraction = __x + 0.5L * __k / __fraction;
    return 1 / (__root_pi * __fraction);
}

// The x >= 0 with erf(x) = p and erfc(x) = q, by Newton's method on whichever is better conditioned.
inline real inverse_error(real __p, real __q) {
    if (!(__q > 0)) return __q == 0 ? HUGE_VALL : NAN;
    real __x = __p < 0.5L ? __p : sqrtl(-logl(__q));
    for (int __step = 0; __step < 7; __step++) {
        real __excess = __p < 0.5L ? __p - erfl(__x) : erfcl(__x) * logl(erfcl(__x) / __q);
        __x += __excess * expl(__x * __x) * __root_pi / 2;
    }
    return __x;
}

inline real erfinv(real __x) { return copysignl(inverse_error(fabsl(__x), 1 - fabsl(__x)), __x); }
inline real erfcinv(real __x) { return __x > 1 ? -inverse_error(__x - 1, 2 - __x) : inverse_error(1 - __x, __x); }
inline real normcdfinv(real __x) { return 0 - __root_two * erfcinv(2 * __x); }
}  // namespace host
}  // namespace __warpline

#define __WARPLINE_OVERLOAD(name) \
    inline float name(float __x) { return name##f(__x); }
#define __WARPLINE_ON_HOST(name)                                                            \
    inline double name(double __x) noexcept { return double(__warpline::host::name(__x)); } \
    inline float name##f(float __x) noexcept { return float(__warpline::host::name(__x)); }

// C23 took these three over, and newer C libraries declare them.
#if !defined(__GLIBC__) || __GLIBC_MINOR__ < 41
__WARPLINE_ON_HOST(sinpi)
__WARPLINE_ON_HOST(cospi)
#endif
#if !defined(__GLIBC__) || __GLIBC_MINOR__ < 42
__WARPLINE_ON_HOST(rsqrt)
#endif
#ifdef _WIN32
inline double exp10(double __x) noexcept { return double(powl(10, __x)); }
inline float exp10f(float __x) noexcept { return float(exp10(__x)); }
// MinGW declares the Bessel functions only outside strict C++, and never for floats.
#define __WARPLINE_BESSEL(name, ...) extern "C" double __warpline_##name(__VA_ARGS__) __asm__("_" #name);
__WARPLINE_BESSEL(j0, double)
__WARPLINE_BESSEL(j1, double)
__WARPLINE_BESSEL(jn, int, double)
__WARPLINE_BESSEL(y0, double)
__WARPLINE_BESSEL(y1, double)
__WARPLINE_BESSEL(yn, int, double)
#undef __WARPLINE_BESSEL
inline float j0f(float __x) noexcept { return float(__warpline_j0(__x)); }
inline float j1f(float __x) noexcept { return float(__warpline_j1(__x)); }
inline float jnf(int __n, float __x) noexcept { return float(__warpline_jn(__n, __x)); }
inline float y0f(float __x) noexcept { return float(__warpline_y0(__x)); }
inline float y1f(float __x) noexcept { return float(__warpline_y1(__x)); }
inline float ynf(int __n, float __x) noexcept { return float(__warpline_yn(__n, __x)); }
#endif
// clang-format off
__WARPLINE_ON_HOST(erfcinv) __WARPLINE_ON_HOST(erfcx) __WARPLINE_ON_HOST(erfinv)
__WARPLINE_ON_HOST(normcdf) __WARPLINE_ON_HOST(normcdfinv) __WARPLINE_ON_HOST(rcbrt)

__WARPLINE_OVERLOAD(cospi) __WARPLINE_OVERLOAD(erfcinv) __WARPLINE_OVERLOAD(erfcx)
__WARPLINE_OVERLOAD(erfinv) __WARPLINE_OVERLOAD(exp10) __WARPLINE_OVERLOAD(j0) __WARPLINE_OVERLOAD(j1)
__WARPLINE_OVERLOAD(normcdf) __WARPLINE_OVERLOAD(normcdfinv) __WARPLINE_OVERLOAD(rcbrt)
__WARPLINE_OVERLOAD(rsqrt) __WARPLINE_OVERLOAD(sinpi) __WARPLINE_OVERLOAD(y0) __WARPLINE_OVERLOAD(y1);
// clang-format on
#undef __WARPLINE_OVERLOAD
#undef __WARPLINE_ON_HOST

namespace std {
// C++17 has these, and libstdc++ only since version 14.
using ::acosf, ::asinf, ::atan2f, ::atanf, ::ceilf, ::cosf, ::coshf, ::expf, ::fabsf, ::floorf, ::fmodf, ::frexpf,
    ::ldexpf, ::log10f, ::logf, ::modff, ::powf, ::sinf, ::sinhf, ::sqrtf, ::tanf, ::tanhf;
}  // namespace std

inline void sincospi(double __x, double* __sine, double* __cosine) { *__sine = sinpi(__x), *__cosine = cospi(__x); }
inline void sincospif(float __x, float* __sine, float* __cosine) { *__sine = sinpif(__x), *__cosine = cospif(__x); }
inline void sincospi(float __x, float* __sine, float* __cosine) { sincospif(__x, __sine, __cosine); }
inline void sincos(float __x, float* __sine, float* __cosine) { sincosf(__x, __sine, __cosine); }
