//! Watches a GPU while we work it: keeps its telemetry, and raises the alarm when the work must stop.

use std::{
    mem,
    ops::RangeInclusive,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use gate_evidence::{Absence, Data, Pci, Sample, Samples, Stage, Thermal, Why};

use super::{
    Session,
    admission::{self, Guests},
};
use crate::worker::{Reply, Request, Worker};

/// NVML refreshes most values ten times a second.
const INTERVAL_MS: u64 = 200;
/// The copies last a fraction of a second, and the link must be seen several times during them.
const TRANSFER_INTERVAL_MS: u64 = 20;
const CHUNK_MS: u64 = 1000;
/// A reading outside this is no temperature, safe or unsafe.
const PLAUSIBLE_C: RangeInclusive<i64> = 1..=150;
/// Below the shutdown temperature of every GPU that we know, for one that does not tell its own.
const ASSUMED_SHUTDOWN_C: i64 = 92;

/// What the watcher of a GPU and the thread that works it tell each other.
#[derive(Default)]
pub struct Vitals(Mutex<Shared>);

#[derive(Default)]
pub struct Shared {
    /// The stage that the GPU is in.
    pub stage: Option<Stage>,
    /// Set when the watch is to end.
    pub over: bool,
    /// When the last safe temperature was read.
    pub safe_at_ms: Option<u64>,
    /// Why the work must stop.
    pub alarm: Option<Absence>,
}

impl Vitals {
    pub fn get(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn raise(&self, alarm: Absence) {
        self.get().alarm.get_or_insert(alarm);
    }
}

pub struct Watcher<'a> {
    pub session: &'a Session,
    pub pci: Pci,
    pub vitals: &'a Vitals,
    pub guests: Guests,
    pub stop_at_c: i64,
}

/// The temperature at which the work is stopped.
pub fn stop_at_c(thermal: &Thermal, margin_c: i64) -> i64 {
    thermal.shutdown_c.value().copied().filter(|c| (60..=150).contains(c)).unwrap_or(ASSUMED_SHUTDOWN_C) - margin_c
}

impl Watcher<'_> {
    /// Samples the GPU until the watch is over, or the GPU or its monitor is lost.
    pub fn watch(&mut self, monitor: &mut Worker) -> Result<(), Absence> {
        let mut chunk: Vec<Sample> = Vec::new();
        let outcome = loop {
            let (asked_ms, last) = (self.session.clock.ms(), self.vitals.get().over);
            if let Err(fault) = self.glance(monitor, &mut chunk) {
                self.vitals.raise(fault.clone());
                break Err(fault);
            }
            if last {
                break Ok(());
            }
            if chunk.first().is_some_and(|first| asked_ms + INTERVAL_MS / 2 >= first.ms + CHUNK_MS - INTERVAL_MS) {
                self.session.record(Some(self.pci), Data::Samples(Samples(mem::take(&mut chunk))));
            }
            while !self.due(asked_ms) {
                thread::sleep(Duration::from_millis(TRANSFER_INTERVAL_MS / 2));
            }
        };
        self.session.record(Some(self.pci), Data::Samples(Samples(chunk)));
        outcome
    }

    fn due(&self, asked_ms: u64) -> bool {
        // Even a very short load gets enough samples to judge.
        let in_load = (self.session.plan.load_ms / 25).clamp(TRANSFER_INTERVAL_MS, INTERVAL_MS);
        let vitals = self.vitals.get();
        let interval_ms = match vitals.stage {
            Some(Stage::Transfer) => TRANSFER_INTERVAL_MS,
            Some(Stage::Load) => in_load,
            _ => INTERVAL_MS,
        };
        vitals.over || self.session.clock.ms() >= asked_ms + interval_ms
    }

    fn glance(&mut self, monitor: &mut Worker, chunk: &mut Vec<Sample>) -> Result<(), Absence> {
        let session = self.session;
        // While contexts are being made the driver holds a lock that NVML waits for.
        let starting = matches!(self.vitals.get().stage, None | Some(Stage::Open));
        let patience = if starting { session.settings.startup } else { session.settings.query };
        let on_reply = |reply| match reply {
            Reply::Glance(glance) => {
                self.mind_temperature(&glance.sample);
                for visitor in glance.processes.map(|listed| self.guests.newcomers(listed)).unwrap_or_default() {
                    if !session.plan.allow_busy {
                        let who = admission::describe(&visitor);
                        self.vitals.raise(Absence::new(Why::Busy, format!("{who} came to the GPU, and we gave way")));
                    }
                    session.record(Some(self.pci), Data::Visitor(visitor));
                }
                session.progress.show(self.pci, glance.sample);
                chunk.push(glance.sample);
            }
            reply => session.keep(Some(self.pci), reply),
        };
        monitor.ask(&Request::Glance, patience, || session.uninterrupted().map(|()| None), on_reply)
    }

    fn mind_temperature(&self, sample: &Sample) {
        match sample.gpu_c.filter(|c| PLAUSIBLE_C.contains(c)) {
            Some(c) if c >= self.stop_at_c => {
                let detail = format!("the GPU reached {c} °C, and we stop at {} °C", self.stop_at_c);
                self.vitals.raise(Absence::new(Why::Overheated, detail));
            }
            Some(_) => self.vitals.get().safe_at_ms = Some(sample.ms),
            None => {}
        }
    }
}
