//! Real quick runs of one H100 in a virtual machine: ten in a row, and one beside a process that copies to the GPU.
//! Their names, serial numbers and ids have been replaced.

use super::*;

fn recording(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/compare/recorded/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn healthy(run: usize) -> Vec<u8> {
    recording(&format!("healthy-{run:02}"))
}

#[test]
fn no_pair_of_ten_healthy_runs_regresses() {
    let scratch = Scratch::new();
    for (before, after) in (0..10).flat_map(|a| (0..10).map(move |b| (a, b))).filter(|(a, b)| a != b) {
        scratch.write("before", healthy(before)).write("after", healthy(after)).text(0, &[]);
    }
}

#[test]
fn nor_does_one_half_of_them_against_the_other() {
    let scratch = Scratch::new();
    for run in 0..10 {
        scratch.write(&format!("{}/{run}.jsonl.gz", ["before", "after"][run / 5]), healthy(run));
    }
    assert_eq!(figure(&scratch.report(0, &[]), "bandwidth.h2d")["before"]["runs"], 5);
}

#[test]
fn the_run_beside_a_copier_regresses_against_each() {
    let scratch = Scratch::new();
    for before in 0..10 {
        let report = scratch.write("before", healthy(before)).write("after", recording("copier")).report(1, &[]);
        assert_eq!(figure(&report, "bandwidth.h2d")["trend"], "regressed");
        assert_eq!(changed(&report), ["other processes"]);
    }
}
