//! `fleet-node`: what `fleet run` starts on each node. Its input and output are no stable interface.

use std::{io, path::PathBuf, process::ExitCode, sync::Arc};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

use crate::supervisor;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An empty folder for the run's files
    scratch: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = Arc::default();
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGUSR1] {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    gate_fleet::run::serve(io::stdin().lock(), io::stdout().lock(), &args.scratch, &stop, supervisor::sign_of_a_job)?;
    Ok(ExitCode::SUCCESS)
}
