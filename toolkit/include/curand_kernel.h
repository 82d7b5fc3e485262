// cuRAND's device API. Its functions also work in host code.
#pragma once
#define CURAND_KERNEL_H_

#include "cuda_runtime.h"
#include "curand.h"

#define __WARPLINE_RANDOM __host__ __device__ inline

#include "warpline/random/mrg.h"
#include "warpline/random/mtgp32.h"
#include "warpline/random/philox.h"
#include "warpline/random/sobol.h"
#include "warpline/random/xorwow.h"

#include "warpline/random/distributions.h"
// A host compiler lacks the maths for this.
#ifdef __CUDACC__
#include "warpline/random/poisson.h"
#endif
