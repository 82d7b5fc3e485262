// Projects such as Numba put copies of NVIDIA's header on the path, which would clash with the toolkit's other headers.
#pragma GCC system_header
#include "../../cuda_fp6.h"
