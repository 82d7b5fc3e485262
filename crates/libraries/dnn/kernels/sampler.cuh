// Bilinear sampling of images at the points of a grid, in which -1 and 1 are the centres of the outermost pixels. The
// windows are the images' rows, columns and channels. Operand 1 is the images, and operand 2 the grid.
#pragma once
#include "walk.cuh"

// Visits each of the four pixels around a point that is in the image, with its weight and the slopes of that along the
// grid's x and y.
template <class At, class Visit, class T = typename At::T>
__device__ __forceinline__ void corners(const At& at, const Settings& settings, Visit visit) {
    int height = settings.windows[0].inputs, width = settings.windows[1].inputs;
    T across = T(width - 1) / 2, down = T(height - 1) / 2, x = (at.read(2) + 1) * across,
      y = (at.read(2, 1) + 1) * down;
#pragma unroll 1
    for (int corner = 0; corner < 4; corner++) {
        T column = floor(x) + corner % 2, row = floor(y) + corner / 2, u = 1 - fabs(x - column), v = 1 - fabs(y - row);
        if (column >= 0 && column < width && row >= 0 && row < height)
            visit(int(row), int(column), u * v, (corner % 2 ? v : -v) * across, (corner / 2 ? u : -u) * down);
    }
}

// Operands: y, those two.
OPERATION(sample) {
    map<At>(walk, [&](const At& at) {
        T sum = 0;
        corners(at, settings, [&](int row, int column, T weight, T, T) {
            sum += weight * at.read(1, row * settings.windows[0].x_step + column * settings.windows[1].x_step);
        });
        at.blend(sum, settings);
    });
}

// Operands: the grid's gradient, those two, dy, the sums of the images' gradient, whose steps are y's.
OPERATION(sample_gradient) {
    map<At>(walk, [&](const At& at) {
        const auto& [rows, columns, channels] = settings.windows;
        T* sums = (T*)walk.operands[4].address + at.offset(4);
        T slopes[2] = {};
        corners(at, settings, [&](int row, int column, T weight, T along_x, T along_y) {
#pragma unroll 1
            for (int channel = 0; channel < channels.inputs; channel++) {
                T dy = at.read(3, channel * channels.dy_step);
                T x = at.read(1, row * rows.x_step + column * columns.x_step + channel * channels.x_step);
                slopes[0] += dy * x * along_x, slopes[1] += dy * x * along_y;
                atomicAdd(sums + row * rows.y_step + column * columns.y_step + channel * channels.y_step, dy * weight);
            }
        });
        for (int axis = 0; axis < 2; axis++)
            at.write(0,
                     T(settings.alpha) * slopes[axis] + (settings.beta == 0 ? 0 : T(settings.beta) * at.read(0, axis)),
                     axis);
    });
}
