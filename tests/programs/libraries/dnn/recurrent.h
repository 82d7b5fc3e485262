// Recurrent layers, dropout and sampling. Their gradients are compared with differences of a plain reference.
#pragma once
#include "convolutions.h"

using Numbers = std::vector<double>;

// Elements that are not round, so that no ReLU or pixel's edge is met exactly.
inline void roughen(Tensor& tensor, double scale) {
    tensor.fill([&](auto&) { return scale * pick(-9999, 9999) / 10007; });
}

// Expects the slope of `loss` along each element of a tensor, beside `kept` times what is there.
inline void expect_slopes(Tensor& gradient, Tensor& of, const std::function<double()>& loss, double kept = 0) {
    gradient.expect(
        [&](auto& i) {
            Number &element = (*of.expected)[of.offset(i)], before = element;
            element = before + 1e-6;
            double above = loss();
            element = before - 1e-6;
            double below = loss();
            return element = before, (above - below) / 2e-6;
        },
        {FLOAT, 1, kept});
}

struct Network {
    Type type;
    cudnnRNNMode_t cell;
    cudnnRNNDataLayout_t layout = cudnnRNNDataLayout_t(pick(0, 2));
    int layers = pick(1, 2), directions = pick(1, 2), inputs = pick(1, 4), hidden = pick(2, 4), outputs = hidden;
    int steps = pick(1, 4), batch = pick(1, 3), gates = cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1;
    Sizes lengths;
    // Where each pass's matrices and biases start among the weights, or -1.
    std::map<std::pair<int, int>, std::array<long, 2>> places;

    // Where a step of a member is among the rows of x or y.
    int row(int step, int member) const {
        if (layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED) return member * steps + step;
        if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED) return step * batch + member;
        for (int length : lengths) member += std::min(length, step);
        return member;
    }

    // Tells `take` each element of y (0), hy (1) and cy (2).
    void run(const Tensor& x, const Tensor& hx, const Tensor& cx, const Tensor& w,
             std::function<void(int, int, double)> take) {
        auto at = [](const Tensor& tensor, long index) { return (*tensor.expected)[index].real(); };
        auto sigmoid = [](double v) { return 1 / (1 + exp(-v)); };
        for (int member = 0; member < batch; member++) {
            int length = lengths[member];
            std::vector<Numbers> level(length);
            for (int t = 0; t < length * inputs; t++)
                level[t / inputs].push_back(at(x, row(t / inputs, member) * inputs + t % inputs));
            std::vector<Numbers> next(length);
            for (int pass = 0; pass < layers * directions; pass++) {
                auto linear = [&](int id, int unit, const Numbers& in) {
                    auto [matrix, bias] = places[{pass, id}];
                    double sum = bias < 0 ? 0 : at(w, bias + unit);
                    for (size_t i = 0; i < in.size(); i++) sum += at(w, matrix + unit * in.size() + i) * in[i];
                    return sum;
                };
                int first = pass * batch + member;
                Numbers h(outputs), c(hidden), m(hidden);
                for (int i = 0; i < outputs; i++) h[i] = at(hx, first * outputs + i);
                for (int i = 0; i < hidden; i++) c[i] = at(cx, first * hidden + i);
                for (int done = 0; done < length; done++) {
                    int t = pass % directions ? length - 1 - done : done;
                    for (int i = 0; i < hidden; i++) {
                        auto gate = [&](int id) { return linear(id, i, level[t]) + linear(gates + id, i, h); };
                        if (cell == CUDNN_LSTM) {
                            c[i] = sigmoid(gate(1)) * c[i] + sigmoid(gate(0)) * tanh(gate(2));
                            m[i] = sigmoid(gate(3)) * tanh(c[i]);
                        } else if (cell == CUDNN_GRU) {
                            double fresh = tanh(linear(2, i, level[t]) + sigmoid(gate(0)) * linear(5, i, h));
                            m[i] = fresh + sigmoid(gate(1)) * (h[i] - fresh);
                        } else {
                            m[i] = cell == CUDNN_RNN_TANH ? tanh(gate(0)) : fmax(gate(0), 0);
                        }
                    }
                    for (int i = 0; i < outputs; i++)
                        next[t].push_back(h[i] = outputs < hidden ? linear(8, i, m) : m[i]);
                }
                for (int i = 0; i < outputs; i++) take(1, first * outputs + i, h[i]);
                for (int i = 0; i < hidden && cell == CUDNN_LSTM; i++) take(2, first * hidden + i, c[i]);
                if (pass % directions == directions - 1) level = std::exchange(next, std::vector<Numbers>(length));
            }
            for (int t = 0, width = directions * outputs; t < length * width; t++)
                take(0, row(t / width, member) * width + t % width, level[t / width][t % width]);
        }
    }
};

inline void recurrent(Type type, int cell) {
    Network n{type, cudnnRNNMode_t(cell)};
    bool is_packed = n.layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    if (cell == CUDNN_LSTM && pick(0, 1)) n.outputs--;
    while (n.lengths.size() < n.batch) n.lengths.push_back(n.lengths.empty() ? n.steps : pick(1, n.steps));
    if (is_packed) std::sort(n.lengths.rbegin(), n.lengths.rend());
    cudnnDropoutDescriptor_t none;
    cudnnRNNDescriptor_t network;
    cudnnRNNDataDescriptor_t in, out;
    cudnnCreateDropoutDescriptor(&none), cudnnCreateRNNDescriptor(&network);
    cudnnCreateRNNDataDescriptor(&in), cudnnCreateRNNDataDescriptor(&out);
    double padding = 0;
    int status = cudnnSetDropoutDescriptor(none, handle, 0, nullptr, 0, 0), width = n.directions * n.outputs;
    status |= cudnnSetRNNDescriptor_v8(network, CUDNN_RNN_ALGO_STANDARD, n.cell, cudnnRNNBiasMode_t(pick(0, 3)),
                                       cudnnDirectionMode_t(n.directions - 1), CUDNN_LINEAR_INPUT, type, working(type),
                                       type == FLOAT ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH, n.inputs, n.hidden,
                                       n.outputs, n.layers, none, CUDNN_RNN_PADDED_IO_ENABLED);
    status |= cudnnSetRNNDataDescriptor(in, type, n.layout, n.steps, n.batch, n.inputs, n.lengths.data(), &padding);
    status |= cudnnSetRNNDataDescriptor(out, type, n.layout, n.steps, n.batch, width, n.lengths.data(), &padding);
    size_t bytes = 0, room = 0, kept = 0, size = type == DOUBLE ? 8 : type == FLOAT ? 4 : 2;
    status |= cudnnGetRNNWeightSpaceSize(handle, network, &bytes);
    status |= cudnnGetRNNTempSpaceSizes(handle, network, CUDNN_FWD_MODE_TRAINING, in, &room, &kept);
    if (status) return tally.add("recurrent descriptors", status, 0, 0);

    int passes = n.layers * n.directions,
        rows = is_packed ? std::accumulate(n.lengths.begin(), n.lengths.end(), 0) : n.steps * n.batch;
    Sizes xs = {1, rows, n.inputs}, ys = {1, rows, width}, hs = {passes, n.batch, n.outputs},
          cs = {passes, n.batch, n.hidden};
    Tensor x(type, xs), dx(type, xs), y(type, ys), dy(type, ys), w(type, {1, 1, int(bytes / size)}), dw(type, w.sizes);
    Tensor hx(type, hs), hy(type, hs), dhx(type, hs), dhy(type, hs), cx(type, cs), cy(type, cs), dcx(type, cs),
        dcy(type, cs);
    Tensor part(type, xs), other(type, xs);
    roughen(x, 1), roughen(w, 0.7), y.fill([](auto&) { return 0; }), dx.fill([](auto&) { return 0; });
    for (int pass = 0; pass < passes; pass++)
        for (int id = 0; id < 2 * n.gates + (n.outputs < n.hidden); id++) {
            void *matrix, *bias;
            status |= cudnnGetRNNWeightParams(handle, network, pass, bytes, w.data, id, part, &matrix, other, &bias);
            auto place = [&](void* address) { return address ? long(((char*)address - (char*)w.data) / size) : -1; };
            n.places[{pass, id}] = {place(matrix), place(bias)};
        }
    Array<int> lengths(n.batch);
    std::copy(n.lengths.begin(), n.lengths.end(), lengths.expected.begin()), lengths.upload();
    Array<double> reserve(kept / 8 + 1);

    Tensor *results[] = {&y, &hy, &cy}, *factors[] = {&dy, &dhy, &dcy};
    n.run(x, hx, cx, w, [&](int which, int index, double value) { (*results[which]->expected)[index] = value; });
    for (auto mode : {CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING}) {
        status |=
            cudnnRNNForward(handle, network, mode, lengths, in, x.data, out, y.data, hx, hx.data, hy.data, cx, cx.data,
                            cy.data, bytes, w.data, ROOM, workspace, mode ? kept : 0, mode ? reserve.device : nullptr);
        for (Tensor* result : results) result->check("recurrent layer " + std::to_string(cell), status);
    }
    auto loss = [&] {
        double sum = 0;
        n.run(x, hx, cx, w,
              [&](int which, int index, double value) { sum += value * (*factors[which]->expected)[index].real(); });
        return sum;
    };
    expect_slopes(dx, x, loss), expect_slopes(dhx, hx, loss), expect_slopes(dw, w, loss, 1);
    if (cell == CUDNN_LSTM) expect_slopes(dcx, cx, loss);
    status |= cudnnRNNBackwardData_v8(handle, network, lengths, out, y.data, dy.data, in, dx.data, hx, hx.data,
                                      dhy.data, dhx.data, cx, cx.data, dcy.data, dcx.data, bytes, w.data, ROOM,
                                      workspace, kept, reserve);
    status |= cudnnRNNBackwardWeights_v8(handle, network, CUDNN_WGRAD_MODE_ADD, lengths, in, x.data, hx, hx.data, out,
                                         y.data, bytes, dw.data, ROOM, workspace, kept, reserve);
    // Differences are no more exact than floats.
    for (Tensor* gradient : {&dx, &dhx, &dcx, &dw})
        gradient->check("recurrent layer's gradients " + std::to_string(cell), status, type == HALF ? HALF : FLOAT);
}

inline void dropout(Type type) {
    Sizes sizes = {4, 5, 20, 25};
    Tensor x(type, sizes), y(type, sizes), dy(type, sizes), dx(type, sizes);
    x.fill([&](auto& i) { return x[i] + 2; });
    size_t state_bytes = 0, bytes = 0;
    cudnnDropoutGetStatesSize(handle, &state_bytes), cudnnDropoutGetReserveSpaceSize(x, &bytes);
    Array<double> state(state_bytes / 8 + 1), reserve(bytes / 8 + 1);
    cudnnDropoutDescriptor_t descriptor;
    cudnnCreateDropoutDescriptor(&descriptor);
    std::vector<Number> draws[3];
    for (int round = 0, status = 0; round < 3; round++) {
        if (round != 1) status |= cudnnSetDropoutDescriptor(descriptor, handle, 0.25, state, state_bytes, 42);
        status |= cudnnDropoutForward(handle, descriptor, x, x.data, y, y.data, reserve, bytes);
        auto& found = draws[round] = y.download();
        y.expect([&](auto& i) { return found[y.offset(i)] == 0. ? 0 : x[i] / 0.75; }), y.check("dropout", status);
        dx.expect([&](auto& i) { return y[i] ? dy[i] / 0.75 : 0; });
        dx.check("dropout's gradient",
                 cudnnDropoutBackward(handle, descriptor, dy, dy.data, dx, dx.data, reserve, bytes));
        tally.add("dropout's share", 0, fabs(std::count(found.begin(), found.end(), 0.) / 1e4 - 0.25), 0.02);
    }
    tally.add("dropout's seed", 0, draws[0] == draws[1] || draws[0] != draws[2], 0);
}

inline void sampling(Type type) {
    Sizes in = any_sizes(4, 4), out = {in[0], in[1], pick(1, 4), pick(1, 4)};
    in[2]++, in[3]++;
    Tensor x(type, in), dx(type, in), y(type, out), dy(type, out), grid(type, {out[0], out[2], out[3], 2}),
        dgrid(type, grid.sizes);
    roughen(grid, 1.3);
    auto sample = [&](const Sizes& o) {
        double sum = 0, column = (grid[{o[0], o[2], o[3], 0}] + 1) * (in[3] - 1) / 2,
               row = (grid[{o[0], o[2], o[3], 1}] + 1) * (in[2] - 1) / 2;
        each({in[2], in[3]}, [&](auto& i) {
            sum += x[{o[0], o[1], i[0], i[1]}] * fmax(1 - fabs(i[0] - row), 0) * fmax(1 - fabs(i[1] - column), 0);
        });
        return sum;
    };
    auto loss = [&] {
        double sum = 0;
        each(out, [&](auto& o) { sum += sample(o) * dy[o]; });
        return sum;
    };
    cudnnSpatialTransformerDescriptor_t descriptor;
    cudnnCreateSpatialTransformerDescriptor(&descriptor);
    cudnnSetSpatialTransformerNdDescriptor(descriptor, CUDNN_SAMPLER_BILINEAR, type, 4, out.data());
    Blend blend(type), plain(type, 1, 0);
    y.expect(sample, blend), expect_slopes(dx, x, loss), expect_slopes(dgrid, grid, loss);
    y.check("sampling",
            cudnnSpatialTfSamplerForward(handle, descriptor, blend.alpha, x, x.data, grid.data, blend.beta, y, y.data));
    int status = cudnnSpatialTfSamplerBackward(handle, descriptor, plain.alpha, x, x.data, plain.beta, dx, dx.data,
                                               plain.alpha, dy, dy.data, grid.data, plain.beta, dgrid.data);
    for (Tensor* gradient : {&dx, &dgrid}) gradient->check("sampling's gradients", status, FLOAT);
    cudnnDestroySpatialTransformerDescriptor(descriptor);
}

inline void sequences() {
    for (int cell : {0, 1, 2, 2, 3}) for_types({FLOAT, FLOAT, DOUBLE}, 2, [&](Type type) { recurrent(type, cell); });
    recurrent(HALF, CUDNN_LSTM), recurrent(HALF, CUDNN_GRU);
    for_types({FLOAT, HALF}, 1, dropout);
    for_types({FLOAT, DOUBLE}, 3, sampling);
}
