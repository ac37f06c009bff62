//! The acceptance test for GPU nodes.

mod cli;
mod commands;
mod console;
mod exit;
mod flags;
mod judging;
mod node_args;
mod out_dir;
mod saved_input;
mod supervisor;
mod worker;

use std::{panic, process::ExitCode};

fn main() -> ExitCode {
    match panic::catch_unwind(cli::run) {
        Ok(Ok(code)) => code,
        Ok(Err(error)) => {
            console::complain(&error);
            exit::NO_VERDICT.into()
        }
        // A bug of ours has printed its message. Pipelines know four exit codes, and Rust's 101 is not among them.
        Err(_) => exit::NO_VERDICT.into(),
    }
}
