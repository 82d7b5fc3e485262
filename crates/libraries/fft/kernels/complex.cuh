// Complex numbers, as transforms need them.
#pragma once

using Index = long long;

template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R x, y;
    __device__ Complex operator+(Complex b) const { return {x + b.x, y + b.y}; }
    __device__ Complex operator-(Complex b) const { return {x - b.x, y - b.y}; }
    __device__ Complex operator*(Complex b) const { return {x * b.x - y * b.y, x * b.y + y * b.x}; }
    __device__ Complex operator*(R factor) const { return {x * factor, y * factor}; }
    __device__ Complex conjugate() const { return {x, -y}; }
};

// The point so many half turns round the unit circle.
template <class R>
__device__ Complex<R> turn(R half_turns) {
    Complex<R> z;
    sincospi(half_turns, &z.y, &z.x);
    return z;
}
