// Batch normalisation. `numbers` holds epsilon, then how many elements share their statistics.
#pragma once
#include "walk.cuh"

// Operands: the mean, the inverse deviation, the running mean and variance; the partial sums, their origin. Alpha is
// the momentum.
OPERATION(statistics) {
    map<At>(walk, [&](const At& at) {
        Partial sums = summed(at, settings);
        double count = settings.numbers[1], offset = sums.a / count, mean = at.parameter(1) + offset;
        double difference = sums.b / count - offset * offset, variance = difference < 0 ? 0 : difference;
        at.write(0, mean), at.write(1, 1 / sqrt(variance + settings.numbers[0]));
        at.blend(2, mean, settings.alpha, 1 - settings.alpha);
        at.blend(3, variance * count / fmax(count - 1, 1.), settings.alpha, 1 - settings.alpha);
    });
}

// Operands: y, x, an addend; the mean, the inverse deviation or else the variance, the scale, the bias. Mode 1 ends in
// a ReLU.
OPERATION(normalize) {
    map<At>(walk, [&](const At& at) {
        T inverse = at.has(FIRST_PARAMETER + 1) ? at.parameter(1) : 1 / sqrt(at.parameter(2) + T(settings.numbers[0]));
        T y = (at.read(1) - at.parameter(0)) * (inverse * at.parameter(3)) + at.parameter(4) + at.read(2);
        at.blend(settings.mode && y < 0 ? 0 : y, settings);
    });
}

// Operands: the gradients of the scale and the bias, the mean of dy, its slope along x; the partial sums, the inverse
// deviation.
OPERATION(parameter_gradients) {
    map<At>(walk, [&](const At& at) {
        Partial sums = summed(at, settings);
        double count = settings.numbers[1], inverse = at.parameter(1);
        at.blend(sums.b * inverse, settings), at.blend(1, sums.a, settings.alpha, settings.beta);
        at.write(2, sums.a / count), at.write(3, sums.b * inverse * inverse / count);
    });
}

// Operands: dx, x, dy, y if a ReLU made it, the addend's gradient; the mean, the inverse deviation, the scale, the mean
// of dy, its slope.
OPERATION(normalize_gradient) {
    map<At>(walk, [&](const At& at) {
        T dy = at.has(3) && at.read(3) <= 0 ? 0 : at.read(2);
        T rest = dy - at.parameter(3) - (at.read(1) - at.parameter(0)) * at.parameter(4);
        at.blend(rest * (at.parameter(1) * at.parameter(2)), settings), at.write(4, dy);
    });
}
