//! The one clock that a run's processes share.

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Time since the run began. It is monotonic, so stepping the wall clock moves no measurement and no deadline.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    zero_ms: u64,
}

impl Clock {
    /// A clock that reads zero now.
    pub fn start() -> Self {
        Self { zero_ms: monotonic_ms() }
    }

    /// Milliseconds since the start.
    pub fn ms(self) -> u64 {
        monotonic_ms().saturating_sub(self.zero_ms)
    }
}

fn monotonic_ms() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}
