//! The commands. Each is a module with its `Args` and a `run`, whose error is printed and exits 2.

use std::process::ExitCode;

/// A variant's comment is its line in `--help`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
