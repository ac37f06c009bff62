//! The evidence of a run while it is being written. The series of a load stay in the file until the run ends, so that
//! memory does not grow with the length of the load.

use std::{
    fs::File,
    io::{self, BufReader, Seek, Write},
};

use gate_evidence::{Data, Evidence, Pci, ReadError, Writer};

pub struct Journal {
    writer: Writer<Box<dyn Write + Send>>,
    file: Option<File>,
    /// Every record but the samples and the work that the file holds.
    pub known: Evidence,
    /// The first write that failed. From there on memory keeps every record.
    pub error: Option<io::Error>,
}

impl Journal {
    /// `file` must be empty, and open for reading too. With none, memory keeps every record.
    pub fn new(file: Option<File>) -> io::Result<Self> {
        let out: Box<dyn Write + Send> = match &file {
            Some(file) => Box::new(file.try_clone()?),
            None => Box::new(io::sink()),
        };
        Ok(Self { writer: Writer::new(out), file, known: Evidence::default(), error: None })
    }

    pub fn record(&mut self, ms: u64, gpu: Option<Pci>, data: Data) {
        let (record, written) = self.writer.write(ms, gpu, data);
        self.error = self.error.take().or(written.err());
        let in_file = self.file.is_some() && self.error.is_none();
        if !(in_file && matches!(record.data, Data::Samples(_) | Data::Work(_))) {
            self.known.add(record);
        }
    }

    /// The whole evidence. It is marked as damaged if some could not be written or read back; a write's error comes
    /// with it.
    pub fn finish(mut self, ms: u64) -> (Evidence, Option<io::Error>) {
        self.record(ms, None, Data::Finished);
        let Self { file, known: mut evidence, error, .. } = self;
        let lost =
            file.and_then(|file| restore_series(&mut evidence, file).unwrap_or_else(|why| Some(why.to_string())));
        evidence.damage = (error.as_ref().map(|error| format!("the evidence could not be written: {error}")))
            .or(lost.map(|why| format!("the evidence did not read back as it was written: {why}")));
        (evidence, error)
    }
}

/// Puts the file's series before those in memory, and tells what is amiss in the file.
fn restore_series(evidence: &mut Evidence, mut file: File) -> Result<Option<String>, ReadError> {
    file.rewind()?;
    let stored = gate_evidence::read(BufReader::new(file))?;
    for (pci, stored) in stored.gpus {
        let gpu = evidence.gpus.entry(pci).or_default();
        gpu.samples = rejoin(stored.samples, &gpu.samples, |sample| sample.ms);
        gpu.work = rejoin(stored.work, &gpu.work, |work| work.to_ms);
    }
    Ok(stored.damage.or_else(|| (!stored.finished).then(|| "its end is missing".into())))
}

/// After a failed write, memory holds records that the file may hold too.
fn rejoin<T: Clone>(mut stored: Vec<T>, kept: &[T], ms: impl Fn(&T) -> u64) -> Vec<T> {
    stored.retain(|row| kept.first().is_none_or(|first| ms(row) < ms(first)));
    stored.extend_from_slice(kept);
    stored
}

#[cfg(test)]
mod tests {
    use std::fs;

    use gate_fixtures::Node;
    use gate_judge::{Limits, Verdict, judge};
    use tempfile::NamedTempFile;

    use super::*;

    /// Records a healthy run up to its last record, and calls `midway` in the middle of the load.
    fn recorded(file: Option<File>, midway: impl Fn(&mut Journal)) -> (Journal, Evidence) {
        let run = Node::h200_vm().evidence();
        let mut records = gate_fixtures::records(&run);
        records.pop();
        let work: Vec<_> = (0..records.len()).filter(|&at| matches!(records[at].2, Data::Work(_))).collect();
        let mut journal = Journal::new(file).unwrap();
        for (at, (ms, gpu, data)) in records.into_iter().enumerate() {
            journal.record(ms, gpu, data);
            if at == work[work.len() / 2] {
                midway(&mut journal);
            }
        }
        (journal, run)
    }

    #[test]
    fn the_series_stay_out_of_memory_until_the_run_ends() {
        let (journal, run) = recorded(Some(tempfile::tempfile().unwrap()), |_| {});
        let held = journal.known.gpus.values().map(|gpu| gpu.samples.len() + gpu.work.len());
        assert_eq!(held.collect::<Vec<_>>(), [0]);
        assert_eq!(journal.finish(run.duration_ms).0, run);
    }

    #[test]
    fn with_no_file_memory_keeps_the_series() {
        let (journal, run) = recorded(None, |_| {});
        assert_eq!(journal.finish(run.duration_ms).0, run);
    }

    #[test]
    fn a_write_that_fails_once_loses_no_reading_and_doubles_none() {
        let (journal, run) =
            recorded(Some(tempfile::tempfile().unwrap()), |journal| journal.error = Some(io::Error::other("no space")));
        let (evidence, error) = journal.finish(run.duration_ms);
        assert_eq!(evidence.gpus, run.gpus);
        assert_eq!(evidence.damage.unwrap(), "the evidence could not be written: no space");
        assert!(error.is_some());
    }

    #[test]
    fn a_file_that_is_cut_during_the_run_accepts_no_node() {
        for percent_left in [0, 90] {
            let file = NamedTempFile::new().unwrap();
            let cut = |_: &mut Journal| {
                file.as_file().set_len(fs::metadata(file.path()).unwrap().len() * percent_left / 100).unwrap();
            };
            let (journal, run) = recorded(Some(file.reopen().unwrap()), cut);
            let (evidence, _) = journal.finish(run.duration_ms);
            assert_eq!(judge(&run, &Limits::builtin()).verdict, Verdict::Accepted);
            assert_eq!(judge(&evidence, &Limits::builtin()).verdict, Verdict::Inconclusive);
            assert!(evidence.damage.unwrap().starts_with("the evidence did not read back"));
        }
    }
}
