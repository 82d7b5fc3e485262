// Pooling and local response normalisation. The parameters are coordinates on the windows' axes, and tensors that are
// read through a window point at 0 on those.
#pragma once
#include "walk.cuh"

// A box of positions: a window's part of the input, or the windows that hold an input.
struct Box {
    int first[3], end[3];

    __device__ int count() const {
        return max(end[0] - first[0], 0) * max(end[1] - first[1], 0) * max(end[2] - first[2], 0);
    }

    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll 1
        for (int d = first[0]; d < end[0]; d++)
#pragma unroll 1
            for (int h = first[1]; h < end[1]; h++)
#pragma unroll 1
                for (int w = first[2]; w < end[2]; w++) visit(int3{d, h, w});
    }
};

template <class At>
__device__ int3 position(const At& at) {
    return {at.coordinate(0), at.coordinate(1), at.coordinate(2)};
}

__device__ inline Index offset(int3 place, const Settings& settings, Index Window::* step) {
    return place.x * (settings.windows[0].*step) + place.y * (settings.windows[1].*step) +
           place.z * (settings.windows[2].*step);
}

__device__ __forceinline__ Box inputs_of(int3 output, const Settings& settings) {
    Box box{{output.x, output.y, output.z}};
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const Window& window = settings.windows[axis];
        int start = box.first[axis] * window.stride - window.padding;
        box.first[axis] = max(start, 0), box.end[axis] = min(start + window.size, window.inputs);
    }
    return box;
}

__device__ __forceinline__ Box outputs_of(int3 input, const Settings& settings) {
    Box box{{input.x, input.y, input.z}};
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        const Window& window = settings.windows[axis];
        int padded = box.first[axis] + window.padding;
        box.first[axis] = max(padded - window.size + window.stride, 0) / window.stride;
        box.end[axis] = min(padded / window.stride + 1, window.outputs);
    }
    return box;
}

__device__ inline bool is_maximum(const Settings& settings) {
    return settings.mode == CUDNN_POOLING_MAX || settings.mode == CUDNN_POOLING_MAX_DETERMINISTIC;
}

__device__ inline int divisor(const Box& box, const Settings& settings) {
    if (settings.mode == CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING) return max(box.count(), 1);
    return settings.windows[0].size * settings.windows[1].size * settings.windows[2].size;
}

// The first maximum of operand 1 in a box, and its offset.
template <class At, class T = typename At::T>
__device__ __forceinline__ T maximum(const At& at, const Box& box, const Settings& settings, Index& place) {
    T best = -INFINITY;
    place = offset({box.first[0], box.first[1], box.first[2]}, settings, &Window::x_step);
    box.each([&](int3 input) {
        Index here = offset(input, settings, &Window::x_step);
        T x = at.read(1, here);
        if (exceeds(x, best, settings.propagates_nan)) best = x, place = here;
    });
    return best;
}

// Operands: y, x.
OPERATION(pool) {
    map<At>(walk, [&](const At& at) {
        Box box = inputs_of(position(at), settings);
        Index place;
        if (is_maximum(settings)) return at.blend(maximum(at, box, settings, place), settings);
        T sum = 0;
        box.each([&](int3 input) { sum += at.read(1, offset(input, settings, &Window::x_step)); });
        at.blend(sum / divisor(box, settings), settings);
    });
}

// Operands: dx, x, y, dy.
OPERATION(pool_gradient) {
    map<At>(walk, [&](const At& at) {
        T sum = 0;
        outputs_of(position(at), settings).each([&](int3 output) {
            Box box = inputs_of(output, settings);
            T dy = at.read(3, offset(output, settings, &Window::dy_step));
            Index place;
            if (!is_maximum(settings))
                sum += dy / divisor(box, settings);
            else if (maximum(at, box, settings, place), place == offset(position(at), settings, &Window::x_step))
                sum += dy;
        });
        at.blend(sum, settings);
    });
}

// `numbers` holds k, alpha over the window's size, and beta.
template <class At, class T = typename At::T>
__device__ __forceinline__ T response(const At& at, int3 output, const Settings& settings) {
    T sum = 0;
    inputs_of(output, settings).each([&](int3 input) {
        T x = at.read(1, offset(input, settings, &Window::x_step));
        sum += x * x;
    });
    return T(settings.numbers[0]) + T(settings.numbers[1]) * sum;
}

// Operands: y, x.
OPERATION(local_response) {
    map<At>(walk, [&](const At& at) {
        T x = at.read(1, offset(position(at), settings, &Window::x_step));
        at.blend(x * pow(response(at, position(at), settings), -T(settings.numbers[2])), settings);
    });
}

// Operands: dx, x, y, dy.
OPERATION(local_response_gradient) {
    map<At>(walk, [&](const At& at) {
        int3 own = position(at);
        auto dy = [&](int3 place) { return at.read(3, offset(place, settings, &Window::dy_step)); };
        T sum = 0, alpha = settings.numbers[1], beta = settings.numbers[2];
        outputs_of(own, settings).each([&](int3 output) {
            sum += dy(output) * at.read(2, offset(output, settings, &Window::y_step)) / response(at, output, settings);
        });
        T x = at.read(1, offset(own, settings, &Window::x_step));
        at.blend(dy(own) * pow(response(at, own, settings), -beta) - 2 * alpha * beta * x * sum, settings);
    });
}
