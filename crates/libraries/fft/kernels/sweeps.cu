// Transforms of lines whose length is a power of two, in one sweep over memory.
//
// A thread keeps `E` elements of a line in registers, and a block has several lines. Stockham's stages of radix `E`
// meet through shared memory, after a first one of whatever radix remains. The length is a parameter, which keeps the
// code small, except for the longest lines, where memory would not hide the cost. All transforms are forward: an
// inverse conjugates both sides.
#include "complex.cuh"
#include "fft_kernels.h"

#define INLINE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

// z exp(-2 pi i k / 64), for a constant k below 32.
template <class R>
INLINE Complex<R> rotated(Complex<R> z, int k) {
    constexpr double cosines[] = {1.00000000000000000, 0.99518472667219693, 0.98078528040323043, 0.95694033573220882,
                                  0.92387953251128674, 0.88192126434835505, 0.83146961230254524, 0.77301045336273699,
                                  0.70710678118654757, 0.63439328416364549, 0.55557023301960218, 0.47139673682599764,
                                  0.38268343236508978, 0.29028467725446233, 0.19509032201612825, 0.09801714032956060};
    if (k >= 16) z = {z.y, -z.x}, k -= 16;
    if (k == 8) return Complex<R>{z.x + z.y, z.y - z.x} * R(cosines[8]);
    return k ? z * Complex<R>{R(cosines[k]), R(-cosines[16 - k])} : z;
}

// Transforms `n` registers that lie `step` apart.
template <int n, int step, class R>
INLINE void butterfly(Complex<R>* x) {
    if constexpr (n > 1) {
        butterfly<n / 2, 2 * step>(x), butterfly<n / 2, 2 * step>(x + step);
        Complex<R> y[n];
        UNROLLED for (int k = 0; k < n / 2; k++) {
            Complex<R> even = x[2 * k * step], odd = rotated(x[(2 * k + 1) * step], 64 / n * k);
            y[k] = even + odd, y[k + n / 2] = even - odd;
        }
        UNROLLED for (int k = 0; k < n; k++) x[k * step] = y[k];
    }
}

// -2^-bits.
template <class R>
INLINE R minus_fraction(int bits) {
    return __int_as_float((383u - bits) << 23);
}

// Multiplies element e by `turn(angle)` to the power e, and by `*factor` if there is one. No factor is a product of
// more than a few exact ones, so errors stay small.
template <int E, class R>
INLINE void twist(Complex<R> (&x)[E], R angle, const Complex<R>* factor = nullptr) {
    Complex<R> low[4] = {{1, 0}, turn(angle)}, four = turn(4 * angle), high = factor ? *factor : four;
    low[2] = low[1] * low[1], low[3] = low[2] * low[1];
    UNROLLED for (int e = 0; e < E; e++) {
        bool has_high = factor || e >= 4;
        if (e == 16)
            high = factor ? *factor * turn(16 * angle) : turn(16 * angle);
        else if (e % 4 == 0 && e > (factor ? 0 : 4))
            high = high * four;
        if (e || factor) x[e] = x[e] * (!has_high ? low[e] : e % 4 ? high * low[e % 4] : high);
    }
}

// A real line is transformed as a complex one of half its length. This turns elements k and n - k of that transform
// into twice element k of the real one, given w = exp(-pi i k / n). With conjugates it also goes back.
template <class R>
INLINE Complex<R> untangled(Complex<R> z, Complex<R> mirror, Complex<R> w) {
    return z + mirror.conjugate() + rotated((z - mirror.conjugate()) * w, 16);
}

// Where a line starts on one side, and its index along the twisted axis.
template <class R>
INLINE Complex<R>* start_of(const Sweep& sweep, const Side& side, unsigned line, unsigned& twisted) {
    Index at = 0;
#pragma unroll 1
    for (int axis = 0; axis < sweep.rank; axis++) {
        unsigned rest = axis + 1 < sweep.rank ? line / sweep.counts[axis] : 0, index = line - rest * sweep.counts[axis];
        at += index * side.strides[axis], line = rest;
        if (axis == sweep.twisted_axis) twisted = index;
    }
    auto* start = (Complex<R>*)side.address + at;
    __builtin_assume(__isGlobal(start));
    return start;
}

// A gap after every 16 elements spreads strided accesses over the banks. It distributes over sums of disjoint bits.
INLINE unsigned spread(unsigned index) { return index + index / 16; }

// A thread's place: it has elements t, t + threads and so on of a line. Neighbouring threads have neighbours in memory,
// so the two sides may give a thread different places.
template <class R>
struct Place {
    unsigned t, line;
    Complex<R>* shared;

    INLINE Place(const Sweep& sweep, const Side& side, int thread_bits) {
        extern __shared__ double2 room[];
        int bits = side.is_across ? sweep.line_bits : thread_bits;
        unsigned high = threadIdx.x >> bits, low = threadIdx.x - (high << bits), own = side.is_across ? low : high;
        t = side.is_across ? high : low, line = (blockIdx.x << sweep.line_bits) + own;
        shared = (Complex<R>*)room + own * sweep.pitch;
    }
};

template <int E, class R>
INLINE void load(const Sweep& sweep, int bits, const Place<R>& place, unsigned threads, Complex<R> (&x)[E]) {
    unsigned twisted = 0;
    Index step = sweep.from.step, jump = step * threads;
    // Threads past the last line repeat it, and store nothing.
    const Complex<R>* start = start_of<R>(sweep, sweep.from, min(place.line, sweep.lines - 1), twisted);
    const Complex<R>* from = start + step * place.t;
    UNROLLED for (int e = 0; e < E; e++, from += jump) x[e] = *from;
    UNROLLED for (int e = 0; e < E; e++) x[e].y *= -sweep.sign;
    if (sweep.from.is_half) {
        Complex<R> w = turn(minus_fraction<R>(bits) * place.t);
        // The first and last elements are each other's mirrors, and are real.
        Complex<R> last = {place.t ? 0 : start[E * jump].x, 0};
        if (place.t == 0) x[0].y = 0;
        UNROLLED for (int e = 0; e < E; e++) place.shared[spread(place.t) + spread(e * threads)] = x[e];
        __syncthreads();
        UNROLLED for (int e = 0; e < E; e++) {
            Complex<R> mirror = e || place.t ? place.shared[spread((E - e) * threads - place.t)] : last;
            x[e] = untangled(x[e], mirror, rotated(w, 32 / E * e));
        }
        __syncthreads();
    } else if (sweep.twisted_axis >= 0) {
        R angle = minus_fraction<R>(sweep.twist_bits - 1) * twisted;
        Complex<R> factor = turn(angle * place.t);
        twist(x, angle * threads, &factor);
    }
}

template <int radix, int E, class R>
INLINE void first_stage(int bits, const Place<R>& place, unsigned threads, Complex<R> (&x)[E]) {
    if (1 << bits == radix) {
        UNROLLED for (int i = 0; i < E / radix; i++) {
            butterfly<radix, E / radix>(x + i);
            Complex<R>* to = place.shared + spread((place.t + i * threads) * radix);
            UNROLLED for (int q = 0; q < radix; q++) to[spread(q)] = x[i + q * (E / radix)];
        }
    } else if constexpr (radix < E) {
        first_stage<2 * radix>(bits, place, threads, x);
    }
}

template <int element_bits, int fixed_bits, class R>
INLINE void transform(const Sweep& sweep) {
    constexpr int E = 1 << element_bits;
    int bits = fixed_bits ? fixed_bits : sweep.bits, thread_bits = bits - element_bits;
    int done = thread_bits ? (thread_bits - 1) % element_bits + 1 : 0;
    unsigned threads = 1 << thread_bits, unused;
    Complex<R> x[E];
    Place<R> place(sweep, sweep.from, thread_bits);
    load(sweep, bits, place, threads, x);
    first_stage<1>(done, place, threads, x);

    place = {sweep, sweep.to, thread_bits};
    auto share = [&](unsigned first, int bits) {
        __syncthreads();
        UNROLLED for (int e = 0; e < E; e++) place.shared[spread(first) + spread(e << bits)] = x[e];
    };
#pragma unroll(fixed_bits ? 3 : 1)
    for (; done <= thread_bits; done += element_bits) {
        unsigned k = place.t & ((1 << done) - 1);
        __syncthreads();
        UNROLLED for (int e = 0; e < E; e++) x[e] = place.shared[spread(place.t) + spread(e << thread_bits)];
        twist(x, minus_fraction<R>(done + element_bits - 1) * k);
        butterfly<E, 1>(x);
        if (done < thread_bits) share((place.t - k) * E + k, done);
    }
    if (sweep.to.is_half) share(place.t, thread_bits), __syncthreads();
    if (place.line >= sweep.lines) return;

    Index step = sweep.to.step, jump = step * threads;
    Complex<R>* to = start_of<R>(sweep, sweep.to, place.line, unused) + step * place.t;
    if (sweep.to.is_half) {
        Complex<R> w = turn(minus_fraction<R>(bits) * place.t);
        if (place.t == 0) to[E * jump] = {x[0].x - x[0].y, 0};
        UNROLLED for (int e = 0; e < E; e++) {
            Complex<R> mirror = place.shared[spread(-(place.t + e * threads) & (E * threads - 1))];
            x[e] = untangled(x[e], mirror, rotated(w, 32 / E * e)) * R(0.5);
        }
    }
    UNROLLED for (int e = 0; e < E; e++, to += jump)* to = {x[e].x, x[e].y * -sweep.sign};
}

// What `transform` does for real lines, as a sweep of its own for those that are too long for it. A thread has a pair.
template <class R>
INLINE void untangle(const Sweep& sweep) {
    unsigned n = 1 << sweep.bits, k = blockIdx.x * blockDim.x + threadIdx.x, unused;
    if (k > n / 2) return;
    Complex<R> w = turn(minus_fraction<R>(sweep.bits) * k), opposite = {-w.x, w.y};
    for (unsigned line = blockIdx.y; line < sweep.lines; line += gridDim.y) {
        Complex<R>*from = start_of<R>(sweep, sweep.from, line, unused),
        *to = start_of<R>(sweep, sweep.to, line, unused);
        Complex<R> a = from[k * sweep.from.step], b = from[(k || sweep.from.is_half ? n - k : 0) * sweep.from.step];
        if (sweep.from.is_half) {
            a.y = k ? -a.y : 0, b.y = k ? -b.y : 0;
            to[k * sweep.to.step] = untangled(a, b, w).conjugate();
            if (k) to[(n - k) * sweep.to.step] = untangled(b, a, opposite).conjugate();
        } else {
            to[k * sweep.to.step] = untangled(a, b, w) * R(0.5);
            to[(n - k) * sweep.to.step] = untangled(b, a, opposite) * R(0.5);
        }
    }
}

#define KERNEL(name, threads, ...)                                                                    \
    extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ Sweep sweep) { \
        __VA_ARGS__(sweep);                                                                           \
    }
// The largest block has 128 KiB of elements, which are half of a multiprocessor's registers. `sweeps.rs` chooses.
#define SWEEP(R, element_bits, bits)                                                         \
    KERNEL(sweep##element_bits##_##bits##_##R, (element_bits > 4 ? 2048 : 4096) / sizeof(R), \
           transform<element_bits, bits, R>)

KERNEL(untangle_float, 256, untangle<float>);
KERNEL(untangle_double, 256, untangle<double>);
SWEEP(float, 2, 0);
SWEEP(float, 3, 0);
SWEEP(float, 4, 0);
SWEEP(float, 4, 9);
SWEEP(float, 4, 10);
SWEEP(float, 4, 11);
SWEEP(float, 4, 12);
SWEEP(float, 5, 13);
SWEEP(float, 5, 14);
SWEEP(double, 2, 0);
SWEEP(double, 3, 0);
SWEEP(double, 4, 0);
SWEEP(double, 4, 13);
