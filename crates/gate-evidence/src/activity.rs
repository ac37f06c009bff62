//! What somebody else's workload does with a GPU, as `triage` sees it from outside.

use serde::{Deserialize, Serialize};

use crate::{Process, Reading, Sample};

/// A GPU and its users over a fraction of a second. `None` is a query that gave no value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// Telemetry at the end of that time.
    pub sample: Sample,
    /// The share of the time in which any kernel or copy ran, however small.
    pub gpu_percent: Option<u32>,
    /// The share of the time in which device memory was read or written.
    pub memory_percent: Option<u32>,
    /// How busy the video encoders were.
    pub encoder_percent: Option<u32>,
    /// How busy the video decoders were.
    pub decoder_percent: Option<u32>,
    /// PCIe traffic to the GPU, over 20 ms only.
    pub receive_mb_s: Option<u32>,
    /// PCIe traffic from it.
    pub send_mb_s: Option<u32>,
    /// Its performance counters.
    pub counters: Reading<Counters>,
    /// The processes on it.
    pub users: Reading<Vec<User>>,
    /// Those of them whose threads can be seen.
    pub feeders: Vec<Feeder>,
}

/// NVML's GPM metrics, which count over the whole time. The units are in percent of what the GPU can do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    /// SMs that had a warp.
    pub sm: Option<u32>,
    /// Warps resident.
    pub occupancy: Option<u32>,
    /// Tensor cores.
    pub tensor: Option<u32>,
    /// FP64 outside the tensor cores.
    pub fp64: Option<u32>,
    /// FP32 outside them.
    pub fp32: Option<u32>,
    /// FP16 outside them.
    pub fp16: Option<u32>,
    /// Integer arithmetic.
    pub integer: Option<u32>,
    /// Device memory's bandwidth.
    pub dram: Option<u32>,
    /// PCIe traffic to the GPU.
    pub receive_mb_s: Option<u32>,
    /// PCIe traffic from it.
    pub send_mb_s: Option<u32>,
    /// NVLink traffic, both ways together.
    pub nvlink_mb_s: Option<u32>,
}

/// A process on a GPU, and its share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// Which it is. It has no name where its id may be that of another process here.
    #[serde(flatten)]
    pub process: Process,
    /// Its share of the GPU's time. `None` where the driver does not tell shares, or had no new ones.
    pub gpu_percent: Option<u32>,
    /// Its share of the encoders or the decoders, whichever is larger.
    pub video_percent: Option<u32>,
}

/// The host's side of a process that uses a GPU.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feeder {
    /// Its id in the `proc` that was read.
    pub pid: u32,
    /// Its name, which is its own choice.
    pub name: Option<String>,
    /// NVML's ids are of another namespace. This process has CUDA open, though perhaps for another GPU.
    pub guessed: bool,
    /// The share of one core that its busiest thread used.
    pub thread_percent: u32,
    /// The same for all of its threads together.
    pub cpu_percent: u32,
    /// How many CPUs it may run on.
    pub cpus: Option<u32>,
    /// Whether that thread last ran on the GPU's NUMA node. `None` where the GPU has no node.
    pub near: Option<bool>,
}
