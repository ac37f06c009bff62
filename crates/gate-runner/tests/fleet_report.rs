//! `fleet report` and `init --from` through the real binary, on a made-up rack.

use std::{fs, path::Path, process::Command};

use gate_evidence::Reading;
use gate_fixtures::{
    fleet::{nightly, save},
    gpu, to_jsonl,
};
use serde_json::Value;

const LOAD_MS: Option<u64> = Some(3000);

/// They suit that short load, at whose end a GPU is still warming.
const LIMITS: &str = "node.gpus = 8\nload.duration = '3s'\nthermal.max_rise_c_per_minute = 1000\n";

/// Runs the gate in this folder, and gives its standard output and error once it has exited with this code.
#[track_caller]
fn gate(dir: &Path, code: i32, args: &str) -> String {
    fs::write(dir.join("limits.toml"), LIMITS).unwrap();
    let done = Command::new(env!("CARGO_BIN_EXE_gate-runner")).args(args.split(' ')).current_dir(dir).output().unwrap();
    let text = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    assert_eq!(done.status.code(), Some(code), "{args}\n{text}");
    text
}

fn work_list(dir: &Path) -> Vec<csv::StringRecord> {
    csv::Reader::from_path(dir.join("out/worklist.csv")).unwrap().records().map(Result::unwrap).collect()
}

#[test]
fn a_rack_with_planted_faults_gives_the_same_list_in_every_format() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    (0..32).filter_map(|number| nightly(number, 0, LOAD_MS)).for_each(|run| save(&dir.join("tonight"), &run).unwrap());
    [2, 6].iter().for_each(|&number| save(&dir.join("past"), &nightly(number, 1, LOAD_MS).unwrap()).unwrap());
    let text = gate(dir, 1, "fleet report tonight --nodes r1n[01-32] --history past --config limits.toml --out out");

    assert!(text.starts_with("REJECTED  32 nodes: 2 rejected, 1 inconclusive, 1 missing, 28 accepted\n"), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    let flowing = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in
        ["rejected r1n[03,12]", "BUSY r1n07: last load test 26 h ago", "NEWLY FAILING r1n03", "driver 550.54.15"]
    {
        assert!(flowing.contains(part), "no {part} in {text}");
    }

    let report: Value = serde_json::from_slice(&fs::read(dir.join("out/report.json")).unwrap()).unwrap();
    let unfit = report["nodes"].as_array().unwrap().iter().filter(|node| node["verdict"] != "accepted");
    let unfit: Vec<_> =
        unfit.map(|node| [&node["host"], &node["verdict"]].map(|it| it.as_str().unwrap()).join(" ")).collect();
    assert_eq!(unfit, ["r1n03 rejected", "r1n12 rejected", "r1n21 inconclusive", "r1n30 missing"]);

    let xml = fs::read_to_string(dir.join("out/junit.xml")).unwrap();
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let with = |tag| {
        Vec::from_iter(
            xml.descendants().filter(|it| it.has_tag_name(tag)).filter_map(|it| it.parent()?.attribute("name")),
        )
    };
    assert_eq!([with("failure"), with("error")], [["r1n03", "r1n12"], ["r1n21", "r1n30"]]);
    assert_eq!(xml.descendants().filter(|it| it.has_tag_name("testcase")).count(), 32);

    let mut hosts: Vec<_> = work_list(dir).iter().map(|row| row[0].to_owned()).collect();
    hosts.dedup();
    assert_eq!(hosts[..5], ["r1n03", "r1n12", "r1n21", "r1n30", "r1n18"]);
    assert_eq!(&work_list(dir)[0][9], report["nodes"][2]["gpus"][2]["serial"]);
}

#[test]
fn the_exit_code_follows_the_verdict_and_a_wrong_call_leaves_no_old_report() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    save(&dir.join("tonight"), &nightly(0, 0, LOAD_MS).unwrap()).unwrap();
    for flags in ["--nodes r1n[01-02]", "--max-age 1h", "--require-suite soak"] {
        gate(dir, 3, &format!("fleet report tonight {flags}"));
    }
    let report: Value =
        serde_json::from_str(&gate(dir, 0, "fleet report tonight --max-age off --json --out tonight")).unwrap();
    assert_eq!(report["verdict"], "accepted");
    gate(dir, 0, "fleet report tonight");
    assert!(gate(dir, 2, "fleet report tonight --max-age 48").contains("48h"));
    assert!(gate(dir, 2, "fleet report tonight --nodes n[1-999999999] --out tonight").contains("limit"));
    assert!(!dir.join("tonight/report.json").exists() && !dir.join("tonight/worklist.csv").exists());
}

#[test]
fn text_from_a_node_stays_text() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    let mut run = nightly(11, 0, LOAD_MS).unwrap();
    run.plan.host = Some("=1+1;@A1\"><script>]]>\x1b[2J\n".into());
    gpu(&mut run, 5).identity.as_mut().unwrap().serial = Reading::Value(" +1<img src=x>".into());
    fs::write(dir.join("odd.jsonl"), to_jsonl(&run)).unwrap();
    assert!(!gate(dir, 1, "fleet report . --out out").contains('\x1b'));

    let row = &work_list(dir)[0];
    assert!(row[0].starts_with("'=1+1;'@A1") && row[9].starts_with("' +1"), "{row:?}");
    roxmltree::Document::parse(&fs::read_to_string(dir.join("out/junit.xml")).unwrap()).unwrap();
    let page = fs::read_to_string(dir.join("out/report.html")).unwrap();
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains('\x1b'));
}

#[test]
fn init_fits_limits_that_the_gate_then_takes() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    [0, 1, 2].iter().for_each(|&number| save(dir, &nightly(number, 0, LOAD_MS).unwrap()).unwrap());
    fs::write(dir.join("fitted.toml"), gate(dir, 0, "init --from r1n01 r1n02/evidence.jsonl")).unwrap();
    gate(dir, 0, "judge r1n02/evidence.jsonl --config fitted.toml");
    assert!(gate(dir, 2, "init --from .").contains("r1n03 is rejected"));
    assert!(gate(dir, 2, "init --from r1n01 fitted.toml").contains("not the evidence of a run"));
}
