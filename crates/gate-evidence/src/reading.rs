//! A value, or the reason that there is none.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why there is no reading. The words are stable: reports give them as `reason`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// The hardware or the driver has no such thing.
    NotSupported,
    /// This user may not read or do it.
    Permission,
    /// The driver can no longer reach the GPU.
    Lost,
    /// A deadline passed.
    Timeout,
    /// The driver or its library is missing, or they do not match.
    NoDriver,
    /// Another process, or another gate, uses the GPU.
    Busy,
    /// MIG mode closes the GPU to us.
    Mig,
    /// The compute mode closes the GPU to us.
    ComputeMode,
    /// NVML lists the GPU but CUDA is not shown it.
    Hidden,
    /// The run was stopped by a signal.
    Interrupted,
    /// A worker died, or the hardware reported a fault to it.
    Crashed,
    /// Device or pinned memory could not be allocated.
    NoMemory,
    /// The load was stopped because the GPU came near its shutdown temperature.
    Overheated,
    /// Any other error; the detail names it.
    Error,
    /// The input does not hold it.
    #[default]
    NotInInput,
}

impl Why {
    /// The stable word for this reason.
    pub fn word(self) -> &'static str {
        match self {
            Self::NotSupported => "not_supported",
            Self::Permission => "permission",
            Self::Lost => "lost",
            Self::Timeout => "timeout",
            Self::NoDriver => "no_driver",
            Self::Busy => "busy",
            Self::Mig => "mig",
            Self::ComputeMode => "compute_mode",
            Self::Hidden => "hidden",
            Self::Interrupted => "interrupted",
            Self::Crashed => "crashed",
            Self::NoMemory => "no_memory",
            Self::Overheated => "overheated",
            Self::Error => "error",
            Self::NotInInput => "not_in_input",
        }
    }
}

/// A missing reading, or a stage that did not complete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Absence {
    /// The kind of cause.
    #[serde(rename = "absent")]
    pub why: Why,
    /// The cause in words. It can hold text from outside.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl Absence {
    /// An absence with its cause in words.
    pub fn new(why: Why, detail: impl Into<String>) -> Self {
        Self { why, detail: detail.into() }
    }
}

impl From<Why> for Absence {
    fn from(why: Why) -> Self {
        Self::new(why, "")
    }
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail.as_str() {
            "" => f.write_str(&self.why.word().replace('_', " ")),
            detail => f.write_str(detail),
        }
    }
}

impl std::error::Error for Absence {}

/// A value or the reason that there is none, never a zero standing in for it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reading<T> {
    /// Written `{"absent": "not_supported"}`. It is tried first, as a struct of defaults would match anything.
    Absent(Absence),
    /// Written as the bare value.
    Value(T),
}

impl<T> Reading<T> {
    /// The value, or why there is none.
    pub fn get(&self) -> Result<&T, &Absence> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Absent(absence) => Err(absence),
        }
    }

    /// The value, if there is one.
    pub fn value(&self) -> Option<&T> {
        self.get().ok()
    }
}

impl<T> Default for Reading<T> {
    fn default() -> Self {
        Self::Absent(Absence::default())
    }
}

impl<T> From<Result<T, Absence>> for Reading<T> {
    fn from(result: Result<T, Absence>) -> Self {
        result.map_or_else(Self::Absent, Self::Value)
    }
}
