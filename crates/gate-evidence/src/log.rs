//! What a kernel log held about GPUs.

use serde::{Deserialize, Serialize};

use crate::Pci;

/// A kernel log, summed up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    /// Where it was read from.
    pub source: String,
    /// Its events, like ones counted together.
    pub events: Vec<LogEvent>,
}

/// Like lines of a kernel log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogEvent {
    /// What happened.
    pub kind: LogKind,
    /// To which device.
    pub pci: Option<Pci>,
    /// How often.
    pub count: u64,
    /// Whether it was logged after the run began.
    pub during_run: bool,
    /// The first such line.
    pub text: String,
}

/// The kinds of kernel-log line that bear on a GPU.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogKind {
    /// An Xid with its code.
    Xid(u32),
}
