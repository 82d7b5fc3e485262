// The part of the C library that device code may call. The driver supplies what is only declared here.
#pragma once

#include "../host_defines.h"

typedef __SIZE_TYPE__ size_t;

extern "C" {
__device__ int printf(const char* format, ...);
__device__ int vprintf(const char* format, const char* arguments);
__device__ void* malloc(size_t size) __attribute__((nothrow, malloc));
__device__ void free(void* pointer) __attribute__((nothrow));
__device__ void __assertfail(const char* message, const char* file, unsigned line, const char* function,
                             size_t character_size);

// What the C library's assert macro calls.
static __WARPLINE_PRIMITIVE __attribute__((noreturn)) void __assert_fail(const char* __message, const char* __file,
                                                                         unsigned __line, const char* __function) {
    __assertfail(__message, __file, __line, __function, sizeof(char));
    __builtin_trap();
}

#ifdef _WIN32
static __WARPLINE_PRIMITIVE void _assert(const char* __message, const char* __file, unsigned __line) {
    __assert_fail(__message, __file, __line, "");
}
#endif

static __WARPLINE_PRIMITIVE void* memcpy(void* __to, const void* __from, size_t __size) {
    return __builtin_memcpy(__to, __from, __size);
}

static __WARPLINE_PRIMITIVE void* memset(void* __to, int __byte, size_t __size) {
    return __builtin_memset(__to, __byte, __size);
}

static __WARPLINE_PRIMITIVE long clock() { return __nvvm_read_ptx_sreg_clock64(); }
static __WARPLINE_PRIMITIVE long long clock64() { return __nvvm_read_ptx_sreg_clock64(); }

// Virtual tables point at these in place of functions that must not be called.
__device__ __attribute__((weak)) inline void __cxa_pure_virtual() { __builtin_trap(); }
}

#ifdef __CUDACC_RTC__
// Run-time compilation has no standard headers, so what they would declare is built in.
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;

#define offsetof(type, member) __builtin_offsetof(type, member)

#ifndef NULL
#define NULL __null
#endif

#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif

__device__ inline void* operator new(size_t __size) { return malloc(__size ? __size : 1); }
__device__ inline void* operator new[](size_t __size) { return operator new(__size); }
__device__ inline void* operator new(size_t, void* __place) noexcept { return __place; }
__device__ inline void* operator new[](size_t, void* __place) noexcept { return __place; }
__device__ inline void operator delete(void* __pointer) noexcept { free(__pointer); }
__device__ inline void operator delete[](void* __pointer) noexcept { free(__pointer); }
__device__ inline void operator delete(void* __pointer, size_t) noexcept { free(__pointer); }
__device__ inline void operator delete[](void* __pointer, size_t) noexcept { free(__pointer); }
#endif
