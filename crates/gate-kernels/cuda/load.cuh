// The frame of the two tensor kernels: eight warps multiply while others read and check device memory. Tensor work
// alone leaves the memory cold, and some healthy GPUs short of their power limit.
#pragma once
#include "pattern.cuh"

constexpr u32 MULTIPLIERS = 256;
constexpr u32 MOST_THREADS = MULTIPLIERS + 128;

// Threads past the first `MULTIPLIERS` are the readers, so the size of the block sets how hard memory is worked.
template <typename Round>
__device__ void multiply_and_read(Answer* answers, u32 rounds, Region region, Round round) {
    constexpr int DEPTH = 4;
    __shared__ u32 warps_done;
    if (threadIdx.x == 0) warps_done = 0;
    Tally tally(answers);
    // The shuffle tells the compiler that a warp takes one branch as a whole.
    if (__shfl_sync(~0u, threadIdx.x, 0) < MULTIPLIERS) {
        tally.repeat(rounds, round);
        if (threadIdx.x % 32 == 0) atomicAdd(&warps_done, 1);
    } else {
        u64 readers = blockDim.x - MULTIPLIERS;
        u64 first = blockIdx.x * readers * DEPTH + threadIdx.x - MULTIPLIERS;
        for (u64 pair = first; *(volatile u32*)&warps_done < MULTIPLIERS / 32; pair += gridDim.x * readers * DEPTH) {
            if (pair + (DEPTH - 1) * readers >= region.words / 2) pair = first;
            region.check<DEPTH>(pair, readers, tally);
        }
    }
    tally.send();
}
