// MinGW's windows.h defines the intrinsics that the compiler lacks. On the device side Clang denies having the host's,
// yet refuses their definitions. That side needs only declarations.
#pragma GCC system_header
#pragma push_macro("__has_builtin")
#ifdef __CUDA_ARCH__
#undef __has_builtin
#define __has_builtin(name) 1
#endif
#include_next <psdk_inc/intrin-impl.h>
#pragma pop_macro("__has_builtin")
