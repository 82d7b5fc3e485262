// Runs the kernels of tests/isa for a Python on another platform. A request is the sizes of a module, of its input,
// of its output and of its block, and then the first two. The answer is a status and the output.
#include <cuda.h>
#include <stdio.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { ROOM = 1 << 20 };
static char text[ROOM], data[ROOM];
static CUdeviceptr buffers[2];

static CUresult run(unsigned threads, unsigned input, unsigned output) {
    CUmodule module;
    CUfunction function;
    void* parameters[] = {buffers, buffers + 1};
    CUresult status = cuModuleLoadData(&module, text);
    if (!status) status = cuModuleGetFunction(&function, module, "form");
    if (!status) status = cuMemcpyHtoD(buffers[0], data, input);
    if (!status) status = cuMemsetD8(buffers[1], 0, output);
    if (!status) status = cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, NULL, parameters, NULL);
    if (!status) status = cuMemcpyDtoH(data, buffers[1], output);
    return status ? status : cuModuleUnload(module);
}

int main(void) {
#ifdef _WIN32
    _setmode(0, _O_BINARY), _setmode(1, _O_BINARY);
#endif
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    if (cuMemAlloc(buffers, ROOM) || cuMemAlloc(buffers + 1, ROOM)) return 1;
    struct {
        unsigned text, input, output, threads;
    } request;
    while (fread(&request, sizeof request, 1, stdin)) {
        if (request.text >= ROOM || request.input > ROOM || request.output > ROOM) return 1;
        text[fread(text, 1, request.text, stdin)] = 0;
        CUresult status = run(request.threads, fread(data, 1, request.input, stdin), request.output);
        fwrite(&status, sizeof status, 1, stdout), fwrite(data, 1, request.output, stdout), fflush(stdout);
    }
    return 0;
}
