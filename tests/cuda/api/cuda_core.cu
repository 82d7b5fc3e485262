// What NVIDIA's Python package cuda.core counts on.
#include <cuda.h>

#include <cassert>
#include <cstring>

int main() {
    char* memory;
    int has_pools;
    assert(!cudaMalloc(&memory, 4096));
    for (auto which :
         {CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED})
        assert(!cuDeviceGetAttribute(&has_pools, which, 0) && has_pools);

    // It keeps tensor maps in Python's objects, which are aligned to 16 bytes.
    CUtensorMap maps[2];
    cuuint64_t length = 64, stride = 0;
    cuuint32_t box = 16, step = 1;
    for (int i : {0, 1})
        assert(!cuTensorMapEncodeTiled(maps + i, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, memory + 256 * i, &length, &stride,
                                       &box, &step, {}, {}, {}, {}));
    alignas(64) char object[16 + sizeof *maps];
    memcpy(object + 16, maps, sizeof *maps);
    assert(!cuTensorMapReplaceAddress((CUtensorMap*)(object + 16), memory + 256));
    assert(!memcmp(object + 16, maps + 1, sizeof *maps));
}
