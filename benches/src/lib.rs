//! Benchmarks of the gate, and what those that run its binary share.

use std::{
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use wait4::Wait4;

/// What one run of a program took.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// By the clock.
    pub wall: Duration,
    /// On all cores, in the program and in the kernel.
    pub cpu: Duration,
    /// The most that was resident.
    pub memory_mb: f64,
}

impl Cost {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> (Self, ExitStatus) {
        let began = Instant::now();
        let used = command.spawn().and_then(|mut child| child.wait4());
        let used = used.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let (wall, cpu) = (began.elapsed(), used.rusage.utime + used.rusage.stime);
        (Self { wall, cpu, memory_mb: used.rusage.maxrss as f64 / 1e6 }, used.status)
    }
}

/// The release binary, which `cargo build --release` leaves beside the benchmarks.
pub fn gate_runner() -> Command {
    let bench = std::env::current_exe().expect("our own path");
    let release = bench.ancestors().nth(2).expect("we are in target/release/deps");
    Command::new(release.join("gate-runner"))
}
