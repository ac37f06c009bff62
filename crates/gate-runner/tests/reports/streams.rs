//! Standard output and error, working or not.

use std::io;

use crate::{REPORTS, Scratch};

#[test]
fn json_is_alone_on_standard_output_and_logs_come_only_when_asked() {
    let scratch = Scratch::new();
    let (stdout, stderr) = scratch.expect(1, "gate scan-log fallen.log --json --out out -v");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&stdout).unwrap()["verdict"], "rejected");
    assert!(stderr.contains("judged"), "{stderr}");
    let (stdout, stderr) = scratch.expect(1, "gate scan-log fallen.log");
    assert!(stdout.starts_with("REJECTED") && !stdout.contains('\x1b') && stderr.is_empty(), "{stdout}{stderr}");
}

#[test]
fn a_full_or_closed_stream_does_not_change_the_verdict() {
    let scratch = Scratch::new();
    for streams in [">/dev/full", ">/dev/full 2>/dev/full", ">&- 2>&-", "--json >/dev/full"] {
        scratch.expect(1, &format!("gate -v scan-log fallen.log --out out {streams}"));
        assert_eq!(scratch.list("out"), REPORTS);
    }
    scratch.expect(2, "gate scan-log gone.log 2>/dev/full");
}

#[test]
fn json_that_reached_no_one_is_no_verdict() {
    let scratch = Scratch::new();
    let into_broken_pipe = |line| scratch.command(line).stdout(io::pipe().unwrap().1).output().unwrap().status.code();
    assert_eq!(into_broken_pipe("gate scan-log fallen.log"), Some(1));
    assert_eq!(into_broken_pipe("gate init"), Some(0));
    scratch.expect(2, "gate scan-log clean.log --json >/dev/full");
    scratch.expect(2, "gate init >/dev/full");
}

#[test]
fn an_error_cannot_drive_the_terminal() {
    let (_, stderr) = Scratch::new().expect(2, "gate scan-log clean.log --config 'a\x1b[2Jb'");
    assert!(stderr.contains(r"a\u{1b}[2Jb"), "{stderr}");
}
