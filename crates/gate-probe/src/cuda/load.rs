//! The sustained load: tensor work with reads of device memory beside it, and every result checked.

use std::{mem, time::Duration};

use gate_evidence::{Absence, Data, Unit, Work};
use gate_kernels::Kernel;

use super::{
    Card, Sink,
    driver::Buffer,
    kernels::{Job, Score, Slot, rounds_for},
};

/// Two launches are queued at any time, so the load stops within twice this.
const LAUNCH_NS: u64 = 50_000_000;
/// A few milliseconds on any GPU. Later launches are sized by how long the earlier ones took.
const FIRST_ROUNDS: u32 = 100;
const READ_BYTES: u64 = 1 << 30;

/// All that the load needs on the GPU.
pub(super) struct LoadKit {
    unit: Unit,
    job: Job,
    slot: Slot,
    next_slot: Slot,
    /// The memory that it reads.
    pub buffer: Buffer,
}

impl Card {
    /// The kit that the pattern test left, or a new one.
    pub(super) fn take_load_kit(&mut self) -> Result<LoadKit, Absence> {
        if let Some(kit) = self.load_kit.take() {
            return Ok(kit);
        }
        self.compile()?;
        // One warp of readers beside `wgmma` costs it 8% of its rate. `mma` draws less, and gets two.
        let (unit, kernel, readers) =
            if self.has_wgmma() { (Unit::Wgmma, Kernel::Wgmma, 32) } else { (Unit::Tensor, Kernel::Tensor, 64) };
        let (buffer, region) = self.beyond_l2(READ_BYTES)?;
        let mut job = self.job_on_each_sm(kernel, region)?;
        job.launch.threads += readers;
        Ok(LoadKit { unit, job, slot: self.slot()?, next_slot: self.slot()?, buffer })
    }

    /// Loads the GPU for `duration`. `may_go_on` is asked before each launch, and ends the load by its error.
    pub fn sustain(
        &mut self,
        duration: Duration,
        may_go_on: &dyn Fn() -> Result<(), Absence>,
        sink: Sink,
    ) -> Result<(), Absence> {
        let LoadKit { unit, job, mut slot, mut next_slot, .. } = self.take_load_kit()?;
        self.fill(job.launch.region, &slot)?;

        // Even a very short load is cut into several parts, so that its ramp can be left out.
        let duration_ms = duration.as_millis() as u64;
        let part_ms = (duration_ms / 5).clamp(1, 1000);
        let launch_ns = LAUNCH_NS.min(part_ms * 1_000_000 / 2);

        may_go_on()?;
        let (mut rounds, mut elapsed_ns) = (FIRST_ROUNDS, 0);
        self.stream.finish()?;
        let (start_ms, mut last_end) = (self.clock.ms(), self.stream.mark()?);
        let mut part = Part::from(start_ms);
        let mut flight = job.start(&self.stream, rounds, &mut slot)?;
        loop {
            let allowed = may_go_on();
            let more = allowed.is_ok() && self.clock.ms() + launch_ns / 1_000_000 < start_ms + duration_ms;
            let next = more.then(|| job.start(&self.stream, rounds, &mut next_slot)).transpose()?;

            part.score.add(&job, flight.rounds, job.land(&flight, &slot)?);
            part.flop += job.work(flight.rounds);
            // From end to end by the GPU's timer: gaps between launches count, and a late wake-up of ours does not.
            elapsed_ns += flight.end.ns_since(&last_end)?;
            rounds = rounds_for(launch_ns, flight.rounds, flight.end.ns_since(&flight.start)?);
            let now_ms = start_ms + elapsed_ns / 1_000_000;
            let left_ms = (start_ms + duration_ms).saturating_sub(self.clock.ms());
            if next.is_none() || now_ms - part.from_ms >= part_ms && left_ms > part_ms / 2 {
                sink(Data::Work(mem::replace(&mut part, Part::from(now_ms)).until(now_ms, unit)))?;
            }

            let Some(next) = next else { return allowed };
            last_end = mem::replace(&mut flight, next).end;
            mem::swap(&mut slot, &mut next_slot);
        }
    }
}

/// The launches that will make one [`Work`] record.
struct Part {
    from_ms: u64,
    flop: u64,
    score: Score,
}

impl Part {
    fn from(from_ms: u64) -> Self {
        Self { from_ms, flop: 0, score: Score::default() }
    }

    fn until(self, to_ms: u64, unit: Unit) -> Work {
        Work {
            unit,
            from_ms: self.from_ms,
            to_ms,
            gflop: self.flop / 1_000_000_000,
            sm_mhz: self.score.sm_mhz(),
            checked: self.score.checked,
            read_mb: self.score.words_read / 125_000,
            wrong_words: self.score.wrong_words,
            wrong: self.score.wrong,
        }
    }
}
