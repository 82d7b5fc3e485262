// The published sets of parameters for MTGP32, without the digests of their polynomials.
#pragma once
#include "curand_kernel.h"

static const int mtgpdc_params_11213_num = CURAND_NUM_MTGP32_PARAMS;

[[maybe_unused]] static mtgp32_params_fast_t mtgp32dc_params_fast_11213[] = {
#include "warpline/random/mtgp32_sets.inc"
};
