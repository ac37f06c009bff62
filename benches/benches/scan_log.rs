//! `scan-log` against ripgrep on a large log, and under a storm of Xids. It runs the release binary, and fails if a
//! target is missed.
//!
//! `cargo build --release && cargo bench -p gate-benches --bench scan_log`. It needs `rg`, and 1 GB in `TMPDIR`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use gate_benches::{Cost, gate_runner};

const QUIET_BYTES: u64 = 1_000_000_000;
const MOST_TIMES_RIPGREP: f64 = 2.0;
const MOST_MEMORY_MB: f64 = 50.0;

/// Ten times the input may take this many times as long. The margin is for noise; quadratic would be 100.
const MOST_GROWTH: f64 = 13.0;

/// What a busy compute node logs when nothing is wrong. The lines are made up.
const CHATTER: [&str; 8] = [
    "systemd[1]: Started session-4211.scope - Session 4211 of User batch.",
    "kernel: [UFW BLOCK] IN=eth0 OUT= SRC=192.0.2.7 DST=192.0.2.17 LEN=60 TOS=0x00 PREC=0x00 TTL=63 PROTO=TCP DPT=23",
    "slurmd[2210]: launch task StepId=88123.0 request from UID:1042 GID:1042 HOST:192.0.2.3 PORT:40112",
    "kernel: audit: type=1400 audit(1741075862.104:512): apparmor=\"STATUS\" operation=\"profile_load\" pid=4410",
    "sshd[9921]: Accepted publickey for batch from 192.0.2.3 port 51234 ssh2: ED25519 SHA256:q1Zr8mXo0cT5",
    "kernel: mlx5_core 0000:0e:00.0 ib0: Link up",
    "kernel: nfs: server store1 OK",
    "containerd[1733]: level=info msg=\"shim disconnected\" id=6f1c09ab77e24d namespace=k8s.io",
];

fn main() {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let mut criterion = Criterion::default().configure_from_args();
    let mut missed = Vec::new();
    let mut hold = |what: &str, figure: f64, most: f64| {
        println!("{what}: {figure:.2} (at most {most})");
        missed.extend((figure > most).then(|| what.to_owned()));
    };

    let quiet = write_log(&folder.path().join("quiet.log"), |line, bytes| {
        (bytes < QUIET_BYTES).then(|| if line % 500_000 == 7 { xid(line) } else { CHATTER[line as usize % 8].into() })
    });
    let ours = measure(&mut criterion, "quiet 1 GB/scan-log", &quiet, scan_log);
    let theirs = measure(&mut criterion, "quiet 1 GB/rg", &quiet, ripgrep);
    if let Some((ours, theirs)) = ours.zip(theirs) {
        hold("wall time over ripgrep's", ours.wall.div_duration_f64(theirs.wall), MOST_TIMES_RIPGREP);
        hold("CPU time over ripgrep's", ours.cpu.div_duration_f64(theirs.cpu), MOST_TIMES_RIPGREP);
        hold("MB for 1 GB", ours.memory_mb, MOST_MEMORY_MB);
    }
    std::fs::remove_file(quiet).expect("the log is removed");

    let [small, large] = [100_000, 1_000_000].map(|lines| {
        let storm = write_log(&folder.path().join("storm.log"), |line, _| (line < lines).then(|| xid(line)));
        measure(&mut criterion, &format!("storm/{lines} Xids"), &storm, scan_log)
    });
    if let Some((small, large)) = small.zip(large) {
        hold("MB for a million Xids", large.memory_mb, MOST_MEMORY_MB);
        hold("CPU time for ten times the Xids", large.cpu.div_duration_f64(small.cpu), MOST_GROWTH);
    }
    criterion.final_summary();
    assert!(missed.is_empty(), "targets missed: {missed:?}");
}

/// No two are alike, which is the most that the scanner has to remember.
fn xid(line: u64) -> String {
    let (bus, code) = (0x18 + line % 8 * 0x10, [13, 31, 43][line as usize % 3]);
    format!("kernel: NVRM: Xid (PCI:0000:{bus:02x}:00): {code}, pid={line}, name=trainer, Ch {:08x}", line % 64)
}

/// Writes a syslog of the messages that `message` gives for each line's number and the bytes so far.
fn write_log(path: &Path, message: impl Fn(u64, u64) -> Option<String>) -> PathBuf {
    let mut file = BufWriter::new(File::create(path).expect("the log is made"));
    let mut bytes = 0;
    for line in 0.. {
        let Some(message) = message(line, bytes) else { break };
        let second = line / 10;
        let (day, hour, minute) = (1 + second / 86_400, second / 3600 % 24, second / 60 % 60);
        let line = format!("Mar {day:2} {hour:02}:{minute:02}:{:02} node17 {message}\n", second % 60);
        file.write_all(line.as_bytes()).expect("the log is written");
        bytes += line.len() as u64;
    }
    file.into_inner().expect("the log is written").sync_all().expect("the log is written");
    path.into()
}

fn scan_log(log: &Path) -> Command {
    let mut command = gate_runner();
    command.arg("scan-log").arg(log);
    command
}

fn ripgrep(log: &Path) -> Command {
    let mut command = Command::new("rg");
    command.args(["-c", "NVRM|Xid|AER"]).arg(log);
    command
}

/// The median times and the peak memory of the runs that criterion makes, or `None` if it was told to skip them.
fn measure(criterion: &mut Criterion, name: &str, log: &Path, command: fn(&Path) -> Command) -> Option<Cost> {
    let (group, name) = name.split_once('/')?;
    let mut group = criterion.benchmark_group(group);
    group.sample_size(10).sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_millis(500));
    group.measurement_time(Duration::from_secs(3)).throughput(Throughput::Bytes(log.metadata().ok()?.len()));
    let mut costs = Vec::new();
    group.bench_function(name, |bencher| bencher.iter(|| costs.push(run(command(log)))));
    group.finish();
    let median = |of: fn(&Cost) -> Duration| {
        let mut times: Vec<_> = costs.iter().map(of).collect();
        times.sort();
        times.get(times.len() / 2).copied()
    };
    let memory_mb = costs.iter().map(|cost| cost.memory_mb).fold(0.0, f64::max);
    let cost = Cost { wall: median(|cost| cost.wall)?, cpu: median(|cost| cost.cpu)?, memory_mb };
    println!("{name}: {:.0?} wall, {:.0?} CPU, {memory_mb:.1} MB", cost.wall, cost.cpu);
    Some(cost)
}

fn run(mut command: Command) -> Cost {
    // Some searchers stop at the first match when their output is /dev/null. Both outputs fit in a pipe.
    let (cost, status) = Cost::of(command.stdout(Stdio::piped()));
    assert!(status.success(), "{command:?}: {status}");
    cost
}
