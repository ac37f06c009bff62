//! The pattern test: write all of free memory, then read all of it back.

use gate_evidence::{Absence, BadWord, Data, Pattern, Why};
use gate_kernels::{Fill, Kernel, Region};

use super::{
    Card, Sink,
    driver::Buffer,
    kernels::{Score, Slot},
};

/// The driver hands memory out in pages of this size.
const PAGE_BYTES: u64 = 2 << 20;
const SMALLEST_PIECE: u64 = 16 << 20;

impl Card {
    /// Tests free device memory for stuck bits and for addresses that reach the same cell.
    pub fn test_memory(&mut self, thorough: bool, sink: Sink) -> Result<(), Absence> {
        let mut slot = self.slot()?;
        // The driver wipes memory that is freed, and the next allocation waits for that: 0.4 s after 140 GB. So the
        // load's memory is taken now, and is tested with the rest.
        let kit = self.take_load_kit()?;
        let free = self.context.free_bytes()?;
        // The driver needs a little for its own page tables.
        let wanted = if self.spare_memory { (free / 8).min(1 << 30) } else { free - (free / 64).min(256 << 20) };
        let taken = self.allocate_in_pieces(wanted)?;
        let pieces: Vec<&Buffer> = taken.iter().chain([&kit.buffer]).collect();
        let (free_bytes, tested_bytes) = (free + kit.buffer.bytes, pieces.iter().map(|piece| piece.bytes).sum());
        let mut result = Pattern { free_bytes, tested_bytes, spared: self.spare_memory, ..Pattern::default() };
        for fill in Fill::test(thorough) {
            self.write_and_read(fill, &pieces, &mut slot, &mut result)?;
            if !result.patterns.iter().any(|name| name == fill.name) {
                result.patterns.push(fill.name.into());
            }
        }
        sink(Data::Pattern(result))?;
        self.load_kit = Some(kit);
        taken.into_iter().try_for_each(|piece| self.context.free(piece))
    }

    fn allocate_in_pieces(&self, wanted: u64) -> Result<Vec<Buffer>, Absence> {
        let (mut pieces, mut left, mut size) = (Vec::new(), wanted, wanted);
        loop {
            size = size.min(left) / PAGE_BYTES * PAGE_BYTES;
            if size < SMALLEST_PIECE {
                break;
            }
            match self.context.allocate(size) {
                Ok(piece) => {
                    left -= size;
                    pieces.push(piece);
                }
                Err(absence) if absence.why == Why::NoMemory => size /= 2,
                Err(absence) => return Err(absence),
            }
        }
        if pieces.is_empty() {
            return Err(Absence::new(Why::NoMemory, "no device memory could be allocated for the pattern test"));
        }
        Ok(pieces)
    }

    /// Every piece is written before any is read, so that a write which lands in another piece is seen.
    fn write_and_read(
        &self,
        fill: Fill,
        pieces: &[&Buffer],
        slot: &mut Slot,
        result: &mut Pattern,
    ) -> Result<(), Absence> {
        let mut regions: Vec<(u64, Region)> = Vec::new();
        for piece in pieces {
            let before = regions.last().map_or(0, |(before, region)| before + region.bytes());
            let region = fill.over(piece.address, piece.bytes, before);
            self.fill(region, slot)?;
            regions.push((before, region));
        }
        #[cfg(feature = "flip-bit")]
        self.flip_one_bit(regions[0].1)?;
        for (before, region) in regions {
            let job = self.streaming_job(Kernel::Scan, region)?;
            let flight = job.start(&self.stream, 1, slot)?;
            let (answers, mut score) = (job.land(&flight, slot)?, Score::default());
            score.add(&job, 1, answers);
            result.wrong_words = result.wrong_words.saturating_add(score.wrong_words);
            match answers.iter().filter(|answer| answer.wrong_words > 0).min_by_key(|answer| answer.first_wrong) {
                Some(answer) => {
                    result.first_wrong.get_or_insert(BadWord {
                        offset: answer.first_wrong.saturating_mul(8).saturating_add(before),
                        expected: region.word(answer.first_wrong),
                        found: answer.found,
                        pattern: fill.name.into(),
                    });
                }
                None if score.wrong.is_empty() => {}
                None => {
                    return Err(Absence::new(Why::Error, "the GPU found no wrong word, yet its sum of them is wrong"));
                }
            }
        }
        Ok(())
    }

    /// Flips bit 5 of the word at offset 0x1234_5678, in the GPU's own memory.
    #[cfg(feature = "flip-bit")]
    fn flip_one_bit(&self, region: Region) -> Result<(), Absence> {
        const OFFSET: u64 = 0x1234_5678;
        let mut word = self.context.pin(8)?;
        word.words_mut()[0] = region.word(OFFSET / 8) ^ (1 << 5);
        self.stream.upload(&word, &Buffer { address: region.address + OFFSET, bytes: 8 }, 8)
    }
}
