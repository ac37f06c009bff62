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

use gate_evidence::{Absence, Data, Evidence, Pci, Plan, Stage, Why, Writer};
use gate_judge::RunSettings;
use gate_probe::Clock;

use super::{progress::Progress, spool::Spool};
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

struct Journal {
    writer: Writer<File>,
    /// Every record that the spool does not hold.
    evidence: Evidence,
    spool: Option<Spool>,
    error: Option<io::Error>,
}

impl Session {
    /// Writes the plan to `file`, and from here on turns a signal to stop into an orderly stop. `scratch` is for the
    /// [`Spool`]; with none, memory holds every record.
    pub fn begin(
        plan: Plan,
        settings: RunSettings,
        setup: Setup,
        timeout: Option<Duration>,
        file: File,
        scratch: Option<File>,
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
            journal: Mutex::new(Journal {
                writer: Writer::new(file),
                evidence: Evidence::default(),
                spool: scratch.map(Spool::new),
                error: None,
            }),
        };
        session.record(None, Data::Plan(Box::new(session.plan.clone())));
        let error = session.journal().error.take();
        error.map_or(Ok(session), Err)
    }

    /// Closes the evidence. If some could not be written or read back it is marked as damaged, and a write's error
    /// comes with it.
    pub fn finish(self) -> (Evidence, Option<io::Error>) {
        self.record(None, Data::Finished);
        let Journal { mut evidence, spool, error, .. } =
            self.journal.into_inner().unwrap_or_else(PoisonError::into_inner);
        let unread = spool.and_then(|spool| spool.restore(&mut evidence).err());
        let unwritten = error.as_ref().map(|error| format!("the evidence could not be written: {error}"));
        evidence.damage = unwritten.or(unread.map(|error| format!("the samples could not be read back: {error}")));
        (evidence, error)
    }

    pub fn record(&self, gpu: Option<Pci>, data: Data) {
        let mut journal = self.journal();
        let (record, written) = journal.writer.write(self.clock.ms(), gpu, data);
        if !journal.spool.as_mut().is_some_and(|spool| spool.takes(&record)) {
            journal.evidence.add(record);
        }
        if let Err(error) = written {
            journal.error.get_or_insert(error);
        }
    }

    /// Looks something up in the evidence so far, which may lack the samples and the work.
    pub fn known<T>(&self, look: impl FnOnce(&Evidence) -> T) -> T {
        look(&self.journal().evidence)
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
