//! Random bits that are the same in every run and every release.

/// Word `index` of a SplitMix64 stream.
pub(crate) fn word(seed: u64, index: u64) -> u64 {
    let z = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// Fills a buffer with words of which no two are alike, so that a misplaced word shows as well as a damaged one.
pub fn fill_randomly(seed: u64, words: &mut [u64]) {
    for (index, slot) in (0..).zip(words) {
        *slot = word(seed, index);
    }
}
