// NVML describes the devices that CUDA has, without starting it. This wants two, of which CUDA sees one.
#include <nvml.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cstring>
#include <ctime>

nvmlMemory_t memory_of(nvmlDevice_t device) {
    nvmlMemory_t memory;
    assert(!nvmlDeviceGetMemoryInfo(device, &memory) && memory.free + memory.used == memory.total);
    return memory;
}

int main() {
    unsigned count = 0;
    nvmlDevice_t device, other;
    assert(nvmlDeviceGetCount(&count) == NVML_ERROR_UNINITIALIZED);
    assert(!nvmlInit() && !nvmlDeviceGetCount(&count) && count == 2);
    assert(nvmlDeviceGetHandleByIndex(2, &device) == NVML_ERROR_INVALID_ARGUMENT);
    assert(!nvmlDeviceGetHandleByIndex(0, &device) && memory_of(device).used == 0);
    assert(!nvmlDeviceGetComputeRunningProcesses(device, &count, nullptr) && count == 0);

    void* block;
    int status, major, minor;
    if (!fork()) _exit(cudaMalloc(&block, 1));
    assert(wait(&status) > 0 && status == 0);

    cudaDeviceProp properties;
    char text[96];
    assert(!cudaGetDeviceProperties(&properties, 0) && memory_of(device).total == properties.totalGlobalMem);
    assert(!nvmlDeviceGetName(device, text, sizeof text) && !strncmp(text, properties.name, 63));
    assert(nvmlDeviceGetName(device, text, 3) == NVML_ERROR_INSUFFICIENT_SIZE);
    assert(!nvmlDeviceGetCudaComputeCapability(device, &major, &minor));
    assert(major == properties.major && minor == properties.minor);
    assert(!cudaDeviceGetPCIBusId(text, sizeof text, 0) && !nvmlDeviceGetHandleByPciBusId(text, &other));
    assert(other == device && !nvmlDeviceGetHandleByIndex(1, &other) && !nvmlDeviceGetUUID(other, text, sizeof text));
    assert(!nvmlDeviceGetHandleByUUID(text, &other) && !nvmlDeviceGetIndex(other, &count) && count == 1);
    assert(nvmlDeviceGetHandleByUUID("GPU-0", &other) == NVML_ERROR_NOT_FOUND);

    nvmlProcessInfo_t process;
    assert(!cudaMalloc(&block, 8 << 20) && memory_of(device).used == 8 << 20 && memory_of(other).used == 0);
    count = 0;
    assert(nvmlDeviceGetComputeRunningProcesses(device, &count, nullptr) == NVML_ERROR_INSUFFICIENT_SIZE && count == 1);
    assert(!nvmlDeviceGetComputeRunningProcesses(device, &count, &process));
    assert(process.pid == unsigned(getpid()) && process.usedGpuMemory == 8 << 20);

    // The first sample is of this thread waiting, and the second of it spinning.
    nvmlUtilization_t idle, busy;
    assert(!nvmlDeviceGetUtilizationRates(device, &idle));
    for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) continue;
    assert(!nvmlDeviceGetUtilizationRates(device, &busy) && busy.gpu > idle.gpu && busy.gpu <= 100);

    assert(nvmlDeviceGetPowerUsage(device, &count) == NVML_ERROR_NOT_SUPPORTED);
    assert(!nvmlShutdown() && nvmlDeviceGetIndex(device, &count) == NVML_ERROR_UNINITIALIZED);
}
