// Two cuFFTs side by side on a GPU, with their results compared.
//
//     nvcc -O3 bench/gpu/fft.cu -o fft -ldl
//     ./fft OURS/libcufft.so.12 NVIDIAS/libcufft.so.12
#include <cufftXt.h>

#include "sides.cuh"

// Every case has this much input, which is several times what caches hold.
constexpr size_t bytes = 256 << 20;

struct Bench {
    Library libraries[2];
    void *input, *outputs[2];
    cudaStream_t stream;
    Results results;

    Bench(char** paths) : libraries{Library(paths[0]), Library(paths[1])} {
        cudaStreamCreate(&stream);
        for (void** buffer : {&input, outputs, outputs + 1}) REQUIRE(cudaMalloc(buffer, 2 * bytes) == cudaSuccess);
    }

    template <class R>
    void run(const char* name, cufftType type, std::vector<int> sizes, bool is_in_place = false) {
        bool is_complex = type == CUFFT_C2C || type == CUFFT_Z2Z, is_to_real = type == CUFFT_C2R || type == CUFFT_Z2D;
        size_t points = 1, width = sizes.back();
        for (int size : sizes) points *= size;
        int batch = bytes / sizeof(R) / points / (is_complex ? 2 : 1);
        size_t count = batch * points / width * (is_complex ? 2 * width : is_to_real ? width : width + 2);
        cufftHandle plans[2], forward;
        auto plan = [&](const Library& library, cufftHandle* made, cufftType type) {
            CALL(library, cufftPlanMany, made, sizes.size(), sizes.data(), nullptr, 1, 0, nullptr, 1, 0, type, batch);
            CALL(library, cufftSetStream, *made, stream);
        };
        auto execute = [&](int side) {
            CALL(libraries[side], cufftXtExec, plans[side], is_in_place ? outputs[side] : input, outputs[side],
                 is_to_real ? CUFFT_INVERSE : CUFFT_FORWARD);
        };
        if (is_to_real) plan(libraries[1], &forward, sizeof(R) == 4 ? CUFFT_R2C : CUFFT_D2Z);
        for (int side : {0, 1}) {
            plan(libraries[side], plans + side, type);
            fill<<<1024, 256>>>((R*)(is_in_place || is_to_real ? outputs[side] : input), bytes / sizeof(R));
            // Only the transform of a real array is a valid input.
            if (is_to_real) CALL(libraries[1], cufftXtExec, forward, outputs[side], input, CUFFT_FORWARD);
            execute(side);
        }
        double error = difference<R>(outputs[0], outputs[1], count);
        std::string shape;
        for (int size : sizes) shape += (shape.empty() ? "" : "x") + std::to_string(size);
        results.add(name, shape, Replay(stream, [&] { execute(0); }), Replay(stream, [&] { execute(1); }), error,
                    sizeof(R) == 4 ? 2e-6 : 4e-15);
        for (int side : {0, 1}) CALL(libraries[side], cufftDestroy, plans[side]);
        if (is_to_real) CALL(libraries[1], cufftDestroy, forward);
    }
};

int main(int count, char** arguments) {
    if (count != 3) return fprintf(stderr, "usage: %s OUR_LIBRARY THEIR_LIBRARY\n", arguments[0]), 2;
    Bench bench(arguments + 1);
    for (int bits = 4; bits <= 20; bits++) bench.run<float>("C2C", CUFFT_C2C, {1 << bits});
    for (int bits = 4; bits <= 20; bits++) bench.run<double>("Z2Z", CUFFT_Z2Z, {1 << bits});
    for (int bits = 5; bits <= 20; bits += 3) bench.run<float>("R2C", CUFFT_R2C, {1 << bits});
    for (int bits = 5; bits <= 20; bits += 3) bench.run<float>("C2R", CUFFT_C2R, {1 << bits});
    for (int bits : {10, 18, 22, 25}) bench.run<float>("C2C in place", CUFFT_C2C, {1 << bits}, true);
    for (int side : {64, 256, 1024, 2048, 4096}) bench.run<float>("C2C in 2D", CUFFT_C2C, {side, side});
    for (int side : {256, 2048}) bench.run<float>("R2C in 2D", CUFFT_R2C, {side, side});
    for (int side : {256, 2048}) bench.run<double>("Z2Z in 2D", CUFFT_Z2Z, {side, side});
    bench.run<float>("C2C in 3D", CUFFT_C2C, {256, 256, 256});
    return bench.results.finish();
}
