//! The stages that work the GPUs, in their order.

use std::{
    thread,
    time::{Duration, Instant},
};

use gate_evidence::{Absence, Direction, Pci, Stage, Suite, Why};

use super::{
    Session,
    admission::{self, Claim, Guests},
    discovery::Subject,
    each, lend,
    watch::{TooHot, Vitals, Watcher},
};
use crate::worker::{Request, Worker};

/// Works every GPU that is ours to load, each under its own watch, then reads its state again.
pub fn exercise(session: &Session, gpus: &mut [Subject]) {
    let mut claims = each(gpus.iter_mut(), |gpu| {
        let monitor = lend(&mut gpu.monitor)?;
        let claim = admission::claim(session, gpu.pci)?;
        match session.ask(monitor, Some(gpu.pci), &Request::Subscribe, session.settings.query) {
            // The kernel log still shows the Xids of a GPU that has no such events.
            Err(fault) if fault.why != Why::NotSupported => Err(fault),
            _ => Ok(claim),
        }
    });
    let vitals: Vec<Vitals> = gpus.iter().map(|_| Vitals::default()).collect();
    let start = |((gpu, claim), vitals): ((&Subject, &Result<Claim, Absence>), _)| Loader {
        session,
        pci: gpu.pci,
        vitals,
        worker: claim.as_ref().map_err(Clone::clone).and_then(|claim| session.crew.start(&uuids([claim]))),
    };
    let mut loaders: Vec<Loader> = gpus.iter().zip(&claims).zip(&vitals).map(start).collect();

    thread::scope(|scope| {
        // Also on a panic, or the scope would wait for the watchers for ever.
        let _end = EndWatches(&vitals);
        for ((gpu, claim), loader) in gpus.iter_mut().zip(&mut claims).zip(&loaders) {
            let watcher = loader.watcher(lend(claim));
            scope.spawn(move || {
                let watchable = watcher.is_ok();
                let needs = watcher.and_then(|watcher| Ok((watcher, lend(&mut gpu.monitor)?)));
                let watched = session.stage(Some(gpu.pci), Stage::Watch, needs, |(mut it, monitor)| it.watch(monitor));
                // A monitor whose GPU is lost can still read sysfs, and say so itself.
                if let Some(fault) = watched.err().filter(|fault| !watchable || fault.why != Why::Lost) {
                    gpu.monitor = Err(fault);
                }
            });
        }
        work(session, &mut loaders);
    });

    let outcomes: Vec<Result<Pci, Absence>> = loaders.into_iter().map(|it| it.worker.map(|_| it.pci)).collect();
    session.progress.step("finishing", None);
    session.see_workers_out();
    if gpus.len() > 1 {
        copy_between(session, &outcomes, &claims);
    }
    each(gpus, |gpu| {
        session.stage(Some(gpu.pci), Stage::After, lend(&mut gpu.monitor), |monitor| {
            session.ask(monitor, Some(gpu.pci), &Request::After, session.settings.query)
        })
    });
}

/// All GPUs finish a stage before any begins the next, so the load is on all at once and copies meet no other traffic.
fn work(session: &Session, loaders: &mut [Loader]) {
    let (settings, count) = (&session.settings, loaders.len() as u32);
    let left = |seconds: u32| Some(settings.load + Duration::from_secs(seconds.into()));
    let spare_memory = session.plan.allow_busy;

    session.progress.step("starting CUDA", left(2 + count));
    each(&mut *loaders, |it| it.stage(Stage::Open, &[Request::Open { gpu: it.pci, spare_memory }], settings.startup));
    for (done, loader) in (0..).zip(&mut *loaders) {
        session.progress.step(&format!("copying to and from {}", loader.pci), left(1 + count - done));
        loader.stage(Stage::Transfer, &[Request::Transfer], settings.stage);
    }
    if count > 1 {
        // Each direction is sized to last as long on every GPU, so they stay in step.
        let both = [Request::Together(Direction::H2d), Request::Together(Direction::D2h)];
        each(&mut *loaders, |it| it.stage(Stage::Together, &both, settings.stage));
    }
    session.progress.step("testing units and memory", left(1));
    each(&mut *loaders, |it| it.stage(Stage::Units, &[Request::Units], settings.stage));
    let memory = [Request::Memory { thorough: session.plan.suite == Some(Suite::Soak) }];
    each(&mut *loaders, |it| it.stage(Stage::Memory, &memory, settings.stage));

    each(&mut *loaders, Loader::await_temperature);
    session.progress.step("sustained load", left(0));
    // The load reports every second, so a hang shows as soon as a query's would, and before a `--timeout` hides it.
    let patience = settings.stage.min(settings.query + Duration::from_secs(2));
    each(&mut *loaders, |it| it.stage(Stage::Load, &[Request::Load(settings.load)], patience));
}

/// It comes after the loaders have gone, since a GPU in exclusive mode takes one process at a time.
fn copy_between(session: &Session, outcomes: &[Result<Pci, Absence>], claims: &[Result<Claim, Absence>]) {
    let fit = || outcomes.iter().zip(claims).filter_map(|(pci, claim)| pci.as_ref().ok().zip(claim.as_ref().ok()));
    let gpus: Vec<Pci> = fit().map(|(&pci, _)| pci).collect();
    let worker = match outcomes.iter().find_map(|outcome| outcome.as_ref().err()) {
        Some(fault) if gpus.len() < 2 => Err(fault.clone()),
        _ => session.crew.start(&uuids(fit().map(|(_, claim)| claim))),
    };
    session.progress.step("copying between GPUs", None);
    let _ = session.stage(None, Stage::Peers, worker, |mut worker| {
        session.ask(&mut worker, None, &Request::Peers(gpus), session.settings.startup)
    });
    session.see_workers_out();
}

/// None, unless every one is known.
fn uuids<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> Vec<&'a str> {
    claims.into_iter().map(|claim| claim.uuid.as_deref()).collect::<Option<_>>().unwrap_or_default()
}

struct EndWatches<'a>(&'a [Vitals]);

impl Drop for EndWatches<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|vitals| vitals.get().over = true);
    }
}

/// One GPU's CUDA worker, or why it has none any more.
struct Loader<'a> {
    session: &'a Session,
    pci: Pci,
    vitals: &'a Vitals,
    worker: Result<Worker<'a>, Absence>,
}

impl<'a> Loader<'a> {
    fn watcher(&self, claim: Result<&mut Claim, Absence>) -> Result<Watcher<'a>, Absence> {
        let (state, worker) = (&claim?.state, self.worker.as_ref().map_err(Clone::clone)?);
        Ok(Watcher {
            session: self.session,
            pci: self.pci,
            vitals: self.vitals,
            guests: Guests::new(state, worker.pid),
            too_hot: TooHot::new(&state.thermal, self.session.settings.stop_margin_c),
        })
    }

    /// Runs a stage. Any fault but a lack of memory dismisses the worker, and stands as the reason for later stages.
    fn stage(&mut self, stage: Stage, requests: &[Request], patience: Duration) {
        let (session, gpu, vitals) = (self.session, Some(self.pci), self.vitals);
        let calm = || vitals.get().alarm.clone().map_or(Ok(()), Err);
        let mut leased_at_ms = None;
        let mut meanwhile = || {
            session.uninterrupted().and_then(|()| calm())?;
            let safe_at_ms = vitals.get().safe_at_ms.filter(|&ms| stage == Stage::Load && Some(ms) > leased_at_ms);
            leased_at_ms = leased_at_ms.max(safe_at_ms);
            Ok(safe_at_ms.map(|ms| Request::Lease { until_ms: ms + session.settings.lease.as_millis() as u64 }))
        };
        let needs = lend(&mut self.worker).and_then(|worker| calm().map(|()| worker));
        let outcome = session.stage(gpu, stage, needs, |worker| {
            vitals.get().stage = Some(stage);
            requests
                .iter()
                .try_for_each(|it| worker.ask(it, patience, &mut meanwhile, |reply| session.keep(gpu, reply)))
        });
        if stage != Stage::Open {
            vitals.get().stage = Some(Stage::Watch);
        }
        if let Some(fault) = outcome.err().filter(|fault| fault.why != Why::NoMemory || stage == Stage::Open) {
            self.worker = Err(fault);
        }
    }

    /// The load never starts blind.
    fn await_temperature(&mut self) {
        let (session, began) = (self.session, Instant::now());
        let fresh = |ms| u128::from(session.clock.ms().saturating_sub(ms)) <= session.settings.lease.as_millis() / 2;
        while self.worker.is_ok() && session.going_on().is_ok() && self.vitals.get().alarm.is_none() {
            if self.vitals.get().safe_at_ms.is_some_and(fresh) {
                return;
            }
            if began.elapsed() > session.settings.query {
                self.worker = Err(Absence::new(Why::Error, "it gives no believable temperature, so it was not loaded"));
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
