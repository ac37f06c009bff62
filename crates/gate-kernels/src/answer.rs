//! What a block of a kernel reports.

use bytemuck::{Pod, Zeroable};

/// Mirrors `Answer` in `cuda/answer.cuh`.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Answer {
    /// The sum of the first round's results, or for [`Kernel::Scan`](crate::Kernel::Scan) of every word read.
    pub checksum: u64,
    /// Rounds in which a thread's results differed from its first.
    pub unsteady: u64,
    /// How long the block ran, by its SM's clock.
    pub cycles: u64,
    /// The same, by `%globaltimer`.
    pub nanos: u64,
    /// Words of the region that it read.
    pub words_read: u64,
    /// Those that were wrong.
    pub wrong_words: u64,
    /// The lowest index of one.
    pub first_wrong: u64,
    /// What that word held.
    pub found: u64,
    /// `%smid`.
    pub sm: u64,
}
