//! Turns kernel logs and `nvidia-smi` output into evidence. Nothing here touches a device.

mod capture;
mod error;
mod input;
mod lines;
mod log;
mod since;

use gate_evidence::{Evidence, Plan, Source, Stage, StageRun};

pub use capture::read_capture;
pub use error::Error;
pub use input::Input;
pub use log::{LogOptions, Scanner};
pub use since::{Since, SinceError};

/// Reads a saved kernel log as evidence. `source` says where it came from.
pub fn read_log(stored: impl std::io::Read, source: &str, options: LogOptions) -> Result<Evidence, Error> {
    let mut scanner = Scanner::new(options);
    scanner.read(stored)?;
    let log = scanner.finish(source)?;
    let mut evidence = saved_evidence(Source::Log, vec![Stage::Log]);
    evidence.plan.host = log.hosts.first().filter(|_| log.hosts.len() == 1).cloned();
    evidence.stages.insert(Stage::Log, StageRun::done(0, 0));
    evidence.log = Some(log);
    Ok(evidence)
}

fn saved_evidence(source: Source, stages: Vec<Stage>) -> Evidence {
    let plan = Plan { version: env!("CARGO_PKG_VERSION").into(), source, stages, ..Plan::default() };
    Evidence { plan, finished: true, ..Evidence::default() }
}
