//! Judges evidence against limits. It is a pure function of the two: nothing here does I/O or reads a clock.

mod report;

pub use report::{Action, Cause, Check, Event, GpuSummary, Report, SCHEMA, Scope, Status, Verdict};
