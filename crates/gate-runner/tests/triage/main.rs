//! `triage` through the real binary.

mod classes;
mod fake_node;
mod recorded;

use std::process::Output;

use assert_cmd::Command;
use serde_json::Value;

const GATE_RUNNER: &str = env!("CARGO_BIN_EXE_gate-runner");

fn report(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no report: {output:?}"))
}

fn judge(evidence: &str) -> Output {
    Command::new(GATE_RUNNER).args(["judge", "-", "--json"]).write_stdin(evidence).output().unwrap()
}

/// The class that evidence gets with each of its looks changed.
fn class_if(evidence: &str, change: impl Fn(&mut Value)) -> Value {
    let changed = |line| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        if let Some(look) = record.pointer_mut("/data/activity") {
            change(look);
        }
        format!("{record}\n")
    };
    report(&judge(&evidence.lines().map(changed).collect::<String>()))["gpus"][0]["class"].take()
}
