//! Workers: this binary run again, to make the calls that can hang or crash on a sick node.
//!
//! The supervisor writes one [`Request`] a line to a worker's standard input. The worker answers with any number of
//! [`Reply`] lines, the last of them `End`. When its input closes, it stops what it is doing and exits.

mod handle;
mod serve;

use std::{path::PathBuf, time::Duration};

use gate_evidence::{Absence, BusGpu, Data, Direction, Pci};
use gate_probe::{Clock, HostRoot, nvml::Glance};
pub use handle::{Crew, Worker};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
pub use serve::serve;

/// The first line that a worker reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    pub root: HostRoot,
    pub clock: Clock,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Note where the kernel log ends now, then read the host and the bus.
    Host {
        kernel_log: Option<PathBuf>,
    },
    /// Read the kernel log that `Host` marked. `since` is the flag and the moment that it counts back from.
    Log {
        since: Option<(String, Timestamp)>,
        gpus: Vec<BusGpu>,
    },

    /// Say whether the driver and the fabric are up.
    Ready,
    /// Start NVML and keep it open.
    Driver,
    /// Become the monitor of the GPU at this NVML index.
    Attach(u32),
    Before,
    /// Subscribe to Xid events. `Glance` and `After` then pass them on.
    Subscribe,
    Glance,
    /// Tell what the workload has done since the last such request. The first only takes the starting point.
    Observe,
    After,

    /// Make a CUDA context on the GPU.
    Open {
        gpu: Pci,
        spare_memory: bool,
    },
    Transfer,
    Together(Direction),
    Units,
    Memory {
        thorough: bool,
    },
    /// Load the GPU, but not past the end of the lease.
    Load(Duration),
    /// The load may go on until this time of the run. It has no reply, and is heeded in the middle of a request.
    Lease {
        until_ms: u64,
    },
    Peers(Vec<Pci>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Data(Option<Pci>, Data),
    Glance(Glance),
    End(Result<(), Absence>),
}
