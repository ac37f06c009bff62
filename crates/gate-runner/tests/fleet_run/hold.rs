//! `hold`, on the reports of a fake node.

use assert_cmd::Command;
use gate_rig::Rig;
use serde_json::{Value, json};

use crate::rack::GATE;

/// The report of a passive run.
fn report(scenario: Value) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::build(folder.path(), &scenario).unwrap();
    let output = rig.command(GATE).args(["run", "--suite=passive", "--json"]).args(rig.host_flags()).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

/// The answer to a report with these fields changed.
fn hold(report: &Value, changes: Value, held: &str) -> String {
    let mut report = report.clone();
    gate_rig::merge(&mut report, changes);
    let done =
        Command::new(GATE).args(["hold", "-", "--held", held]).write_stdin(report.to_string()).assert().success();
    String::from_utf8_lossy(&done.get_output().stdout).trim_end().trim_start_matches("hold ").into()
}

#[test]
fn only_a_later_run_that_could_have_seen_the_fault_releases() {
    let narrow = report(json!({"gpus": 2, "gpu": {"1": {"width": 8}}}));
    let (healthy, one_gpu) = (report(json!({"gpus": 2})), report(json!({})));
    let held = hold(&narrow, json!({"suite": "soak"}), "");
    assert_eq!(&held[..20], "gate:gpu1 pcie.width");

    assert_eq!(hold(&healthy, json!({"suite": "soak"}), &held), "release");
    for short in [
        json!({"suite": "standard"}),
        json!({"suite": "capture"}),
        json!({"suite": "soak", "scope": "some-gpus"}),
        json!({"suite": "soak", "verdict": "inconclusive"}),
        json!({"suite": "soak", "started": "2020-01-01T00:00:00Z"}),
    ] {
        assert_eq!(hold(&healthy, short.clone(), &held), "keep", "{short}");
    }
    assert_eq!(hold(&one_gpu, json!({"suite": "soak"}), &held), "keep");

    let again = hold(&narrow, json!({}), &held);
    assert_eq!(hold(&healthy, json!({"suite": "standard"}), &again), "keep");
    assert_eq!(hold(&healthy, json!({"suite": "soak"}), &again), "release");
}

#[test]
fn the_reason_for_an_xid_gives_its_code() {
    let lost = report(json!({"log": ["NVRM: Xid (PCI:0000:17:00): 79, pid=0, made up"]}));
    assert_eq!(&hold(&lost, json!({}), "")[..16], "gate:gpu0 xid79 ");
}

#[test]
fn a_new_node_needs_a_standard_run() {
    let healthy = report(json!({}));
    assert_eq!(hold(&healthy, json!({"suite": "quick"}), ""), "keep");
    assert_eq!(hold(&healthy, json!({"suite": "standard"}), ""), "release");
}

#[test]
fn anothers_reason_is_always_kept() {
    let (narrow, healthy) = (report(json!({"all": {"width": 8}})), report(json!({})));
    let ours = hold(&narrow, json!({}), "");
    for held in ["bad fan", "gate: do not resume", "--help", &format!("{ours} wait"), &format!("{ours} [ticket 7]")] {
        assert_eq!(hold(&narrow, json!({}), held), "keep", "{held}");
        assert_eq!(hold(&healthy, json!({"suite": "soak"}), held), "keep", "{held}");
    }
}

#[test]
fn text_from_firmware_cannot_forge_a_reason() {
    let mut narrow = report(json!({"all": {"width": 8}}));
    narrow["causes"][0]["location"] = "\"$(x)\n [passive 2020-01-01T00:00:00Z]".into();
    let held = hold(&narrow, json!({}), "");
    assert!(!held.contains(['"', '$', '\n']) && held.matches('[').count() == 1, "{held}");
}

#[test]
fn what_is_not_a_report_gets_no_answer() {
    for text in ["", "{}", "accepted"] {
        Command::new(GATE).args(["hold", "-"]).write_stdin(text).assert().code(2).stdout("");
    }
}
