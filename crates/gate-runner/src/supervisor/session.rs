//! What all parts of a run share: its evidence so far, its workers, and whether it must stop.

use std::{
    fs::File,
    io,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use gate_evidence::{Absence, Data, Evidence, Pci, Plan, Stage, Why};
use gate_judge::RunSettings;
use gate_probe::Clock;

use super::{journal::Journal, progress::Progress};
use crate::worker::{Crew, Reply, Request, Setup, Worker};

pub struct Session {
    pub plan: Plan,
    pub settings: RunSettings,
    pub clock: Clock,
    pub crew: Crew,
    pub progress: Progress,
    signalled: Arc<AtomicBool>,
    timeout: Option<Duration>,
    journal: Mutex<Journal>,
}

impl Session {
    /// Writes the plan, and from here on turns a signal to stop into an orderly stop.
    pub fn begin(
        plan: Plan,
        settings: RunSettings,
        setup: Setup,
        timeout: Option<Duration>,
        file: Option<File>,
    ) -> io::Result<Self> {
        let signalled = Arc::default();
        for signal in gate_probe::process::stop_signals() {
            signal_hook::flag::register(signal, Arc::clone(&signalled))?;
        }
        let session = Self {
            plan,
            settings,
            clock: setup.clock,
            progress: Progress::start(setup.clock),
            crew: Crew::new(setup),
            signalled,
            // A little is kept back for stopping the workers and writing the reports.
            timeout: timeout.map(|timeout| timeout - (timeout / 10).min(Duration::from_secs(2))),
            journal: Mutex::new(Journal::new(file)?),
        };
        session.record(None, Data::Plan(Box::new(session.plan.clone())));
        let error = session.journal().error.take();
        error.map_or(Ok(session), Err)
    }

    /// Closes the evidence. See [`Journal::finish`].
    pub fn finish(self) -> (Evidence, Option<io::Error>) {
        self.journal.into_inner().unwrap_or_else(PoisonError::into_inner).finish(self.clock.ms())
    }

    pub fn record(&self, gpu: Option<Pci>, data: Data) {
        self.journal().record(self.clock.ms(), gpu, data);
    }

    /// Looks something up in the evidence so far, which need not hold the samples and the work.
    pub fn known<T>(&self, look: impl FnOnce(&Evidence) -> T) -> T {
        look(&self.journal().known)
    }

    fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An error once the whole run must stop.
    pub fn going_on(&self) -> Result<(), Absence> {
        if self.signalled.load(Ordering::Relaxed) {
            Err(Absence::new(Why::Interrupted, "the run was stopped by a signal"))
        } else if self.timeout.is_some_and(|timeout| u128::from(self.clock.ms()) >= timeout.as_millis()) {
            Err(Absence::new(Why::Timeout, "the run reached its --timeout"))
        } else if self.journal().error.is_some() {
            Err(Absence::new(Why::Interrupted, "the run was stopped because its evidence cannot be written"))
        } else {
            Ok(())
        }
    }

    /// The same for work under way, where `timeout` would mean that the GPU hung.
    pub fn uninterrupted(&self) -> Result<(), Absence> {
        self.going_on().map_err(|stop| Absence { why: Why::Interrupted, ..stop })
    }

    /// Runs a stage with what it `needs`, and records how it went. If that is missing, the stage is never tried.
    pub fn stage<N, T>(
        &self,
        gpu: Option<Pci>,
        stage: Stage,
        needs: Result<N, Absence>,
        work: impl FnOnce(N) -> Result<T, Absence>,
    ) -> Result<T, Absence> {
        self.stage_even_if_stopped(gpu, stage, self.going_on().and(needs), work)
    }

    pub fn stage_even_if_stopped<N, T>(
        &self,
        gpu: Option<Pci>,
        stage: Stage,
        needs: Result<N, Absence>,
        work: impl FnOnce(N) -> Result<T, Absence>,
    ) -> Result<T, Absence> {
        let outcome = needs.and_then(|needs| {
            self.record(gpu, Data::Begin(stage));
            work(needs)
        });
        let (gpu_name, fault) = (gpu.map(|gpu| gpu.to_string()), outcome.as_ref().err());
        tracing::debug!(?stage, gpu = gpu_name, fault = fault.map(tracing::field::display), "stage ended");
        self.record(gpu, fault.map_or(Data::Done(stage), |fault| Data::Stopped(stage, fault.clone())));
        outcome
    }

    /// Makes a request, and records the readings that come back under `gpu`.
    pub fn ask(
        &self,
        worker: &mut Worker,
        gpu: Option<Pci>,
        request: &Request,
        patience: Duration,
    ) -> Result<(), Absence> {
        worker.ask(request, patience, || self.uninterrupted().map(|()| None), |reply| self.keep(gpu, reply))
    }

    pub fn keep(&self, gpu: Option<Pci>, reply: Reply) {
        if let Reply::Data(named, data) = reply {
            self.record(named.or(gpu), data);
        }
    }

    /// Waits for the dismissed workers. A large node takes seconds to free its GPUs; a run that must stop waits less.
    pub fn see_workers_out(&self) {
        self.crew.see_out(|| self.going_on().map_or(Duration::from_millis(1200), |()| self.settings.query));
    }
}
