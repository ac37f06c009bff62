//! `--since`, and what is assumed where a log's clock falls short.

use gate_import::Since;

use crate::{events, now, padding, try_scan};

fn codes(text: &str, since: &str) -> (Vec<String>, String) {
    let log = try_scan(text, Some(since)).unwrap();
    (events(&log).iter().map(|event| event[4..6].to_owned()).collect(), log.notes.join(" "))
}

fn two_xids(earlier: &str, later: &str) -> String {
    format!("{earlier} NVRM: Xid (PCI:0000:17:00): 48, a\n{later} NVRM: Xid (PCI:0000:17:00): 31, b\n")
}

#[test]
fn dates_and_durations_are_understood() {
    for text in [
        "2h",
        "120m",
        "120 min",
        "-2h",
        "2 hours ago",
        "1h 60m",
        "2026-06-15T10:00:00Z",
        "2026-06-15 10:00 UTC",
        "2026-06-15T12:00+02:00",
        "@1781517600",
    ] {
        assert_eq!(Since::parse(text, now()).unwrap().at().to_string(), "2026-06-15T10:00:00Z", "{text}");
    }
    for text in ["2026-06-01", "2026-06-01 14:30", "3d", "1 week", "yesterday", "00:00"] {
        assert!(Since::parse(text, now()).unwrap().at() <= now(), "{text}");
    }
}

#[test]
fn other_text_and_the_future_are_refused() {
    for text in ["", "5", "soon", "01/02/2026", "2026-13-01", "99999 years"] {
        assert!(Since::parse(text, now()).unwrap_err().to_string().contains("neither a date"), "{text}");
    }
    assert!(Since::parse("2027-01-01", now()).unwrap_err().to_string().contains("future"));
}

#[test]
fn earlier_lines_are_left_out_and_counted() {
    let text = two_xids("2026-06-15T08:00:00Z n1 kernel:", "2026-06-15T11:00:00Z n1 kernel:");
    let (left, notes) = codes(&text, "2h");
    assert_eq!(left, ["31"]);
    assert!(notes.contains("left out 1 earlier"), "{notes}");
    assert!(try_scan(&text, Some("5m")).unwrap().ends_before_since);
}

#[test]
fn a_missing_year_is_the_latest_possible_also_across_new_year() {
    let (left, notes) = codes(&two_xids("Dec 29 12:00:00 n1 kernel:", "Jan  3 12:00:00 n1 kernel:"), "2026-01-01");
    assert_eq!(left, ["31"]);
    assert!(notes.contains("no year") && notes.contains("no time zone"), "{notes}");
}

#[test]
fn with_no_wall_clock_a_duration_counts_from_the_last_line_and_a_date_drops_nothing() {
    let text = two_xids("[ 100.000000]", "[ 9000.000000]") + &padding() + "[ 9100.000000] eth0: up\n";
    let (left, notes) = codes(&text, "1h");
    assert!(left == ["31"] && notes.contains("count back from its last line"), "{left:?} {notes}");
    let (left, notes) = codes(&text, "2026-06-01");
    assert!(left == ["48", "31"] && notes.contains("all were kept"), "{left:?} {notes}");
    assert_eq!(codes(&two_xids("", ""), "1h").0, ["48", "31"]);
}

#[test]
fn a_relative_stamp_takes_the_minute_above_it() {
    let quiet = "[  +0.000100] eth0: up\n".repeat(2000);
    let text =
        format!("[Jun 1 08:00] boot\n{quiet}{}", two_xids("[  +0.5]", &format!("[Jun10 08:00] x\n{quiet}[  +0.1]")));
    assert_eq!(codes(&text, "2026-06-05").0, ["31"]);
}
