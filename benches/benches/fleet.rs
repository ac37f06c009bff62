//! `fleet report` on 1,000 and 10,000 made-up nodes of 8 GPUs, with all its files. It runs the release binary on two
//! threads, once for each size since a run is long, and fails if a target is missed.
//!
//! `cargo build --release && cargo bench -p gate-benches --bench fleet`. It needs 4 GB in `TMPDIR`.

use std::{fs, ops::Range, path::Path, process::Stdio};

use gate_benches::{Cost, gate_runner};
use gate_fixtures::fleet::{nightly, save};
use rayon::prelude::*;

const MOST_SECONDS: f64 = 60.0;
const MOST_MEMORY_MB: f64 = 1000.0;

/// Ten times the nodes may take this many times as long. The margin is for noise; quadratic would be 100.
const MOST_GROWTH: f64 = 13.0;

fn main() {
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let small = measure(scratch.path(), 0..1000);
    let large = measure(scratch.path(), 1000..10_000);
    let figures = [
        ("seconds for 10,000 nodes", large.wall.as_secs_f64(), MOST_SECONDS),
        ("MB for 10,000 nodes", large.memory_mb, MOST_MEMORY_MB),
        ("CPU time for ten times the nodes", large.cpu.div_duration_f64(small.cpu), MOST_GROWTH),
    ];
    figures.iter().for_each(|(what, figure, most)| println!("{what}: {figure:.1} (at most {most})"));
    assert!(figures.iter().all(|(_, figure, most)| figure <= most), "a target was missed");
}

/// Adds these nodes to the fleet, and reports on all of it.
fn measure(scratch: &Path, added: Range<usize>) -> Cost {
    let (dir, out) = (scratch.join("fleet"), scratch.join("out"));
    let runs = added.clone().into_par_iter().filter_map(|number| nightly(number, 0, None));
    runs.for_each(|evidence| save(&dir, &evidence).expect("the evidence is written"));

    let mut command = gate_runner();
    command.args(["fleet", "report"]).arg(&dir).arg("--out").arg(&out);
    let (cost, status) = Cost::of(command.env("RAYON_NUM_THREADS", "2").stdout(Stdio::null()));
    assert_eq!(status.code(), Some(1), "the planted faults reject the fleet");
    let mb = |path: &Path| fs::metadata(path).expect("the file is there").len() as f64 / 1e6;
    let (each, page) = (mb(&dir.join("r1n01/evidence.jsonl")), mb(&out.join("report.html")));
    let Cost { wall, cpu, memory_mb } = cost;
    println!(
        "{} nodes of {each:.2} MB: {wall:.1?} wall, {cpu:.1?} CPU, {memory_mb:.0} MB, a page of {page:.1} MB",
        added.end
    );
    cost
}
