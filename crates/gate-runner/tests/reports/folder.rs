//! `--out`: whole reports of this run, or none.

use std::{
    fs::{self, File},
    os::unix::fs::{lchown, symlink},
    process::Stdio,
};

use crate::{REPORTS, Scratch};

#[test]
fn files_are_written_only_where_asked() {
    let scratch = Scratch::new();
    scratch.expect(0, "gate scan-log clean.log");
    assert_eq!(scratch.list("."), ["clean.log", "fallen.log"]);
    let (json, _) = scratch.expect(1, "gate scan-log fallen.log --json --out new/deep");
    assert_eq!(scratch.list("new/deep"), REPORTS);
    assert_eq!(scratch.read("new/deep/report.json"), json);
}

#[test]
fn an_old_verdict_does_not_outlive_a_run_that_reached_none() {
    let scratch = Scratch::new();
    scratch.write("bad.toml", "[pcie]\nwidht = 16\n");
    for command in ["scan-log clean.log --config bad.toml", "scan-log gone.log", "judge gone.jsonl"] {
        scratch.expect(0, "gate scan-log clean.log --out out");
        scratch.expect(2, &format!("gate {command} --out out"));
        assert_eq!(scratch.list("out"), [""; 0], "{command}");
    }
}

#[test]
fn evidence_can_be_judged_into_its_own_folder() {
    let scratch = Scratch::new();
    let plan = r#"{"format":1,"n":0,"ms":0,"data":{"plan":{"source":"run","suite":"quick"}}}"#;
    fs::create_dir(scratch.path("out")).unwrap();
    scratch.write("out/evidence.jsonl", plan);
    scratch.expect(3, "gate judge out/evidence.jsonl --out out");
    assert_eq!(scratch.read("out/evidence.jsonl"), plan);
}

/// The limit on a file's size lets `junit.xml` through and stops the HTML, as a disk that fills part way would.
#[test]
fn a_full_disk_leaves_no_report_and_still_tells_the_verdict() {
    let scratch = Scratch::new();
    scratch.expect(0, "gate scan-log clean.log --out out");
    let (stdout, stderr) = scratch.expect(2, "ulimit -f 10; gate scan-log fallen.log --out out");
    assert!(stdout.starts_with("REJECTED"), "{stdout}");
    assert!(stderr.contains("cannot write out/report.html"), "{stderr}");
    assert_eq!(scratch.list("out"), [""; 0]);
}

#[test]
fn a_place_that_takes_no_files_is_refused_before_the_input_is_read() {
    let scratch = Scratch::new();
    for out in ["clean.log", "clean.log/below", "/proc/self", "/proc/none"] {
        let (stdout, stderr) = scratch.expect(2, &format!("gate scan-log gone.log --out {out}"));
        assert!(stdout.is_empty() && stderr.contains(&format!("cannot write reports to {out}: ")), "{stderr}");
    }
}

#[test]
fn nothing_is_written_through_a_link_in_the_folder() {
    let scratch = Scratch::new();
    scratch.write("precious", "kept");
    fs::create_dir(scratch.path("out")).unwrap();
    for name in ["report.json", ".report.json.draft", ".junit.xml.draft"] {
        symlink("../precious", scratch.path("out").join(name)).unwrap();
    }
    fs::hard_link(scratch.path("precious"), scratch.path("out/report.html")).unwrap();
    symlink("../unborn", scratch.path("out/junit.xml")).unwrap();
    scratch.expect(0, "gate scan-log clean.log --out out");
    assert_eq!(scratch.list("out"), REPORTS);

    symlink("../unborn", scratch.path("out/.gate-runner.lock")).unwrap();
    scratch.expect(2, "gate scan-log clean.log --out out");
    assert_eq!(scratch.read("precious"), "kept");
    assert!(!scratch.path("unborn").exists());
}

#[test]
fn a_link_on_the_path_is_followed_only_if_it_is_ours() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("target")).unwrap();
    symlink("target", scratch.path("link")).unwrap();
    scratch.expect(0, "gate scan-log clean.log --out link/ours");
    // Only root can give a link away. For other users, the unit tests of the walk cover the refusal.
    if lchown(scratch.path("link"), Some(4242), None).is_ok() {
        let (_, stderr) = scratch.expect(2, "gate scan-log clean.log --out link/theirs");
        assert!(stderr.contains("symlink that another user (4242) made"), "{stderr}");
        scratch.expect(0, "export SUDO_UID=4242; gate scan-log clean.log --out link/ours");
    }
    assert_eq!(scratch.list("target"), ["ours"]);
}

#[test]
fn a_second_gate_leaves_a_folder_in_use_alone() {
    let scratch = Scratch::new();
    scratch.expect(0, "gate scan-log clean.log --out out");
    let lock = File::create(scratch.path("out/.gate-runner.lock")).unwrap();
    lock.lock().unwrap();
    let (_, stderr) = scratch.expect(2, "gate scan-log fallen.log --out out");
    assert!(stderr.contains("another gate-runner is writing there"), "{stderr}");
    assert!(scratch.read("out/report.json").contains(r#""verdict": "accepted""#));
}

#[test]
fn gates_started_together_do_not_mix_their_files() {
    let scratch = Scratch::new();
    let start = |log| scratch.command(&format!("gate scan-log {log}.log --out out")).stdout(Stdio::null()).spawn();
    for gate in ["clean", "fallen", "clean", "fallen"].map(start) {
        gate.unwrap().wait().unwrap();
    }
    let rejected = |name: &str, sign: &str| scratch.read(&format!("out/{name}")).contains(sign);
    let told = [
        rejected("junit.xml", "<failure"),
        rejected("metrics.prom", r#"verdict="rejected"} 1"#),
        rejected("report.html", "verdict rejected"),
    ];
    assert_eq!(told, [rejected("report.json", r#""verdict": "rejected""#); 3]);
    assert_eq!(scratch.list("out"), REPORTS);
}
