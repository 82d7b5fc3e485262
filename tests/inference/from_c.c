// Builds and runs the fixture's model through the C interface, with its image on the host and then on the device.
#include <assert.h>
#include <cuda_runtime.h>
#include <string.h>
#include <warpline_infer.h>

enum { PIXELS = 16 * 6 * 6, RESULT = 8 * 2 * 2 };

static void count(const char* stage, void* stages) { *(int*)stages += stage[0] != 0; }

static void run(wlEngine engine, const wlTensor* inputs, float* first) {
    wlTensor outputs[3];
    wlResults results;
    assert(wlInferRun(engine, inputs, 2, outputs, 3, &results) == WL_SUCCESS);
    assert(outputs[0].isOnDevice && outputs[0].element == WL_FLOAT32 && outputs[0].rank == 4 &&
           outputs[0].shape[1] == 8);
    assert(wlInferRead(results, 0, first, 1) == WL_FAILURE);
    assert(wlInferRead(results, 0, first, RESULT * sizeof(float)) == WL_SUCCESS);
    assert(wlInferRelease(results) == WL_SUCCESS && wlInferRelease(results) == WL_FAILURE);
}

int main(int argc, char** argv) {
    const char* shapes[] = {"batch=1:2:4"};
    int stages = 0, inputs, outputs;
    wlEngine engine;
    wlPort port;
    assert(argc == 2 && wlInferBuild(argv[1], "model.plan", "fp16", shapes, 1, count, &stages) == WL_SUCCESS && stages);
    assert(wlInferLoad(&engine, argv[1]) == WL_FAILURE && strstr(wlInferLastError(), "not a plan"));
    assert(wlInferLoad(&engine, "model.plan") == WL_SUCCESS);
    assert(wlInferDescribe(engine, &inputs, &outputs, NULL) == WL_SUCCESS && inputs == 2 && outputs == 3);
    assert(wlInferInput(engine, 0, &port) == WL_SUCCESS && !strcmp(port.name, "image") && port.most[0] == 4);

    float image[PIXELS], from_host[RESULT], from_device[RESULT], zeros[RESULT] = {0};
    long long tokens[] = {1, 2, 3, 5, 8};
    for (int at = 0; at < PIXELS; at++) image[at] = at % 7 - 3;
    wlTensor given[] = {{image, 0, WL_FLOAT32, 4, {1, 16, 6, 6}}, {tokens, 0, WL_INT64, 2, {1, 5}}};
    run(engine, given, from_host);

    given[0].isOnDevice = 1;
    assert(!cudaMalloc(&given[0].data, sizeof image) &&
           !cudaMemcpy(given[0].data, image, sizeof image, cudaMemcpyDefault));
    run(engine, given, from_device);
    assert(!memcmp(from_host, from_device, sizeof zeros) && memcmp(from_host, zeros, sizeof zeros));
    return wlInferDestroy(engine);
}
