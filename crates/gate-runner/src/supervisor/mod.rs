//! Runs the gate on this node. This process loads no NVIDIA library: it starts workers, holds each to a deadline, and
//! writes down what they find.

mod admission;
mod discovery;
mod exercise;
mod progress;
mod session;
mod spool;
mod triage;
mod watch;

use std::{
    panic,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

pub use admission::sign_of_a_job;
pub use discovery::Choice;
use gate_evidence::{Absence, Source, Stage, Suite, Why};
pub use session::Session;

use crate::worker::{Request, Worker};

/// The flags that the plan does not hold in the form needed here.
pub struct Options {
    pub gpus: Vec<Choice>,
    pub kernel_log: Option<PathBuf>,
    pub wait_ready: Duration,
}

/// Measures the node into the session's evidence. Whatever is wrong with the node goes there too; the only error is a
/// `--gpu` that names none of its GPUs.
pub fn measure(session: &Session, options: &Options) -> anyhow::Result<()> {
    discovery::wait_until_ready(session, options.wait_ready);
    let mut host = session.crew.start(&[]);
    let request = Request::Host { kernel_log: options.kernel_log.clone() };
    let read = session
        .stage(None, Stage::Host, lend(&mut host), |host| session.ask(host, None, &request, session.settings.stage));
    // An unreadable bus leaves the worker fit to read the log.
    if let Some(fault) = read.err().filter(|fault| fault.why != Why::Error) {
        host = Err(fault);
    }

    let (driver, mut gpus) = discovery::find_gpus(session, &options.gpus)?;
    each(&mut gpus, |gpu| {
        let read = session.stage(Some(gpu.pci), Stage::Before, lend(&mut gpu.monitor), |monitor| {
            session.ask(monitor, Some(gpu.pci), &Request::Before, session.settings.query)
        });
        if let Err(fault) = read {
            gpu.monitor = Err(fault);
        }
    });
    if session.plan.source == Source::Triage {
        triage::observe(session, &mut gpus);
    } else if session.plan.suite > Some(Suite::Passive) {
        exercise::exercise(session, &mut gpus);
    }
    drop((driver, gpus));
    read_log(session, lend(&mut host));
    Ok(())
}

/// A run that must stop still gives the log a moment: it may hold the Xid that tells why the driver hung.
fn read_log(session: &Session, host: Result<&mut Worker, Absence>) {
    const GRACE: Duration = Duration::from_millis(500);
    let request = Request::Log {
        since: session.plan.since.clone().zip(session.plan.started),
        gpus: session.known(|evidence| evidence.bus.iter().flat_map(|bus| bus.gpus.clone()).collect()),
    };
    let began = Instant::now();
    let meanwhile = || if began.elapsed() < GRACE { Ok(None) } else { session.uninterrupted().map(|()| None) };
    let _ = session.stage_even_if_stopped(None, Stage::Log, host, |host| {
        host.ask(&request, session.settings.stage, meanwhile, |reply| session.keep(None, reply))
    });
}

/// A worker, or the reason that there is none, for one stage.
fn lend<T>(held: &mut Result<T, Absence>) -> Result<&mut T, Absence> {
    held.as_mut().map_err(|fault| fault.clone())
}

/// Does the same for every item at once, and waits for all.
fn each<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))).collect()
    })
}
