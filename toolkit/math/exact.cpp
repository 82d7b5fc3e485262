// Functions with exact results: rounding, remainders, and taking numbers apart.
#include "primitives.h"

namespace math {

template <class T>
INLINE T nearbyint(T x) {
    return rint(x);
}
template <class T>
INLINE T fdim(T x, T y) {
    return x <= y ? 0 : x - y;
}

template <class T>
INLINE T round(T x) {
    // A whole half would carry the number just below one half up to one.
    constexpr T nearly_half = from_bits<T>(bits(T(0.5)) - 1);
    return trunc(x + copysign(nearly_half, x));
}

/// The conversion saturates, as the instruction does.
INLINE i64 llrint(float x) { return __nvvm_f2ll_rn(x); }
INLINE i64 llrint(double x) { return __nvvm_d2ll_rn(x); }

template <class T>
INLINE T modf(T x, T* whole) {
    *whole = trunc(x);
    return copysign(fabs(x) == infinity<T> ? 0 : x - trunc(x), x);
}

template <class T>
INLINE bool has_exponent(T x) {
    return x != 0 && is_finite(x);
}
template <class T>
INLINE int exponent_of(T x) {
    return split(fabs(x), 1).exponent;
}

template <class T>
INLINE T frexp(T x, int* exponent) {
    Split<T> parts = split(fabs(x), 0.5);
    *exponent = has_exponent(x) ? parts.exponent : 0;
    return has_exponent(x) ? copysign(parts.significand, x) : x;
}

template <class T>
INLINE int ilogb(T x) {
    return has_exponent(x) ? exponent_of(x) : fabs(x) == infinity<T> ? __INT_MAX__ : -__INT_MAX__ - 1;
}

template <class T>
INLINE T logb(T x) {
    return has_exponent(x) ? T(exponent_of(x)) : x == 0 ? -infinity<T> : fabs(x);
}

template <class T, class I>
INLINE T ldexp(T x, I n) {
    constexpr int reach = 2 * (bias<T> - 1);
    int exponent;
    T significand = frexp(x, &exponent);
    return scale(significand, clamp(exponent + int(clamp(n, -2 * reach, 2 * reach)), -reach, reach));
}

template <class T>
INLINE T nextafter(T x, T toward) {
    if (is_nan(x) || is_nan(toward)) return x + toward;
    if (x == toward) return toward;
    if (x == 0) return copysign(is_float<T> && flushes_subnormals() ? least_normal<T> : from_bits<T>(1), toward);
    return from_bits<T>((x < toward) == (x > 0) ? bits(x) + 1 : bits(x) - 1);
}

template <class T>
struct Division {
    T remainder;
    u32 quotient;  ///< right in its three lowest bits
};

/// a by b, both positive, where the quotient is small enough to be a whole T.
template <class T>
INLINE Division<T> divide_once(T a, T b) {
    // The rounded quotient can only be one too large, and either remainder is exact.
    T quotient = trunc(divide(a, b)), remainder = fma(-quotient, b, a);
    bool over = remainder < 0;
    return {over ? remainder + b : remainder, u32(bits(quotient + two_to<T>(fraction_bits<T>))) - over};
}

/// Truncating division of magnitudes.
template <class T>
INLINE Division<T> long_division(T a, T b) {
    constexpr int step = fraction_bits<T> - 1;
    if (UNLIKELY(!(a < b * two_to<T>(step) & b < infinity<T>))) {
        if (!(a < infinity<T> && b > 0)) return {not_a_number<T>, 0};
        if (b == infinity<T>) return {a, 0};
        // Each pass removes a multiple of 8b, so the last division still finds the low bits.
        while (a >= b * two_to<T>(step))
            a = divide_once(a, ldexp(b, exponent_of(a) - exponent_of(b) - (step - 3))).remainder;
    }
    return divide_once(a, b);
}

template <class T>
INLINE T fmod(T x, T y) {
    return copysign(long_division(fabs(x), fabs(y)).remainder, x);
}

template <class T>
INLINE T remquo(T x, T y, int* low_bits) {
    auto [remainder, quotient] = long_division(fabs(x), fabs(y));
    if (2 * remainder > fabs(y) || (2 * remainder == fabs(y) && quotient & 1)) remainder -= fabs(y), quotient++;
    *low_bits = sign_bit(x) == sign_bit(y) ? int(quotient & 7) : -int(quotient & 7);
    return negate_if(remainder, sign_bit(x));
}

template <class T>
INLINE T remainder(T x, T y) {
    int unused;
    return remquo(x, y, &unused);
}

}  // namespace math

EXPORT_UNARY(fabs)
EXPORT_UNARY(ceil)
EXPORT_UNARY(floor)
EXPORT_UNARY(trunc)
EXPORT_UNARY(rint)
EXPORT_UNARY(nearbyint)
EXPORT_UNARY(round)
EXPORT_UNARY(logb)
EXPORT_BINARY(copysign)
EXPORT_BINARY(fmin)
EXPORT_BINARY(fmax)
EXPORT_BINARY(fdim)
EXPORT_BINARY(nextafter)
EXPORT_BINARY(fmod)
EXPORT_BINARY(remainder)

#define EXPORT_FOR(T, f, tag)                                                              \
    EXPORT(T, fma##f, T x, T y, T z) { return math::fma(x, y, z); }                        \
    EXPORT(long, lrint##f, T x) { return math::llrint(x); }                                \
    EXPORT(long, lround##f, T x) { return math::llrint(math::round(x)); }                  \
    EXPORT(int, narrow_lrint##f, T x) { return math::llrint(x); }                          \
    EXPORT(int, narrow_lround##f, T x) { return math::llrint(math::round(x)); }            \
    EXPORT(T, narrow_scalbln##f, T x, int n) { return math::ldexp(x, n); }                 \
    EXPORT(long long, llrint##f, T x) { return math::llrint(x); }                          \
    EXPORT(long long, llround##f, T x) { return math::llrint(math::round(x)); }            \
    EXPORT(T, modf##f, T x, T* whole) { return math::modf(x, whole); }                     \
    EXPORT(T, frexp##f, T x, int* exponent) { return math::frexp(x, exponent); }           \
    EXPORT(int, ilogb##f, T x) { return math::ilogb(x); }                                  \
    EXPORT(T, ldexp##f, T x, int n) { return math::ldexp(x, n); }                          \
    EXPORT(T, scalbn##f, T x, int n) { return math::ldexp(x, n); }                         \
    EXPORT(T, scalbln##f, T x, long n) { return math::ldexp(x, n); }                       \
    EXPORT(T, remquo##f, T x, T y, int* low_bits) { return math::remquo(x, y, low_bits); } \
    EXPORT(T, nan##f, const char*) { return math::not_a_number<T>; }                       \
    EXPORT(int, isnan##tag, T x) { return math::is_nan(x); }                               \
    EXPORT(int, isinf##tag, T x) { return math::fabs(x) == math::infinity<T>; }            \
    EXPORT(int, signbit##tag, T x) { return math::sign_bit(x); }
EXPORT_FOR(float, f, f)
EXPORT_FOR(double, , d)
EXPORT(int, finitef, float x) { return math::is_finite(x); }
EXPORT(int, isfinited, double x) { return math::is_finite(x); }
