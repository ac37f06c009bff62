//! Runs the gate through Slurm or ClusterShell, and compares nodes and nights.
//!
//! For a report, `files` finds the evidence, `digest` judges each file and keeps a little of it, `roll` sorts the
//! digests by node, and `standing` gives each node its verdict. `peers` and `history` add what one run cannot show.

mod causes;
pub mod compare;
mod digest;
mod files;
mod fit;
mod history;
mod judge;
pub mod names;
mod peers;
mod report;
mod roll;
pub mod run;
#[cfg(test)]
mod simulation;
mod standing;
mod stats;

pub use fit::{FitError, fit};
pub use judge::{Error, Notice, Options, SET_ASIDE, judge};
pub use report::{
    Change, Counts, Distribution, Figure, Fleet, Gauge, Gpu, Group, LoadTest, Node, Past, SharedCause, Standing,
};
