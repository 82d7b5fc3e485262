// Routines that stand for an instruction or two: approximations, rounding modes, casts, integers.
#include "coefficients/elementary.h"

using namespace math;

EXPORT(float, fast_sinf, float x) { return WITH_FTZ(sin_approx, x); }
EXPORT(float, fast_cosf, float x) { return WITH_FTZ(cos_approx, x); }
EXPORT(float, fast_log2f, float x) { return WITH_FTZ(lg2_approx, x); }
EXPORT(float, fast_fdividef, float x, float y) { return WITH_FTZ(div_approx, x, y); }
EXPORT(float, fast_tanf, float x) { return __nv_fast_fdividef(__nv_fast_sinf(x), __nv_fast_cosf(x)); }
EXPORT(float, fast_logf, float x) { return __nv_fast_log2f(x) * ln_2<float>.hi; }
EXPORT(float, fast_log10f, float x) { return __nv_fast_log2f(x) * log10_2<float>.hi; }
EXPORT(float, fast_expf, float x) { return WITH_FTZ(ex2_approx, x * log2_e<float>.hi); }
EXPORT(float, fast_exp10f, float x) { return WITH_FTZ(ex2_approx, x * log2_10<float>.hi); }
EXPORT(float, fast_powf, float x, float y) { return WITH_FTZ(ex2_approx, y * __nv_fast_log2f(x)); }
EXPORT(float, saturatef, float x) { return WITH_FTZ(saturate, x); }

EXPORT(void, fast_sincosf, float x, float* sine, float* cosine) {
    *sine = __nv_fast_sinf(x);
    *cosine = __nv_fast_cosf(x);
}

EXPORT(float, fast_tanhf, float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

// No float's reciprocal root is so near a rounding boundary that the double's errors cross it.
EXPORT(float, frsqrt_rn, float x) { return float(1 / root(double(x))); }

// CUDA's name for each rounding mode, then PTX's.
#define EXPORT_ROUNDED(mode, ptx)                                                                      \
    EXPORT(float, fadd_##mode, float x, float y) { return WITH_FTZ(add_##ptx, x, y); }                 \
    EXPORT(float, fsub_##mode, float x, float y) { return WITH_FTZ(add_##ptx, x, -y); }                \
    EXPORT(float, fmul_##mode, float x, float y) { return WITH_FTZ(mul_##ptx, x, y); }                 \
    EXPORT(float, fdiv_##mode, float x, float y) { return WITH_FTZ(div_##ptx, x, y); }                 \
    EXPORT(float, fmaf_##mode, float x, float y, float z) { return WITH_FTZ(fma_##ptx, x, y, z); }     \
    EXPORT(float, frcp_##mode, float x) { return WITH_FTZ(rcp_##ptx, x); }                             \
    EXPORT(float, fsqrt_##mode, float x) { return WITH_FTZ(sqrt_##ptx, x); }                           \
    EXPORT(float, fmaf_ieee_##mode, float x, float y, float z) {                                       \
        asm("fma." #ptx ".f32 %0, %0, %1, %2;" : "+f"(x) : "f"(y), "f"(z));                            \
        return x;                                                                                      \
    }                                                                                                  \
    EXPORT(double, dadd_##mode, double x, double y) { return __nvvm_add_##ptx##_d(x, y); }             \
    EXPORT(double, dsub_##mode, double x, double y) { return __nvvm_add_##ptx##_d(x, -y); }            \
    EXPORT(double, dmul_##mode, double x, double y) { return __nvvm_mul_##ptx##_d(x, y); }             \
    EXPORT(double, ddiv_##mode, double x, double y) { return __nvvm_div_##ptx##_d(x, y); }             \
    EXPORT(double, fma_##mode, double x, double y, double z) { return __nvvm_fma_##ptx##_d(x, y, z); } \
    EXPORT(double, drcp_##mode, double x) { return __nvvm_rcp_##ptx##_d(x); }                          \
    EXPORT(double, dsqrt_##mode, double x) { return __nvvm_sqrt_##ptx##_d(x); }                        \
    EXPORT_NARROWING(float, double2float_##mode, double, d2f_##ptx)                                    \
    EXPORT_NARROWING(int, float2int_##mode, float, f2i_##ptx)                                          \
    EXPORT_NARROWING(u32, float2uint_##mode, float, f2ui_##ptx)                                        \
    EXPORT_NARROWING(i64, float2ll_##mode, float, f2ll_##ptx)                                          \
    EXPORT_NARROWING(u64, float2ull_##mode, float, f2ull_##ptx)                                        \
    EXPORT(int, double2int_##mode, double x) { return __nvvm_d2i_##ptx(x); }                           \
    EXPORT(u32, double2uint_##mode, double x) { return __nvvm_d2ui_##ptx(x); }                         \
    EXPORT(i64, double2ll_##mode, double x) { return __nvvm_d2ll_##ptx(x); }                           \
    EXPORT(u64, double2ull_##mode, double x) { return __nvvm_d2ull_##ptx(x); }                         \
    EXPORT(float, int2float_##mode, int x) { return __nvvm_i2f_##ptx(x); }                             \
    EXPORT(float, uint2float_##mode, u32 x) { return __nvvm_ui2f_##ptx(x); }                           \
    EXPORT(float, ll2float_##mode, i64 x) { return __nvvm_ll2f_##ptx(x); }                             \
    EXPORT(float, ull2float_##mode, u64 x) { return __nvvm_ull2f_##ptx(x); }                           \
    EXPORT(double, ll2double_##mode, i64 x) { return __nvvm_ll2d_##ptx(x); }                           \
    EXPORT(double, ull2double_##mode, u64 x) { return __nvvm_ull2d_##ptx(x); }
#define EXPORT_NARROWING(To, name, From, instruction) \
    EXPORT(To, name, From x) { return flushes_subnormals() ? __nvvm_##instruction##_ftz(x) : __nvvm_##instruction(x); }
EXPORT_ROUNDED(rn, rn)
EXPORT_ROUNDED(rz, rz)
EXPORT_ROUNDED(ru, rp)
EXPORT_ROUNDED(rd, rm)

EXPORT(double, int2double_rn, int x) { return x; }
EXPORT(double, uint2double_rn, u32 x) { return x; }
EXPORT(unsigned short, float2half_rn, float x) { return __builtin_bit_cast(unsigned short, _Float16(x)); }
EXPORT(float, half2float, unsigned short x) { return __builtin_bit_cast(_Float16, x); }
EXPORT(double, rcp64h, double x) { return __nvvm_rcp_approx_ftz_d(x); }

EXPORT(int, float_as_int, float x) { return int(bits(x)); }
EXPORT(u32, float_as_uint, float x) { return bits(x); }
EXPORT(float, int_as_float, int x) { return from_bits<float>(u32(x)); }
EXPORT(float, uint_as_float, u32 x) { return from_bits<float>(x); }
EXPORT(i64, double_as_longlong, double x) { return i64(bits(x)); }
EXPORT(double, longlong_as_double, i64 x) { return from_bits<double>(u64(x)); }
EXPORT(int, double2hiint, double x) { return int(bits(x) >> 32); }
EXPORT(int, double2loint, double x) { return int(bits(x)); }
EXPORT(double, hiloint2double, int hi, int lo) { return from_bits<double>(u64(u32(hi)) << 32 | u32(lo)); }

// Compilers that link this library themselves, such as Numba's and Triton's, expect these too.
#define EXPORT_MIN_MAX(I, prefix)                              \
    EXPORT(I, prefix##min, I x, I y) { return x < y ? x : y; } \
    EXPORT(I, prefix##max, I x, I y) { return x > y ? x : y; }
EXPORT_MIN_MAX(int, )
EXPORT_MIN_MAX(u32, u)
EXPORT_MIN_MAX(i64, ll)
EXPORT_MIN_MAX(u64, ull)
EXPORT(int, abs, int x) { return __builtin_elementwise_abs(x); }
EXPORT(int, narrow_llabs, int x) { return __builtin_elementwise_abs(x); }
EXPORT(i64, llabs, i64 x) { return __builtin_elementwise_abs(x); }
EXPORT(u32, brev, u32 x) { return __builtin_bitreverse32(x); }
EXPORT(u64, brevll, u64 x) { return __builtin_bitreverse64(x); }
EXPORT(int, clz, u32 x) { return __builtin_clzg(x, 32); }
EXPORT(int, clzll, u64 x) { return __builtin_clzg(x, 64); }
EXPORT(int, ffs, int x) { return __builtin_ffs(x); }
EXPORT(int, ffsll, i64 x) { return __builtin_ffsll(x); }
EXPORT(int, popc, u32 x) { return __builtin_popcountg(x); }
EXPORT(int, popcll, u64 x) { return __builtin_popcountg(x); }
EXPORT(u32, byte_perm, u32 x, u32 y, u32 selector) { return __nvvm_prmt(x, y, selector & 0x7777); }
EXPORT(int, hadd, int x, int y) { return (x & y) + ((x ^ y) >> 1); }
EXPORT(u32, uhadd, u32 x, u32 y) { return (x & y) + ((x ^ y) >> 1); }
EXPORT(int, rhadd, int x, int y) { return (x | y) - ((x ^ y) >> 1); }
EXPORT(u32, urhadd, u32 x, u32 y) { return (x | y) - ((x ^ y) >> 1); }
EXPORT(int, mul24, int x, int y) { return __nvvm_mul24_i(x, y); }
EXPORT(u32, umul24, u32 x, u32 y) { return __nvvm_mul24_ui(x, y); }
EXPORT(int, mulhi, int x, int y) { return __nvvm_mulhi_i(x, y); }
EXPORT(u32, umulhi, u32 x, u32 y) { return __nvvm_mulhi_ui(x, y); }
EXPORT(i64, mul64hi, i64 x, i64 y) { return __nvvm_mulhi_ll(x, y); }
EXPORT(u64, umul64hi, u64 x, u64 y) { return __nvvm_mulhi_ull(x, y); }
EXPORT(u32, sad, int x, int y, u32 addend) { return __nvvm_sad_i(x, y, addend); }
EXPORT(u32, usad, u32 x, u32 y, u32 addend) { return __nvvm_sad_ui(x, y, addend); }
