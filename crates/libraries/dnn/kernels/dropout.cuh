// Dropout's random numbers: SplitMix64, by Steele, Lea and Flood. Its state is in device memory, so that each launch of
// a captured graph gets new ones.
#pragma once
#include "walk.cuh"

using Word = unsigned long long;

__device__ inline Word nth_number(Word state, Word index) {
    Word z = state + (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9, z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

extern "C" __global__ void seed(Word* state, Word value) { *state = nth_number(value, 0); }
extern "C" __global__ void reseed(Word* state) { *state = nth_number(~*state, 0); }

// Operands: the factors; each one's index, the state. The one number is the chance of a 0.
OPERATION(dropout) {
    map<At>(walk, [&](const At& at) {
        Word number = nth_number(*(const Word*)walk.operands[FIRST_PARAMETER + 1].address, at.offset(FIRST_PARAMETER));
        T chance = settings.numbers[0];
        at.write(0, int(number >> 40) * T(0x1p-24) < chance ? 0 : 1 / (1 - chance));
    });
}
