// The FP32 and FP64 units. Fused multiply-add rounds alike on every IEEE 754 machine, so a CPU gets the same bits.
#include "pattern.cuh"

constexpr int POINTS = 4, TURNS = 128;

__device__ inline u64 bits(float value) { return __float_as_uint(value); }
__device__ inline u64 bits(double value) { return __double_as_longlong(value); }
__device__ inline float disguise(float value, u32 zero) { return __uint_as_float(bits(value) ^ zero); }
__device__ inline double disguise(double value, u32 zero) { return __longlong_as_double(bits(value) ^ zero); }

// Each thread turns four points about the origin. A rotation neither grows nor shrinks, so an error at any turn is
// still there at the last. `operands` holds x and y of each point, thread by thread.
template <typename Real>
__device__ void rotate(Answer* answers, u32 rounds, const Real* operands) {
    const Real angle = (Real)0.6180339887498949;
    Real start[2 * POINTS];
    for (int i = 0; i < 2 * POINTS; i++) start[i] = operands[threadIdx.x * 2 * POINTS + i];
    Tally tally(answers);
    tally.repeat(rounds, [&](u32 zero) {
        Real p[2 * POINTS];
        for (int i = 0; i < 2 * POINTS; i++) p[i] = disguise(start[i], zero);
#pragma unroll 32
        for (int turn = 0; turn < TURNS; turn++) {
            for (int i = 0; i < 2 * POINTS; i += 2) p[i] = fma(p[i + 1], angle, p[i]);
            for (int i = 0; i < 2 * POINTS; i += 2) p[i + 1] = fma(p[i], -angle, p[i + 1]);
        }
        u64 sum = 0;
        for (Real result : p) sum += bits(result);
#ifdef CORRUPT_SM
        if (sm_id() == CORRUPT_SM && threadIdx.x == 0) sum ^= 1;
#endif
        return sum;
    });
    tally.send();
}

extern "C" __global__ void __launch_bounds__(1024, 1) fp32(Answer* answers, u32 rounds, const float* operands, Region) {
    rotate(answers, rounds, operands);
}

extern "C" __global__ void __launch_bounds__(1024, 1) fp64(Answer* answers, u32 rounds, const double* operands, Region) {
    rotate(answers, rounds, operands);
}
