//! What a run set out to measure.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// How much of the gate to run. A later suite is stronger than an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suite {
    /// Reads state and logs, with no CUDA context.
    Passive,
    /// Every check, with a short load.
    Quick,
    /// Every check, with the load that admission asks for.
    Standard,
    /// Every check, with a long load and more memory patterns.
    Soak,
}

impl Suite {
    /// Every suite, the weakest first.
    pub const ALL: [Self; 4] = [Self::Passive, Self::Quick, Self::Standard, Self::Soak];

    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passive => "passive",
            Self::Quick => "quick",
            Self::Standard => "standard",
            Self::Soak => "soak",
        }
    }

    /// The stages that this release runs for the suite.
    pub fn stages(self) -> Vec<Stage> {
        use Stage::*;
        match self {
            Self::Passive => vec![Host, Driver, Before, Log],
            _ => vec![Host, Driver, Before, Watch, Open, Transfer, Together, Units, Memory, Load, Peers, After, Log],
        }
    }
}

/// A step of a run that has its own deadline and its own outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Of the node: the host's settings and the PCI bus.
    Host,
    /// Of the node: NVML starts, and each of its GPUs gives its identity.
    Driver,
    /// The GPU's state before we touch it. A capture holds only this.
    Before,
    /// Telemetry, Xid events and other processes, from before `Open` to the end of `Load`.
    Watch,
    /// The GPU is locked, a CUDA context is made and the kernels are compiled.
    Open,
    /// Pinned copies, one GPU at a time.
    Transfer,
    /// Pinned copies to all GPUs at once. It runs only where two or more came through `Transfer`.
    Together,
    /// The clock at light load, then each kind of unit and each level of memory on every SM.
    Units,
    /// The pattern test of device memory.
    Memory,
    /// The sustained load, on all GPUs at once.
    Load,
    /// Of the node: GPU-to-GPU copies. It runs only where two or more GPUs came through `Load`.
    Peers,
    /// The GPU's state after the load.
    After,
    /// Of the node: the kernel log.
    Log,
}

/// Where evidence came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// `gate-runner run`.
    Run,
    /// Saved `nvidia-smi` output or a bug report. It can reject a node, never accept one.
    #[default]
    Capture,
    /// A saved kernel log.
    Log,
    /// `gate-runner triage`. It loads nothing, so it never accepts a node.
    Triage,
}

/// The first record of all evidence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// The release that took the evidence.
    pub version: String,
    /// Where it came from.
    pub source: Source,
    /// The suite of a run.
    pub suite: Option<Suite>,
    /// The stages that were to run. A check of a stage that is not listed is not required of this evidence.
    pub stages: Vec<Stage>,
    /// How long the load was to last, or the watch of `triage`.
    pub load_ms: u64,
    /// The node's name.
    pub host: Option<String>,
    /// When the run began, or when the capture was taken. Every `ms` in the evidence counts from here.
    pub started: Option<Timestamp>,
    /// Unique to the run.
    pub run_id: Option<String>,
    /// Changes when the node restarts.
    pub boot_id: Option<String>,
    /// `--gpu` as typed. Empty means every GPU.
    pub selection: Vec<String>,
    /// `--allow-busy`.
    pub allow_busy: bool,
    /// `--since` as typed.
    pub since: Option<String>,
    /// `--host-root`.
    pub host_root: Option<String>,
    /// `--kernel-log`.
    pub kernel_log: Option<String>,
    /// The SHA-256 of the limits file, if the run was given one.
    pub limits_sha256: Option<String>,
}
