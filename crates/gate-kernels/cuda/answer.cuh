// What every block of every kernel reports, and the loop that checks each round of work.
#pragma once

typedef unsigned int u32;
typedef unsigned long long u64;

// Mirrors `Answer` in src/answer.rs.
struct Answer {
    u64 checksum;      // The sum, over the block, of one round's results.
    u64 unsteady;      // Rounds in which a thread's results differed from its first.
    u64 cycles;
    u64 nanos;
    u64 words_read;
    u64 wrong_words;
    u64 first_wrong;   // The lowest index of a wrong word.
    u64 found;         // What that word held.
    u64 sm;
};

__device__ inline u64 nanos_now() {
    u64 nanos;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanos));
    return nanos;
}

__device__ inline u32 sm_id() {
    u32 id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

// One thread's share of its block's answer. Every thread of the block must make one and send it.
struct Tally {
    u64 checksum = 0, words_read = 0, wrong_words = 0, first_wrong = ~0ull, found = 0;
    u32 unsteady = 0;
    Answer* answer;

    __device__ explicit Tally(Answer* answers) : answer(answers + blockIdx.x) {
        __syncthreads();
        if (threadIdx.x == 0) *answer = Answer{0, 0, (u64)clock64(), nanos_now(), 0, 0, ~0ull, 0, sm_id()};
        __syncthreads();
    }

    __device__ void send() {
        __syncthreads();
        if (threadIdx.x == 0) {
            answer->cycles = clock64() - answer->cycles;
            answer->nanos = nanos_now() - answer->nanos;
        }
        add(&answer->checksum, checksum);
        add(&answer->words_read, words_read);
        if (unsteady) atomicAdd(&answer->unsteady, (u64)unsteady);
        if (wrong_words) {
            atomicAdd(&answer->wrong_words, wrong_words);
            atomicMin(&answer->first_wrong, first_wrong);
        }
        __syncthreads();
        if (wrong_words && first_wrong == *(volatile u64*)&answer->first_wrong) answer->found = found;
    }

    // Does the same round of work again and again. The first round's sum goes to the CPU, which knows the right one,
    // and each later sum must equal the first, so no result goes unchecked. Results are summed as bits, which makes a
    // NaN as visible as any other wrong value.
    //
    // `round` is given a zero that the compiler cannot see through, or it would do the work once. It is zero because
    // `rounds` stays below 2^24.
    template <typename Round>
    __device__ void repeat(u32 rounds, Round round) {
#pragma unroll 1
        for (u32 r = 0; r < rounds; r++) {
            u64 sum = round(r & (rounds >> 24));
            if (r == 0) checksum = sum;
            unsteady += sum != checksum;
        }
    }

private:
    __device__ static void add(u64* total, u64 mine) {
        for (int lanes = 16; lanes; lanes /= 2) mine += __shfl_down_sync(~0u, mine, lanes);
        if (threadIdx.x % 32 == 0) atomicAdd(total, mine);
    }
};
