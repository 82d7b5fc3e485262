// One step of a recurrent layer. The mode is its kind of cell, and `slots` the distance between a unit's gates.
#pragma once
#include "pointwise.cuh"

// Operands 1 and 2 are what the input and the state add to each gate. Operand 3 is an LSTM's memory before the step,
// or a GRU's state.
template <class T>
struct Cell {
    T gates[4], before, memory, recurrent, output;

    template <class At>
    __device__ __forceinline__ Cell(const At& at, const Settings& settings) : before(at.read(3)) {
        auto sum = [&](int gate) { return at.read(1, gate * settings.slots) + at.read(2, gate * settings.slots); };
        if (settings.mode == CUDNN_LSTM) {
            gates[0] = sigmoid(sum(0)), gates[1] = sigmoid(sum(1)), gates[2] = tanh(sum(2)), gates[3] = sigmoid(sum(3));
            memory = gates[1] * before + gates[0] * gates[2], output = gates[3] * tanh(memory);
        } else if (settings.mode == CUDNN_GRU) {
            gates[0] = sigmoid(sum(0)), gates[1] = sigmoid(sum(1)), recurrent = at.read(2, 2 * settings.slots);
            gates[2] = tanh(at.read(1, 2 * settings.slots) + gates[0] * recurrent);
            output = (1 - gates[1]) * gates[2] + gates[1] * before;
        } else {
            output = settings.mode == CUDNN_RNN_TANH ? tanh(sum(0)) : sum(0) < 0 ? 0 : sum(0);
        }
    }
};

// Operands: the output, those three, an LSTM's new memory.
OPERATION(cell) {
    map<At>(walk, [&](const At& at) {
        Cell<T> cell(at, settings);
        at.write(0, cell.output);
        if (settings.mode == CUDNN_LSTM) at.write(4, cell.memory);
    });
}

// Operands: the output's gradient, those three, the memory's gradient; the gradients of operands 1 and 2. The first
// becomes what reaches the state before the step other than through the gates.
OPERATION(cell_gradient) {
    map<At>(walk, [&](const At& at) {
        Cell<T> cell(at, settings);
        const T* gates = cell.gates;
        T dy = at.read(0), direct = 0;
        auto pass = [&](int gate, T gradient, T recurrent_share = 1) {
            at.write(FIRST_PARAMETER, gradient, gate * settings.slots);
            at.write(FIRST_PARAMETER + 1, gradient * recurrent_share, gate * settings.slots);
        };
        auto slope = [&](int gate) { return gates[gate] * (1 - gates[gate]); };
        if (settings.mode == CUDNN_LSTM) {
            T squashed = tanh(cell.memory), dc = at.read(4) + dy * gates[3] * (1 - squashed * squashed);
            pass(0, dc * gates[2] * slope(0)), pass(1, dc * cell.before * slope(1));
            pass(2, dc * gates[0] * (1 - gates[2] * gates[2])), pass(3, dy * squashed * slope(3));
            at.write(4, dc * gates[1]);
        } else if (settings.mode == CUDNN_GRU) {
            T fresh = dy * (1 - gates[1]) * (1 - gates[2] * gates[2]);
            pass(0, fresh * cell.recurrent * slope(0)), pass(1, dy * (cell.before - gates[2]) * slope(1));
            pass(2, fresh, gates[0]), direct = dy * gates[1];
        } else {
            pass(0, settings.mode == CUDNN_RNN_TANH ? dy * (1 - cell.output * cell.output) : cell.output > 0 ? dy : 0);
        }
        at.write(0, direct);
    });
}
