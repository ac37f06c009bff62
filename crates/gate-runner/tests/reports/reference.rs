//! `init`, `explain`, and which limits are read.

use crate::Scratch;

#[test]
fn what_init_prints_is_the_built_in_limits() {
    let scratch = Scratch::new();
    let (stated, _) = scratch.expect(0, "gate init >mine.toml && gate scan-log clean.log --json --config mine.toml");
    let (built_in, _) = scratch.expect(0, "gate scan-log clean.log --json");
    let digest = |json: &str| serde_json::from_str::<gate_judge::Report>(json).unwrap().limits_sha256;
    assert_eq!(digest(&stated), digest(&built_in));
}

#[test]
fn limits_in_the_working_directory_count_only_when_named() {
    let scratch = Scratch::new();
    scratch.write("acceptance.toml", "[xid]\nignore = [79]\n");
    scratch.expect(1, "gate scan-log fallen.log");
    scratch.expect(0, "gate scan-log fallen.log --config acceptance.toml");
}

#[test]
fn limits_that_cannot_be_had_get_a_plain_message() {
    let scratch = Scratch::new();
    for (flag, message) in [
        ("--config gone.toml", "cannot read the limits file gone.toml: No such file"),
        ("--config .", "it is a folder"),
        ("--config /dev/zero", "larger than 1 MiB"),
        ("--profile none", "there is no profile"),
    ] {
        let (stdout, stderr) = scratch.expect(2, &format!("gate scan-log clean.log {flag}"));
        assert!(stdout.is_empty() && stderr.contains(message), "{flag}: {stderr}");
    }
}

#[test]
fn explain_lists_every_check_and_takes_a_name_or_a_group() {
    let scratch = Scratch::new();
    let (list, _) = scratch.expect(0, "gate explain");
    assert!(gate_judge::check_names().all(|name| list.split_whitespace().any(|word| word == name)), "{list}");
    let (one, _) = scratch.expect(0, "gate explain log.xid");
    let (group, _) = scratch.expect(0, "gate explain log");
    assert!(one.contains("What to do") && group.contains(&one) && group.contains("log.driver"), "{group}");
    assert!(scratch.expect(2, "gate explain log.xdi").1.contains("log.xid"));
}

#[test]
fn explain_takes_an_xid_as_people_type_it() {
    let scratch = Scratch::new();
    for typed in ["xid 79", "Xid 79", "xid79", "'XID: 79'", "xid-79"] {
        assert_eq!(scratch.expect(0, &format!("gate explain {typed}")).0, gate_judge::explain_xid(79));
    }
    for typed in ["xid", "xid seventy", "xid 99999999999"] {
        assert!(scratch.expect(2, &format!("gate explain {typed}")).1.contains("explain xid 79"));
    }
}
