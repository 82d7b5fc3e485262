// Functions of corresponding elements. `numbers` holds the factors of the two inputs, then the function's constants.
#pragma once
#include "walk.cuh"

template <class T>
__device__ T sigmoid(T x) {
    return 1 / (1 + exp(-x));
}

// Operands: the result, x; y. These are apart from the next because they are common, and quick to compile.
OPERATION(arithmetic) {
    map<At>(walk, [&](const At& at) {
        T x = T(settings.numbers[0]) * at.read(1), y = T(settings.numbers[1]) * at.parameter(0), result = x;
        T low = settings.numbers[2], high = settings.numbers[3], slope = settings.numbers[4];
        switch (settings.mode) {
            case CUDNN_POINTWISE_ADD:
                result = x + y;
                break;
            case CUDNN_POINTWISE_SUB:
                result = x - y;
                break;
            case CUDNN_POINTWISE_MUL:
                result = x * y;
                break;
            case CUDNN_POINTWISE_MIN:
                result = exceeds(-y, -x, settings.propagates_nan) ? y : x;
                break;
            case CUDNN_POINTWISE_MAX:
                result = exceeds(y, x, settings.propagates_nan) ? y : x;
                break;
            case CUDNN_POINTWISE_RELU_FWD:
                if (x != x && settings.propagates_nan) break;
                result = x > low ? fmin(x, high) : slope == 0 ? low : low + slope * (x - low);
        }
        at.blend(result, settings);
    });
}

template <class T>
__device__ __forceinline__ T evaluate(unsigned mode, T x, T y, T constant) {
    switch (mode) {
        case CUDNN_POINTWISE_ADD_SQUARE:
            return x + y * y;
        case CUDNN_POINTWISE_DIV:
            return x / y;
        case CUDNN_POINTWISE_ABS:
            return fabs(x);
        case CUDNN_POINTWISE_CEIL:
            return ceil(x);
        case CUDNN_POINTWISE_FLOOR:
            return floor(x);
        case CUDNN_POINTWISE_EXP:
            return exp(x);
        case CUDNN_POINTWISE_LOG:
            return log(x);
        case CUDNN_POINTWISE_NEG:
            return constant - x;
        case CUDNN_POINTWISE_SQRT:
            return sqrt(x);
        case CUDNN_POINTWISE_RSQRT:
            return 1 / sqrt(x);
        case CUDNN_POINTWISE_RECIPROCAL:
            return 1 / x;
        case CUDNN_POINTWISE_ERF:
            return erf(x);
        case CUDNN_POINTWISE_TANH_FWD:
            return tanh(x);
        case CUDNN_POINTWISE_SIGMOID_FWD:
            return sigmoid(x);
        case CUDNN_POINTWISE_ELU_FWD:
            return x > 0 ? x : constant * expm1(x);
        case CUDNN_POINTWISE_SWISH_FWD:
            return x * sigmoid(constant * x);
        case CUDNN_POINTWISE_GELU_FWD:
            return x * (1 + erf(x * T(M_SQRT1_2))) / 2;
        case CUDNN_POINTWISE_GELU_APPROX_TANH_FWD:
            return x * sigmoid(T(2 * M_2_SQRTPI * M_SQRT1_2) * (x + T(0.044715) * x * x * x));
        default:
            return fmax(x, T(0)) + log1p(exp(-fabs(constant * x))) / constant;  // Softplus
    }
}

// Operands: the result, x; y.
OPERATION(function) {
    map<At>(walk, [&](const At& at) {
        T x = T(settings.numbers[0]) * at.read(1), y = T(settings.numbers[1]) * at.parameter(0);
        at.blend(evaluate<T>(settings.mode, x, y, settings.numbers[2]), settings);
    });
}

// Operands: dx, x, y, dy. The one number is the activation's constant. A layer may work in place, so this uses y where
// it can.
OPERATION(activation_gradient) {
    map<At>(walk, [&](const At& at) {
        T y = at.read(2), dy = at.read(3), constant = settings.numbers[0], dx;
        switch (settings.mode) {
            case CUDNN_ACTIVATION_SIGMOID:
                dx = dy * y * (1 - y);
                break;
            case CUDNN_ACTIVATION_TANH:
                dx = dy * (1 - y * y);
                break;
            case CUDNN_ACTIVATION_RELU:
                dx = y > 0 ? dy : 0;
                break;
            case CUDNN_ACTIVATION_CLIPPED_RELU:
                dx = y > 0 && at.read(1) <= constant ? dy : 0;
                break;
            case CUDNN_ACTIVATION_ELU:
                dx = y >= 0 ? dy : dy * (y + constant);
                break;
            default:  // Swish
                T x = constant * at.read(1), gate = sigmoid(x);
                dx = dy * gate * (1 + x * (1 - gate));
        }
        at.blend(dx, settings);
    });
}
