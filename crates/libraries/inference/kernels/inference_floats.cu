// Layers and attention in floats, for any device. They are written for the CPU's JIT, where threads are a vector's
// lanes: each load is one number for all the threads, or consecutive numbers, and sums stay in registers.
#include <cfloat>

#include "../../products/kernels/epilogue.cuh"
#include "inference_kernels.h"

// The pixel that a row of the result is for.
struct Pixel {
    int image, y, x;

    __device__ void advance(const Panels& job) {
        if (++x < job.output_sides[1]) return;
        x = 0;
        if (++y == job.output_sides[0]) y = 0, image++;
    }
};

// A convolution, or with one tap a product. A block has some rows of one panel of columns, whose weights lie term by
// term. Each row of its threads takes `height` rows at a time.
template <int lanes, int height, int width>
__device__ __forceinline__ void multiply_panel(const Panels& job) {
    constexpr int panel = lanes * width;
    int panels = (job.n + panel - 1) / panel, terms = job.taps[0] * job.taps[1] * job.channels;
    int left = blockIdx.x % panels * panel + threadIdx.x, first = blockIdx.x / panels * job.rows_each;
    int end = min(first + job.rows_each, job.m), area = job.output_sides[0] * job.output_sides[1];
    auto input = (const float*)job.input + Index(blockIdx.y) * job.input_step;
    auto weights = (const float*)job.weights + Index(blockIdx.y) * job.weights_step;
    weights += Index(blockIdx.x % panels) * terms * panel + threadIdx.x;

#pragma unroll 1
    for (int top = first + threadIdx.y * height; top < end; top += blockDim.y * height) {
        // Rows past the end repeat the last.
        Pixel pixels[height], next = {top / area, top % area / job.output_sides[1], top % area % job.output_sides[1]};
#pragma unroll
        for (int i = 0; i < height; i++) {
            pixels[i] = next;
            if (top + i + 1 < end) next.advance(job);
        }
        float sums[height][width] = {};
        const float* b = weights;
#pragma unroll 1
        for (int down = 0; down < job.taps[0]; down++) {
#pragma unroll 1
            for (int across = 0; across < job.taps[1]; across++) {
                const float* a[height];
#pragma unroll
                for (int i = 0; i < height; i++) {
                    int y = pixels[i].y * job.stride[0] + down * job.dilation[0] - job.padding[0];
                    int x = pixels[i].x * job.stride[1] + across * job.dilation[1] - job.padding[1];
                    int at = pixels[i].image * job.strides[0] + y * job.strides[1] + x * job.strides[2];
                    bool is_inside = (unsigned(y) < job.sides[0]) & (unsigned(x) < job.sides[1]);
                    a[i] = is_inside ? input + at : (const float*)job.zeros;
                }
#pragma unroll 1
                for (Index term = 0; term < job.channels; term++, b += panel) {
#pragma unroll
                    for (int at = 0; at < height * width; at++) {
                        float& sum = sums[at / width][at % width];
                        sum = fmaf(__ldg(a[at / width] + term), __ldg(b + at % width * lanes), sum);
                    }
                }
            }
        }

#pragma unroll
        for (int j = 0; j < width; j++) {
            int column = left + j * lanes;
            if (column >= job.n) continue;
            float scale = job.scales ? ((const float*)job.scales)[column] : 1, values[height];
            float bias = job.bias ? ((const float*)job.bias)[column] : 0;
            auto place = [&](int i) { return (Index(blockIdx.y) * job.m + min(top + i, end - 1)) * job.n + column; };
            update(values, [&](float, int i) { return sums[i][j] * scale + bias; });
            if (job.residual)
                update(values, [&](float x, int i) { return x + ((const float*)job.residual)[place(i)]; });
            activate(values, Activation(job.activation));
#pragma unroll
            for (int i = 0; i < height; i++) ((float*)job.output)[place(i)] = values[i];
        }
    }
}

// For 32 vectors of 16 floats, for 16 vectors of 8, and for a GPU.
extern "C" __global__ void panel_16(const __grid_constant__ Panels job) { multiply_panel<16, 6, 4>(job); }
extern "C" __global__ void panel_8(const __grid_constant__ Panels job) { multiply_panel<8, 6, 2>(job); }
extern "C" __global__ void panel_32(const __grid_constant__ Panels job) { multiply_panel<32, 6, 4>(job); }

// A thread has a query, and goes through the keys eight at a time.
extern "C" __global__ void attend(const __grid_constant__ Attention job) {
    constexpr int together = 8, widest = 128;
    int blocks = (job.query_count + blockDim.x - 1) / blockDim.x, pair = blockIdx.x / blocks;
    int query = blockIdx.x % blocks * blockDim.x + threadIdx.x;
    if (query >= job.query_count) return;
    auto line = [&](const Heads& of, int number) {
        int head = pair / job.heads * of.strides[0] + pair % job.heads * of.strides[1];
        return (float*)of.address + head + number * of.strides[2];
    };
    float asked[widest], sums[widest], greatest = -FLT_MAX, total = 0;
#pragma unroll 1
    for (int at = 0; at < job.width; at++) asked[at] = line(job.queries, query)[at] * job.scale, sums[at] = 0;

#pragma unroll 1
    for (int first = 0; first < job.key_count; first += together) {
        auto key = [&](int j) { return min(first + j, job.key_count - 1); };
        float scores[together] = {}, before = greatest;
        if (job.bias.address)
            update(scores, [&](float, int j) { return line(job.bias, query)[key(j) * job.bias.strides[3]]; });
#pragma unroll 1
        for (Index at = 0; at < job.width; at++)
            update(scores, [&](float sum, int j) { return fmaf(asked[at], line(job.keys, key(j))[at], sum); });
        for (float score : scores) greatest = score > greatest ? score : greatest;
        update(scores, [&](float score, int j) { return first + j < job.key_count ? expf(score - greatest) : 0; });
        float kept = expf(before - greatest);
        total *= kept;
        for (float weight : scores) total += weight;
#pragma unroll 1
        for (Index at = 0; at < job.width; at++) {
            float sum = sums[at] * kept;
#pragma unroll
            for (int j = 0; j < together; j++) sum = fmaf(scores[j], line(job.values, key(j))[at], sum);
            sums[at] = sum;
        }
    }
    float share = 1 / (total < job.least_sum ? job.least_sum : total);
#pragma unroll 1
    for (int at = 0; at < job.width; at++) line(job.output, query)[at] = sums[at] * share;
}
