//! `fleet`: the commands for many nodes.

mod report;

use std::process::ExitCode;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

/// A variant's comment is its line in `--help`.
#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Judge every evidence file under a folder, and the nodes against each other
    Report(report::Args),
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        Command::Report(args) => report::run(args),
    }
}
