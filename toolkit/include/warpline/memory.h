// Fences, state spaces, and loads and stores with cache hints.
#pragma once

#include "../vector_types.h"

static __WARPLINE_PRIMITIVE void __threadfence_block() { __nvvm_membar_cta(); }
static __WARPLINE_PRIMITIVE void __threadfence_cluster() { __nvvm_fence_sc_cluster(); }
static __WARPLINE_PRIMITIVE void __threadfence() { __nvvm_membar_gl(); }
static __WARPLINE_PRIMITIVE void __threadfence_system() { __nvvm_membar_sys(); }

// The predicates are `const`, without which `__builtin_assume` would ignore them.
#define __WARPLINE_SPACE(space, number, predicate, builtin)                                        \
    __attribute__((const)) static __WARPLINE_PRIMITIVE unsigned predicate(const void* __pointer) { \
        return __nvvm_isspacep_##builtin(__pointer);                                               \
    }                                                                                              \
    static __WARPLINE_PRIMITIVE __SIZE_TYPE__ __cvta_generic_to_##space(const void* __pointer) {   \
        return (__SIZE_TYPE__)(const __attribute__((address_space(number))) void*)__pointer;       \
    }                                                                                              \
    static __WARPLINE_PRIMITIVE void* __cvta_##space##_to_generic(__SIZE_TYPE__ __address) {       \
        return (void*)(__attribute__((address_space(number))) void*)__address;                     \
    }

__WARPLINE_SPACE(global, 1, __isGlobal, global)
__WARPLINE_SPACE(shared, 3, __isShared, shared)
__WARPLINE_SPACE(constant, 4, __isConstant, const)
__WARPLINE_SPACE(local, 5, __isLocal, local)
#undef __WARPLINE_SPACE

static __WARPLINE_PRIMITIVE unsigned __isCtaShared(const void* __pointer) { return __isShared(__pointer); }
static __WARPLINE_PRIMITIVE unsigned __isClusterShared(const void* __pointer) {
    return __nvvm_isspacep_shared_cluster(__pointer);
}
static __WARPLINE_PRIMITIVE unsigned __nvvm_get_smem_pointer(void* __pointer) {
    return __cvta_generic_to_shared(__pointer);
}

static __WARPLINE_PRIMITIVE unsigned __isGridConstant(const void* __pointer) {
    unsigned __result;
    asm("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(__result) : "l"(__pointer));
    return __result;
}

static __WARPLINE_PRIMITIVE void* __cluster_map_shared_rank(const void* __pointer, unsigned __rank) {
    return __nvvm_mapa((void*)__pointer, __rank);
}
static __WARPLINE_PRIMITIVE unsigned __cluster_query_shared_rank(const void* __pointer) {
    return __nvvm_getctarank((void*)__pointer);
}

namespace __warpline {

// Where `warpline cc` keeps a __shared__ variable whose constructor must not run.
template <class T>
union unconstructed {
    __host__ __device__ unconstructed() {}
    __host__ __device__ ~unconstructed() {}
    T value;
};

template <class T>
struct identity {
    typedef T type;
};

// The unit in which a value of some size moves between memory and registers.
template <int Size>
struct unit;
template <>
struct unit<1> {
    typedef unsigned char type;
};
template <>
struct unit<2> {
    typedef unsigned short type;
};
template <>
struct unit<4> {
    typedef unsigned type;
};
template <>
struct unit<8> {
    typedef unsigned long long type;
};
template <>
struct unit<16> {
    typedef unsigned type __attribute__((ext_vector_type(4)));
};

// The bytes of a T, in the largest units that its alignment allows.
template <class T>
struct units {
    typedef typename unit<(alignof(T) < 16 ? alignof(T) : 16)>::type type;
    static constexpr int count = sizeof(T) / sizeof(type);
    type at[count];
};

static __WARPLINE_PRIMITIVE unit<1>::type ldg(const unit<1>::type* __from) { return __nvvm_ldg_uc(__from); }
static __WARPLINE_PRIMITIVE unit<2>::type ldg(const unit<2>::type* __from) { return __nvvm_ldg_us(__from); }
static __WARPLINE_PRIMITIVE unit<4>::type ldg(const unit<4>::type* __from) { return __nvvm_ldg_ui(__from); }
static __WARPLINE_PRIMITIVE unit<8>::type ldg(const unit<8>::type* __from) { return __nvvm_ldg_ull(__from); }
static __WARPLINE_PRIMITIVE unit<16>::type ldg(const unit<16>::type* __from) { return __nvvm_ldg_ui4(__from); }

}  // namespace __warpline

// X(hint, size of the unit, its type in PTX, its register's type in C, that register's constraint)
#define __WARPLINE_SCALAR_UNITS(X, hint)   \
    X(hint, 1, "u8", unsigned short, "h")  \
    X(hint, 2, "b16", unsigned short, "h") \
    X(hint, 4, "b32", unsigned, "r")       \
    X(hint, 8, "b64", unsigned long long, "l")

#define __WARPLINE_LOAD_UNIT(hint, size, ptx, Register, constraint)                                               \
    static __WARPLINE_PRIMITIVE unit<size>::type ld##hint(const unit<size>::type* __from) {                       \
        Register __value;                                                                                         \
        asm volatile("ld.global." #hint "." ptx " %0, [%1];" : "=" constraint(__value) : "l"(__from) : "memory"); \
        return __value;                                                                                           \
    }

#define __WARPLINE_STORE_UNIT(hint, size, ptx, Register, constraint)                                       \
    static __WARPLINE_PRIMITIVE void st##hint(unit<size>::type* __to, Register __value) {                  \
        asm volatile("st.global." #hint "." ptx " [%0], %1;" ::"l"(__to), constraint(__value) : "memory"); \
    }

#define __WARPLINE_LOAD_ANY(name)                                                                         \
    template <class T>                                                                                    \
    static __WARPLINE_PRIMITIVE T __##name(const T* __from) {                                             \
        __warpline::units<T> __value;                                                                     \
        for (int __i = 0; __i < __value.count; __i++)                                                     \
            __value.at[__i] = __warpline::name((const typename __warpline::units<T>::type*)__from + __i); \
        return __builtin_bit_cast(T, __value);                                                            \
    }

#define __WARPLINE_LOAD(hint)                                                           \
    namespace __warpline {                                                              \
    __WARPLINE_SCALAR_UNITS(__WARPLINE_LOAD_UNIT, hint)                                 \
    static __WARPLINE_PRIMITIVE unit<16>::type ld##hint(const unit<16>::type* __from) { \
        uint4 __v;                                                                      \
        asm volatile("ld.global." #hint ".v4.b32 {%0, %1, %2, %3}, [%4];"               \
                     : "=r"(__v.x), "=r"(__v.y), "=r"(__v.z), "=r"(__v.w)               \
                     : "l"(__from)                                                      \
                     : "memory");                                                       \
        return __builtin_bit_cast(unit<16>::type, __v);                                 \
    }                                                                                   \
    }                                                                                   \
    __WARPLINE_LOAD_ANY(ld##hint)

#define __WARPLINE_STORE(hint)                                                                                 \
    namespace __warpline {                                                                                     \
    __WARPLINE_SCALAR_UNITS(__WARPLINE_STORE_UNIT, hint)                                                       \
    static __WARPLINE_PRIMITIVE void st##hint(unit<16>::type* __to, unit<16>::type __v) {                      \
        asm volatile("st.global." #hint ".v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__to), "r"(__v.x), "r"(__v.y), \
                     "r"(__v.z), "r"(__v.w)                                                                    \
                     : "memory");                                                                              \
    }                                                                                                          \
    }                                                                                                          \
    template <class T>                                                                                         \
    static __WARPLINE_PRIMITIVE void __st##hint(T* __to, typename __warpline::identity<T>::type __value) {     \
        __warpline::units<T> __units = __builtin_bit_cast(__warpline::units<T>, __value);                      \
        for (int __i = 0; __i < __units.count; __i++)                                                          \
            __warpline::st##hint((typename __warpline::units<T>::type*)__to + __i, __units.at[__i]);           \
    }

__WARPLINE_LOAD_ANY(ldg)
__WARPLINE_LOAD(ca)
__WARPLINE_LOAD(cg)
__WARPLINE_LOAD(cs)
__WARPLINE_LOAD(cv)
__WARPLINE_LOAD(lu)
__WARPLINE_STORE(wb)
__WARPLINE_STORE(cg)
__WARPLINE_STORE(cs)
__WARPLINE_STORE(wt)

#undef __WARPLINE_STORE
#undef __WARPLINE_LOAD
#undef __WARPLINE_LOAD_ANY
#undef __WARPLINE_STORE_UNIT
#undef __WARPLINE_LOAD_UNIT
#undef __WARPLINE_SCALAR_UNITS
