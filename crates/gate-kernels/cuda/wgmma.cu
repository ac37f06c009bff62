// Hopper's asynchronous tensor path, the one that training uses. Each of two warpgroups multiplies its own 64 rows of
// A by the same 256 columns of B, in bf16, from shared memory.
#include "load.cuh"

constexpr u32 STEPS = 8, REPEATS = 8;
constexpr u32 A_BYTES = 64 * 16 * 2, B_BYTES = 256 * 16 * 2;
constexpr u32 OPERAND_BYTES = STEPS * (2 * A_BYTES + B_BYTES);

// Describes an unswizzled tile, 16 deep, made of 8 x 8 core matrices: the next in depth is 128 bytes on, and the next
// eight rows are 256 bytes on. See "Matrix Descriptor Format" in the PTX ISA.
__device__ inline u64 describe(u32 shared_address) {
    return shared_address >> 4 | (u64)(128 >> 4) << 16 | (u64)(256 >> 4) << 32;
}

#define SUMS_4(i) "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_64(i) SUMS_16(i), SUMS_16(i + 16), SUMS_16(i + 32), SUMS_16(i + 48)

// c += a * b
__device__ inline void multiply(float (&c)[128], u64 a, u64 b) {
    asm volatile(
        "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
        "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
        "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
        "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
        "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
        "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
        "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
        "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
        "}, %128, %129, 1, 1, 1, 0, 0;"
        : SUMS_64(0), SUMS_64(64)
        : "l"(a), "l"(b));
}

// `operands` holds A of each warpgroup by step, then B by step.
extern "C" __global__ void __launch_bounds__(MOST_THREADS, 1)
wgmma(Answer* answers, u32 rounds, const uint4* operands, Region region) {
    extern __shared__ __align__(128) uint4 tiles[];
    for (u32 i = threadIdx.x; i < OPERAND_BYTES / sizeof(uint4); i += blockDim.x) tiles[i] = operands[i];
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    u32 base = __cvta_generic_to_shared(tiles);
    u32 a = base + __shfl_sync(~0u, threadIdx.x / 128, 0) * STEPS * A_BYTES, b = base + 2 * STEPS * A_BYTES;

    multiply_and_read(answers, rounds, region, [&](u32) {
        float c[128] = {};
        asm volatile("wgmma.fence.sync.aligned;" : SUMS_64(0), SUMS_64(64)::"memory");
#pragma unroll 1
        for (u32 repeat = 0; repeat < REPEATS; repeat++)
#pragma unroll
            for (u32 step = 0; step < STEPS; step++)
                multiply(c, describe(a + step * A_BYTES), describe(b + step * B_BYTES));
        asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                     : SUMS_64(0), SUMS_64(64)::"memory");
        u64 sum = 0;
#pragma unroll
        for (float result : c) sum += __float_as_uint(result);
        return sum;
    });
}
