//! Copies from GPU to GPU, round a ring, so that each one sends and each one receives.

use gate_evidence::{Absence, Integrity, Pci, PeerCopy, Why};

use super::{
    copies::{Batch, COPY_BYTES, verify},
    driver::Context,
};

/// Times and verifies copies from each GPU to the next. One process must hold both ends, so this needs a worker of its
/// own. `sink` is given each sender with its result.
pub fn copy_between(gpus: &[Pci], sink: &dyn Fn(Pci, PeerCopy) -> Result<(), Absence>) -> Result<(), Absence> {
    let contexts = super::all_at_once(gpus, |&gpu| Context::open(gpu))?;
    let Some(first) = contexts.first() else { return Ok(()) };
    first.enter()?;
    let (mut sent, mut back) = (first.pin(COPY_BYTES)?, first.pin(COPY_BYTES)?);
    for from in 0..gpus.len() {
        let to = (from + 1) % gpus.len();
        let (sender, receiver) = (contexts[from], contexts[to]);
        let mut copy = PeerCopy {
            to: gpus[to],
            bytes: 0,
            attempts_ns: Err(Absence::new(Why::NotSupported, "CUDA offers no direct path between the two")).into(),
            integrity: Integrity::default(),
        };
        sender.enter()?;
        if sender.reach(receiver)? {
            let (stream, source) = (sender.stream()?, sender.allocate(COPY_BYTES)?);
            receiver.enter()?;
            receiver.reach(sender)?;
            let (return_stream, target) = (receiver.stream()?, receiver.allocate(COPY_BYTES)?);

            sender.enter()?;
            gate_kernels::fill_randomly(jiff::Timestamp::now().as_nanosecond() as u64, sent.words_mut());
            stream.upload(&sent, &source, COPY_BYTES)?;
            let mut send = |bytes| stream.copy_to_peer((sender, &source), (receiver, &target), bytes);
            let batch = Batch::fit(&stream, &mut send)?;
            (copy.bytes, copy.attempts_ns) = (batch.bytes(), Ok(batch.queue(&stream, &mut send)?.times()?).into());

            receiver.enter()?;
            return_stream.download(&target, &mut back, batch.bytes_a_copy)?;
            return_stream.finish()?;
            verify(sent.words(), back.words_mut(), batch.bytes_a_copy, &mut copy.integrity);
        }
        sink(gpus[from], copy)?;
    }
    Ok(())
}
