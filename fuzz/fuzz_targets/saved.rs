//! Any bytes as what `judge` reads: evidence, `nvidia-smi` text or XML, or a bug report.
#![no_main]

use std::sync::LazyLock;

use gate_evidence::Source;
use gate_judge::{Limits, Verdict, judge};
use jiff::Timestamp;

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::builtin);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(all) = gate_import::read_saved(bytes, Timestamp::constant(1_800_000_000, 0)) else { return };
    assert!(!all.is_empty());
    for evidence in all {
        let verdict = judge(&evidence, &LIMITS).verdict;
        assert!(evidence.plan.source != Source::Capture || verdict != Verdict::Accepted);
    }
});
