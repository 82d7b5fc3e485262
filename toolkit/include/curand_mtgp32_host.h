// Prepares MTGP32's parameters and states for a program's own kernels.
#pragma once
#include "curand_mtgp32dc_p_11213.h"

inline curandStatus_t curandMakeMTGP32Constants(const mtgp32_params_fast_t params[], mtgp32_kernel_params_t* p) {
    mtgp32_kernel_params_t all;
    for (int set = 0; set < CURAND_NUM_MTGP32_PARAMS; set++) __warpline::random::install(params[set], set, &all);
    return cudaMemcpy(p, &all, sizeof all, cudaMemcpyHostToDevice) ? CURAND_STATUS_INITIALIZATION_FAILED
                                                                   : CURAND_STATUS_SUCCESS;
}

inline curandStatus_t curandMakeMTGP32KernelState(curandStateMtgp32_t* s, mtgp32_params_fast_t params[],
                                                  mtgp32_kernel_params_t* k, int n, unsigned long long seed) {
    for (int set = 0; set < n; set++) {
        curandStateMtgp32_t state = {};
        __warpline::random::start(params[set], set, k, seed, &state);
        if (cudaMemcpy(s + set, &state, sizeof state, cudaMemcpyHostToDevice))
            return CURAND_STATUS_INITIALIZATION_FAILED;
    }
    return CURAND_STATUS_SUCCESS;
}
