//! `init`: prints a limits file to start from.

use std::process::ExitCode;

use crate::console;

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    console::answer(gate_judge::DEFAULT_LIMITS)
}
