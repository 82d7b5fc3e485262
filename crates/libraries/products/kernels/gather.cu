// Rearranges what the copy engine cannot take as it is: rows that are not aligned, few channels, or planes of channels.
#include "products_kernels.h"

// A thread makes eight elements of a pixel. Threads go along whichever of columns and channels is nearer in the source.
extern "C" __global__ void gather(const __grid_constant__ Gathering job) {
    unsigned columns = job.window.output[1], pieces = job.pitch / 8;
    unsigned long long thread = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= 1ull * job.images * job.height * columns * pieces) return;
    unsigned index = thread, image = index / (job.height * columns * pieces), pixel, piece;
    index -= image * job.height * columns * pieces;
    if (job.strides[2] < job.strides[3] && pieces > 4)
        piece = index / (job.height * columns), pixel = index - piece * job.height * columns;
    else
        pixel = index / pieces, piece = index - pixel * pieces;
    unsigned row = pixel / columns, column = pixel - row * columns;
    auto line = reinterpret_cast<const unsigned short*>(job.from) + image * job.strides[0] + row * job.strides[1];
    int tap = 8 * piece / job.channels, channel = 8 * piece - tap * job.channels;
    unsigned pairs[4] = {};
#pragma unroll
    for (int at = 0; at < 8; at++) {
        int x = column * job.window.stride[1] + tap * job.window.dilation[1] - job.window.padding[1];
        if (tap < job.window.taps[1] && x >= 0 && x < job.width)
            pairs[at / 2] |= unsigned(line[x * job.strides[2] + channel * job.strides[3]]) << at % 2 * 16;
        if (++channel == job.channels) channel = 0, tap++;
    }
    reinterpret_cast<uint4*>(job.to)[(image * job.height * columns + pixel) * pieces + piece] = {pairs[0], pairs[1],
                                                                                                 pairs[2], pairs[3]};
}
