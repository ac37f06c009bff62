//! Any bytes as a limits file.
#![no_main]

use gate_evidence::{Evidence, Suite};
use gate_judge::{Limits, judge};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Limits::parse("fuzz.toml", bytes) {
        Ok(limits) => {
            limits.run_settings(Some("Server"), Suite::Standard);
            judge(&Evidence::default(), &limits);
        }
        Err(error) => assert!(error.to_string().contains("fuzz.toml")),
    }
});
