// The runtime API for C++, and in a CUDA compilation everything that device code may use without an #include.
// `warpline cc` reads this header before each .cu file.
#pragma once
#pragma GCC system_header
#define __CUDA_RUNTIME_H__

#include "host_defines.h"

// Device overloads have to be declared before the standard headers bring their namesakes into namespace std.
#ifdef __CUDACC__
#include "warpline/libc.h"
#endif
#ifdef __cplusplus
#include "warpline/math.h"
#endif

#include "builtin_types.h"
#include "vector_functions.h"

#ifndef __CUDACC_RTC__
#include "cuda_runtime_api.h"
#include "channel_descriptor.h"
#include "driver_functions.h"
#ifdef __cplusplus
#include "warpline/runtime_overloads.h"
#endif
#elif defined(__CUDACC_RDC__)
// Read later, under NVRTC's -default-device, its functions would clash with those of the device's runtime.
#include "cuda_runtime_api.h"
#endif

#ifdef __CUDACC__
#include "cuda_device_runtime_api.h"
#include "device_functions.h"
#include "device_launch_parameters.h"
#include "warpline/surfaces.h"
#include "warpline/textures.h"

#ifndef __CUDACC_RTC__
// Programs written for nvcc count on these being there.
#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <new>
#include <utility>

#ifdef __MINGW32__
// libcu++ names these, which MinGW lacks. A program that calls one does not link.
extern "C" void* aligned_alloc(size_t, size_t);
#ifndef _UCRT
extern "C" int timespec_get(struct timespec*, int);
#endif
#endif
#endif
#endif
