//! `fleet`: the commands for many nodes.

pub mod node;
mod report;
mod run;

use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

/// A variant's comment is its line in `--help`.
#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Run the gate on many nodes through Slurm or ClusterShell, collect the evidence and judge it
    Run(Box<run::Args>),
    /// Judge every evidence file under a folder, and the nodes against each other
    Report(report::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Run(args) => run::run(*args),
        Command::Report(args) => report::run(args),
    }
}
