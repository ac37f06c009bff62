// Memory filled with a pattern that depends on the address, and the check of it.
#pragma once
#include "answer.cuh"

// Mirrors `Region` in src/region.rs. Word `i` holds `i * step + start`.
struct Region {
    ulonglong2* pairs;
    u64 words;
    u64 step;
    u64 start;

    __device__ ulonglong2 expected(u64 pair) const {
        u64 even = 2 * pair * step + start;
        return {even, even + step};
    }

    // Reads `DEPTH` pairs, `stride` apart, with all of the loads in flight before the first is used.
    template <int DEPTH>
    __device__ u64 check(u64 first, u64 stride, Tally& tally) const {
        ulonglong2 read[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++)  // `.cg` passes L1 by, so that a second read is a real one.
            asm volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];"
                         : "=l"(read[d].x), "=l"(read[d].y)
                         : "l"(pairs + first + d * stride));
        u64 sum = 0;
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            u64 pair = first + d * stride;
            ulonglong2 want = expected(pair);
            if (read[d].x != want.x || read[d].y != want.y) {
                note(2 * pair, read[d].x, want.x, tally);
                note(2 * pair + 1, read[d].y, want.y, tally);
            }
            sum += read[d].x + read[d].y;
        }
        tally.words_read += 2 * DEPTH;
        return sum;
    }

private:
    __device__ static void note(u64 word, u64 found, u64 want, Tally& tally) {
        if (found == want) return;
        tally.wrong_words++;
        if (word < tally.first_wrong) tally.first_wrong = word, tally.found = found;
    }
};
