//! `triage` through the real binary.

mod fake_node;

use std::process::Output;

use serde_json::Value;

const GATE_RUNNER: &str = env!("CARGO_BIN_EXE_gate-runner");

fn report(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no report: {output:?}"))
}
