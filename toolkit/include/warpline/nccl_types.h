/* Programs count on nccl.h for the narrow types that it reduces. */
#pragma once

#ifdef __cplusplus
#include "../cuda_bf16.h"
#include "../cuda_fp16.h"
#include "../cuda_fp8.h"
#endif
