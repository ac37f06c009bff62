//! Times copies: a fixed number of attempts, each sized to the link, so that a slow link is measured and not timed out.

use gate_evidence::{Absence, Integrity};

use super::driver::{Event, Stream};

/// The size of one copy. Shorter ones read low: the cost of starting each begins to show.
pub const COPY_BYTES: u64 = 64 << 20;
const TRIAL_BYTES: u64 = 4 << 20;
const ATTEMPTS: usize = 7;
const ATTEMPT_NS: u64 = 20_000_000;
const MOST_COPIES_AN_ATTEMPT: u64 = 32;

/// Queues one copy of so many bytes.
pub type Copy<'a> = &'a mut dyn FnMut(u64) -> Result<(), Absence>;

/// How an attempt is made up.
#[derive(Clone, Copy)]
pub struct Batch {
    pub bytes_a_copy: u64,
    copies: u64,
}

impl Batch {
    /// Sizes an attempt by trial copies, which also wake an idle link.
    pub fn fit(stream: &Stream, copy: Copy) -> Result<Self, Absence> {
        let mut marks = Vec::new();
        for _ in 0..6 {
            copy(TRIAL_BYTES)?;
            marks.push(stream.mark()?);
        }
        let fastest_ns = Queued(marks).times()?.into_iter().min().unwrap_or(0).max(1);
        let bytes = (ATTEMPT_NS / fastest_ns).max(1) * TRIAL_BYTES;
        Ok(Self { bytes_a_copy: bytes.min(COPY_BYTES), copies: (bytes / COPY_BYTES).clamp(1, MOST_COPIES_AN_ATTEMPT) })
    }

    pub fn bytes(self) -> u64 {
        self.bytes_a_copy * self.copies
    }

    /// Queues every attempt behind one untimed copy. The queue then never runs dry, so the times hold no gap in which
    /// the GPU waited for us.
    pub fn queue(self, stream: &Stream, copy: Copy) -> Result<Queued, Absence> {
        copy(self.bytes_a_copy)?;
        let mut marks = vec![stream.mark()?];
        for _ in 0..ATTEMPTS {
            (0..self.copies).try_for_each(|_| copy(self.bytes_a_copy))?;
            marks.push(stream.mark()?);
        }
        Ok(Queued(marks))
    }

    /// A shorter attempt, for a figure that only warns.
    pub fn halved(self) -> Self {
        Self { copies: self.copies.div_ceil(2), ..self }
    }
}

/// Marks in a stream, with work between each and the next.
pub struct Queued(pub Vec<Event>);

impl Queued {
    /// Waits for the work and gives the time between each two marks.
    pub fn times(self) -> Result<Vec<u64>, Absence> {
        self.0.last().map_or(Ok(()), Event::wait)?;
        self.0.windows(2).map(|pair| pair[1].ns_since(&pair[0])).collect()
    }
}

/// Compares the first `bytes` of what came back with what was sent, then wipes them so that they cannot pass twice.
pub fn verify(sent: &[u64], back: &mut [u64], bytes: u64, integrity: &mut Integrity) {
    let words = (bytes / 8) as usize;
    let (sent, back): (&[u8], &mut [u8]) =
        (bytemuck::cast_slice(&sent[..words]), bytemuck::cast_slice_mut(&mut back[..words]));
    for (sent, back) in sent.chunks(1 << 16).zip(back.chunks_mut(1 << 16)) {
        if sent != back {
            integrity.wrong_bytes += sent.iter().zip(&*back).filter(|(sent, back)| sent != back).count() as u64;
        }
        back.fill(0);
    }
    integrity.bytes += bytes;
}
