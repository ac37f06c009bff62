//! Standard output and error. Either may be closed or full, on which `println!` and `eprintln!` would panic.

use std::{
    env,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::Context;
use gate_report::text::clean_lines;
use tracing::Level;

/// Writes to standard output.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// Ends a command whose only product is this text. A reader that has seen enough, as `head` does, is no error.
pub fn answer(text: &str) -> anyhow::Result<ExitCode> {
    match print(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Writes a message to standard error, if anything can be written there.
pub fn say(message: &str) {
    let _ = writeln!(io::stderr(), "{}", clean_lines(message));
}

/// Tells an error with its causes.
pub fn complain(error: &anyhow::Error) {
    say(&format!("error: {error:#}"));
}

/// Whether this stream is a terminal whose user wants colour.
pub fn colour(stream: &impl IsTerminal) -> bool {
    let refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !refused && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// Sends `tracing` to standard error: warnings always, and more for each `-v`.
pub fn start_logging(verbose: u8) {
    let level = match verbose {
        0 => Level::WARN,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(|| Log).init();
}

/// The subscriber hands over each event whole. It would answer a failed write with `eprintln!`, so none fails.
struct Log;

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        say(&String::from_utf8_lossy(event));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
