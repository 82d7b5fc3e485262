// Products and convolutions of halves, bfloat16 and pairs of bytes on Hopper's Tensor Cores.
//
// A block stays for many tiles. One thread has the copy engine fill a ring of stages, each with 64 terms of both
// factors, and a warpgroup for each 64 rows multiplies them. The blocks of a cluster either share B between two tiles,
// or split one tile's terms.
#pragma once
#include "../../support/kernels/hopper.cuh"
#include "epilogue.cuh"

using namespace hopper;

struct Maps {
    CUtensorMap a, b, c, d;
};

template <int rows, int columns>
struct TensorProduct {
    static constexpr int warps = rows / 16, chunks = (columns + 63) / 64;
    // Wide tiles need the registers of a whole warpgroup that only copies.
    static constexpr bool is_wide = columns > 128;
    static constexpr int threads = 32 * warps + (is_wide ? 128 : 32);
    static constexpr unsigned box_bytes = 64 * 128, a_bytes = rows * 128, stage_bytes = a_bytes + chunks * box_bytes;
    // Each warp has a tray with places for 16 x 64 results. A fourth would cost the widest tile a stage.
    static constexpr unsigned places = chunks == 3 ? 3 : 2, place_bytes = 16 * 128;
    using Sums = float[columns / 2];

    // The first column of a chunk of 64. Where they do not divide a tile, the first two overlap.
    INSTRUCTION static constexpr int start_of(int chunk) { return chunk ? columns - 64 * (chunks - chunk) : 0; }

    const Maps& maps;
    const Product& product;
    const Schedule& schedule;
    char* memory;
    int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), lane = threadIdx.x % 32;
    unsigned cluster = schedule.sharers * schedule.splits, rank = blockIdx.x % cluster;
    unsigned tray = shared_address(memory) + warp * places * place_bytes;
    unsigned ring = shared_address(memory) + warps * places * place_bytes;
    Barrier full{ring + schedule.stages * stage_bytes}, empty = full[schedule.stages], filled = empty[schedule.stages];

    bool is_convolution = schedule.window.taps[0];
    int steps_per_tap = (product.k + 63) / 64;
    int steps = is_convolution ? steps_per_tap * schedule.window.taps[0] * schedule.window.taps[1] : steps_per_tap;
    int first_step = schedule.splits > 1 ? steps* rank / cluster : 0;
    int last_step = schedule.splits > 1 ? steps*(rank + 1) / cluster : steps;
    bool a_is_across = product.a.strides[1] != 1, b_is_across = product.b.strides[0] != 1;

    // Visits the first column, first row and matrix of each tile that this block has.
    template <class Visit>
    INSTRUCTION void each_tile(Visit visit) const {
        unsigned each = schedule.tiles[0] * schedule.tiles[1];
        for (unsigned tile = blockIdx.x / cluster; tile < each * product.batch; tile += gridDim.x / cluster) {
            int2 at = tile_in_bands(tile % each, schedule.tiles[0], schedule.tiles[1], schedule.sharers > 1 ? 8 : 16);
            visit(make_int3(at.y * columns, (schedule.sharers > 1 ? 2 * at.x + rank : at.x) * rows, tile / each));
        }
    }

    // Loads this block's share of 64 terms of some lines of a factor. `at` is the term, the line and the matrix.
    template <int lines>
    INSTRUCTION void load_factor(unsigned to, const CUtensorMap& map, bool is_across, int3 at, Barrier barrier,
                                 int sharers) const {
        int half = sharers > 1 ? rank : 0;
        if (!is_across)
            return load_box(to + half * lines * 64, map, {at.x, at.y + half * lines / 2, at.z}, barrier, sharers);
#pragma unroll
        for (int box = 0; box < (lines + 63) / 64; box++)
            load_box(to + box * box_bytes + half * box_bytes / 2, map, {at.y + 64 * box, at.x + 32 * half, at.z},
                     barrier, sharers);
    }

    // Weights can be on their way to the cache while the kernel before is at work.
    INSTRUCTION void prefetch_b(int term, int column, int tap) const {
#pragma unroll 1
        for (int step = first_step; step < min(last_step, first_step + 16) && !b_is_across; step++) {
            prefetch_box(maps.b, {term, column, tap});
            if ((term += 64) >= product.k) term = 0, tap++;
        }
    }

    INSTRUCTION void produce() const {
        const Window& window = schedule.window;
        Turn turn;
        bool is_first = true;
        each_tile([&](int3 tile) {
            int4 pixel = {};
            int term = 64 * first_step, tap = 0, across = 0, down = 0;
            if (is_convolution) {
                unsigned line = unsigned(tile.y) / window.output[1];
                pixel.y = (tile.y - line * window.output[1]) * window.stride[1] - window.padding[1];
                pixel.w = line / window.output[0];
                pixel.z = (line - pixel.w * window.output[0]) * window.stride[0] - window.padding[0];
                if (first_step) {
                    tap = first_step / steps_per_tap, term = 64 * (first_step - tap * steps_per_tap);
                    down = tap / window.taps[1], across = tap - down * window.taps[1];
                }
            }
            if (is_first && product.b_is_fixed && tile.y == 0) prefetch_b(term, tile.x, tap);
            if (is_first) wait_for_previous(), is_first = false;
#pragma unroll 1
            for (int step = first_step; step < last_step; step++, turn.advance(schedule.stages)) {
                unsigned to = ring + turn.stage * stage_bytes;
                Barrier barrier = full[turn.stage];
                empty[turn.stage].wait(turn.parity ^ 1);
                barrier.arrive_expecting(b_is_across ? stage_bytes : a_bytes + columns * 128);
                pixel.x = term;
                if (is_convolution)
                    load_pixels(to, maps.a, pixel, across * window.dilation[1], down * window.dilation[0], barrier);
                else
                    load_factor<rows>(to, maps.a, a_is_across, {term, tile.y, product.a.strides[2] ? tile.z : 0},
                                      barrier, 1);
                int number = is_convolution ? tap : product.b.strides[2] ? tile.z : 0;
                load_factor<columns>(to + a_bytes, maps.b, b_is_across, {term, tile.x, number}, barrier,
                                     schedule.sharers);
                if ((term += 64) >= product.k) {
                    term = 0, tap++;
                    if (++across == window.taps[1]) across = 0, down++;
                }
            }
        });
    }

    INSTRUCTION void release(int stage) const {
        if (lane < schedule.sharers) empty[stage].arrive_in_block(schedule.sharers > 1 ? lane : rank);
    }

    template <cudaDataType element, int a_across, int b_across>
    INSTRUCTION void accumulate(Sums& sums, Turn& turn) const {
        // A loop that might not run would copy the sums at its end, and the assembler would then wait for each product.
        int before = 0, step = first_step;
#pragma unroll 1
        do {
            unsigned stage = ring + turn.stage * stage_bytes;
            unsigned long long a = descriptor(stage + warp / 4 * box_bytes), b = descriptor(stage + a_bytes);
            full[turn.stage].wait(turn.parity);
            start_products();
#pragma unroll
            for (int part = 0; part < 4; part++)
                multiply<element, a_across, b_across>(sums, a + part * (a_across ? 128 : 2),
                                                      b + part * (b_across ? 128 : 2), part || step != first_step);
            commit_products();
            wait_for_products<1>();
            if (step != first_step) release(before);
            before = turn.stage, turn.advance(schedule.stages);
        } while (++step < last_step);
        wait_for_products<0>();
        pin(sums);
        release(before);
    }

    template <cudaDataType element>
    INSTRUCTION void accumulate(Sums& sums, Turn& turn) const {
        if (!a_is_across && !b_is_across) return accumulate<element, 0, 0>(sums, turn);
        if (!a_is_across) return accumulate<element, 0, 1>(sums, turn);
        if (!b_is_across) return accumulate<element, 1, 0>(sums, turn);
        accumulate<element, 1, 1>(sums, turn);
    }

    // Adds the sums that the same warp of the other blocks has, in a fixed order, if this block finishes these rows.
    INSTRUCTION void gather_splits(Sums& sums, bool is_owner) const {
        unsigned mine = ring + warp * chunks * 4096 + lane * 16;
        asm volatile("bar.sync 1, %0;" ::"n"(32 * warps) : "memory");
        if (!is_owner) {
#pragma unroll
            for (int at = 0; at < columns / 8; at++) {
                float* x = sums + 4 * at;
                asm volatile("st.shared.v4.f32 [%0], {%1, %2, %3, %4};" ::"r"(mine + 512 * at), "f"(x[0]), "f"(x[1]),
                             "f"(x[2]), "f"(x[3]));
            }
        }
        arrive_in_cluster(), wait_for_cluster();
#pragma unroll 1
        for (int other = 1; is_owner && other < schedule.splits; other++) {
            unsigned theirs = in_block(mine, rank + other - (rank + other < cluster ? 0 : cluster));
#pragma unroll
            for (int at = 0; at < columns / 8; at++) {
                float4 y;
                asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
                             : "=f"(y.x), "=f"(y.y), "=f"(y.z), "=f"(y.w)
                             : "r"(theirs + 512 * at));
                float* x = sums + 4 * at;
                x[0] += y.x, x[1] += y.y, x[2] += y.z, x[3] += y.w;
            }
        }
    }

    // Combines a chunk with a number for each column, of which a lane has two.
    template <class Combine>
    INSTRUCTION void by_columns(float (&values)[32], float2 pair, Combine combine) const {
#pragma unroll
        for (int index = 0; index < 16; index++) {
            float other = __shfl_sync(~0u, index % 2 ? pair.y : pair.x, index / 2 * 4 + lane % 4);
            float* x = values + index / 2 * 4 + index % 2;
            x[0] = combine(x[0], other), x[2] = combine(x[2], other);
        }
    }

    // The place in the tray for a chunk. The next tile may start at another place.
    INSTRUCTION unsigned place(unsigned count) const { return tray + count % places * place_bytes; }

    // Where this lane's row of one of a place's four pieces is.
    INSTRUCTION unsigned piece(unsigned place, int index) const {
        return place + lane % 16 * 128 + ((2 * index + lane / 16) ^ lane % 8) * 16;
    }

    // Starts to load up to two chunks of C into the tray.
    INSTRUCTION void fetch_c(int3 at, int apart, int count, unsigned stored) const {
        if (lane) return;
        wait_for_stores<0>();
        filled[warp].arrive_expecting(count * place_bytes);
        int number = product.epilogue.c.strides[2] ? at.z : 0;
        for (int chunk = 0; chunk < count; chunk++)
            load_box(place(stored + chunk), maps.c, {at.x + apart * chunk, at.y, number}, filled[warp]);
    }

    // Finishes a chunk of 16-bit results, whose C is in its place unless beta is zero.
    INSTRUCTION void finish_in_place(float (&values)[32], unsigned place, float beta) const {
        bool is_bfloat = product.d.element == CUDA_R_16BF;
        unsigned pairs[16];
        if (beta != 0) {
#pragma unroll
            for (int index = 0; index < 4; index++) load_matrices(pairs + 4 * index, piece(place, index));
            auto add = [&](cudaDataType element) {
                update(values,
                       [&](float x, int at) { return x + beta * widened(pairs[at / 2] >> at % 2 * 16, element); });
            };
            is_bfloat ? add(CUDA_R_16BF) : add(CUDA_R_16F);
        }
        activate<true>(values, product.epilogue.activation);
        is_bfloat ? pack<true>(pairs, values) : pack<false>(pairs, values);
        if (lane == 0) wait_for_stores<places - 1>();
        __syncwarp();
#pragma unroll
        for (int index = 0; index < 4; index++) store_matrices(piece(place, index), pairs + 4 * index);
        publish_shared();
        __syncwarp();
    }

    // Stores sums that need only rounding, a trayful at a time. The Tensor Cores are idle meanwhile.
    template <bool is_bfloat>
    INSTRUCTION void finish_plainly(const Sums& sums, int3 at) const {
#pragma unroll
        for (int first = 0; first < chunks; first += places) {
            constexpr int count = chunks < places ? chunks : places;
            if (lane == 0) wait_for_stores<0>();
            __syncwarp();
#pragma unroll
            for (int chunk = 0; chunk < count; chunk++) {
                float values[32];
                unsigned pairs[16];
                update(values, [&](float, int index) { return sums[start_of(first + chunk) / 2 + index]; });
                pack<is_bfloat>(pairs, values);
#pragma unroll
                for (int index = 0; index < 4; index++) store_matrices(piece(place(chunk), index), pairs + 4 * index);
            }
            publish_shared();
            __syncwarp();
#pragma unroll
            for (int chunk = 0; chunk < count; chunk++)
                if (lane == 0) store_box(maps.d, {at.x + start_of(first + chunk), at.y, at.z}, place(chunk));
        }
    }

    // Finishes the floats in a tray, for a D of any type and strides. Neighbouring lanes write neighbouring elements.
    INSTRUCTION void finish_slowly(const float* tray, int3 at, int first, float beta) const {
        int period = schedule.window.output[0] * schedule.window.output[1];
        bool by_rows = product.d.strides[1] == 1;
#pragma unroll 1
        for (int index = lane; index < 16 * 64; index += 32) {
            int i = by_rows ? index / 64 : index % 16, j = by_rows ? index % 64 : index / 16;
            unsigned row = at.y + i, image = period ? row / period : 0;
            if (j >= first && row < product.m && at.x + j < product.n)
                finish(product, row - image * period, at.x + j, at.z + image, tray[i * 64 + (j ^ i % 8 * 8)], beta);
        }
    }

    INSTRUCTION void consume() const {
        const Epilogue& epilogue = product.epilogue;
        wait_for_previous();
        float alpha = value_of(epilogue.alpha), beta = value_of(epilogue.beta);
        bool is_owner = schedule.splits == 1 || warp % cluster == rank;
        bool loads_c = schedule.stores_in_bulk && beta != 0;
        bool is_plain = schedule.stores_in_bulk && alpha == 1 && beta == 0 && !epilogue.scales &&
                        !epilogue.bias.address && epilogue.activation == IDENTITY;
        Turn turn;
        unsigned stored = 0, fetched = 0;
        each_tile([&](int3 at) __attribute__((always_inline)) {
            at.y += 16 * warp;
            bool finishes = is_owner && at.y < product.m;
            // A lane has the bias of two columns in each chunk.
            unsigned bias[2 * chunks] = {};
            if (epilogue.bias.address) {
#pragma unroll
                for (int index = 0; index < 2 * chunks; index++) {
                    int j = min(at.x + start_of(index / 2) + 2 * lane + index % 2, product.n - 1);
                    bias[index] = bits_at(epilogue.bias, j + at.z * epilogue.bias.strides[2]);
                }
            }
            if (loads_c && finishes) fetch_c(at, start_of(1), min(chunks, 2), stored);
            __syncwarp();

            Sums sums;
            if (product.a.element == CUDA_R_16BF) {
                accumulate<CUDA_R_16BF>(sums, turn);
            } else if (product.a.element == CUDA_R_16F) {
                accumulate<CUDA_R_16F>(sums, turn);
            } else {
                accumulate<CUDA_R_8I, 0, 0>(sums, turn);
                update(sums, [](float x, int) { return float(__float_as_int(x)); });
            }
            if constexpr (!is_wide)
                if (schedule.splits > 1) gather_splits(sums, is_owner);
            if (!finishes) return;
            if (is_plain)
                return product.d.element == CUDA_R_16BF ? finish_plainly<true>(sums, at)
                                                        : finish_plainly<false>(sums, at);

            // One copy of this loop's body stays in the instruction cache. The empty assembly keeps the cases apart.
#pragma unroll 1
            for (int chunk = 0; chunk < chunks; at.x += chunk ? 64 : start_of(1), chunk++, stored++) {
                float values[32];
                unsigned pair[2];
#pragma unroll
                for (int which = 0; which < chunks; which++) {
                    if (which != chunk) continue;
                    update(values, [&](float, int index) { return sums[start_of(which) / 2 + index]; });
                    pair[0] = bias[2 * which], pair[1] = bias[2 * which + 1];
                    asm volatile("" ::"r"(which));
                }
                if (__builtin_expect(alpha != 1, false)) update(values, [&](float x, int) { return times(alpha, x); });
                if (__builtin_expect(epilogue.scales, false)) {
                    auto scales = reinterpret_cast<const float*>(epilogue.scales);
                    auto scale = [&](int half) { return scales[min(at.x + 2 * lane + half, product.n - 1)]; };
                    by_columns(values, {scale(0), scale(1)}, [](float x, float y) { return x * y; });
                }
                if (epilogue.bias.address)
                    by_columns(values,
                               {widened(pair[0], epilogue.bias.element), widened(pair[1], epilogue.bias.element)},
                               [](float x, float y) { return x + y; });
                if (__builtin_expect(schedule.stores_in_bulk, true)) {
                    if (loads_c && chunk == 2) fetch_c(at, 64, chunks - 2, stored);
                    if (loads_c && chunk % 2 == 0) filled[warp].wait(fetched++ % 2);
                    finish_in_place(values, place(stored), beta);
                    if (lane == 0) store_box(maps.d, at, place(stored));
                } else {
                    float* floats = reinterpret_cast<float*>(memory + warp * places * place_bytes);
                    __syncwarp();
#pragma unroll
                    for (int index = 0; index < 16; index++) {
                        int i = lane / 4 + index % 2 * 8, j = index / 2 * 8 + lane % 4 * 2;
                        *reinterpret_cast<float2*>(floats + i * 64 + (j ^ i % 8 * 8)) = {values[2 * index],
                                                                                         values[2 * index + 1]};
                    }
                    __syncwarp();
                    finish_slowly(floats, at, chunk == 1 ? 64 - start_of(1) : 0, beta);
                }
            }
        });
        // A block's shared memory must outlast what the copy engine and other blocks do with it.
        if (cluster > 1) meet_cluster();
        if (lane == 0) wait_for_stores<0>();
    }

    INSTRUCTION void run() const {
        if (warp == warps) {
            if (lane < schedule.stages) full[lane].start(1), empty[lane].start(warps * schedule.sharers);
            if (lane < warps) filled[lane].start(1);
            if (lane == 0) prefetch(maps.a), prefetch(maps.b);
            publish_barriers();
        }
        if (threadIdx.x == 0 && schedule.stores_in_bulk) prefetch(maps.d);
        if (schedule.sharers > 1)
            meet_cluster();
        else
            __syncthreads();
        admit_next();
        if (warp >= warps) {
            if constexpr (is_wide) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
            if (threadIdx.x == 32 * warps) produce();
        } else {
            if constexpr (is_wide) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
            consume();
        }
    }
};

// A file has one kernel, since a GPU's driver compiles all of a file when it is first used.
#define TENSOR_KERNEL(rows, columns, resident)                                                      \
    extern "C" __global__ void __launch_bounds__((TensorProduct<rows, columns>::threads), resident) \
        on_tensor_cores(const __grid_constant__ Maps maps, const __grid_constant__ Product product, \
                        const __grid_constant__ Schedule schedule) {                                \
        extern __shared__ __align__(1024) char memory[];                                            \
        TensorProduct<rows, columns>{maps, product, schedule, memory}.run();                        \
    }
