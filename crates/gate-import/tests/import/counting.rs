//! Each event counts once, and a storm stays small.

use crate::{XID, XID_ONCE, events, padding, scan};

fn count(text: impl AsRef<[u8]>) -> u64 {
    scan(text).events.iter().map(|event| event.count()).sum()
}

#[test]
fn folded_repeats_add_to_the_first_copy() {
    let first = format!("{}Mar  9 12:00:05 node7 kernel: [ 5.000000] {XID}\n", padding());
    let after = |line: &str| count(format!("{first}{line}\n{}", padding()));
    assert_eq!(after(&format!("Mar  9 12:00:09 node7 kernel: message repeated 8 times: [ [ 5.000000] {XID}]")), 9);
    assert_eq!(after("Mar  9 12:00:09 node7 last message repeated 3 times"), 4);
    assert_eq!(after("Mar  9 12:00:06 node7 kernel: eth0: up\nMar  9 12:00:09 node7 last message repeated 3 times"), 1);
}

#[test]
fn copies_in_other_listings_count_once() {
    let syslog = format!("Mar  9 12:00:05 node7 kernel: [ 5.000000] {XID}\n");
    let journal = format!("Mar 09 12:00:05 node7.example.org kernel: {XID}\n");
    let dmesg = format!("[    5.000000] {XID}\n");
    for text in [
        format!(
            "  /var/log/messages:\n{syslog}\n  /var/log/kern.log:\n{syslog}\n  journalctl -b -0:\n{journal}dmesg:\n{dmesg}"
        ),
        format!("{journal}{dmesg}"),
        format!("{dmesg}{syslog}"),
        format!("/var/log/syslog:{syslog}/var/log/kern.log:{syslog}"),
        format!("[ 1.000000] boot\n{dmesg}[ 9.000000] later\n").repeat(2),
    ] {
        assert_eq!(events(&scan(&text)), XID_ONCE, "{text}");
    }
}

#[test]
fn like_events_are_not_taken_for_copies() {
    let journal = |time| format!("Mar 09 12:00:{time} node7 kernel: {XID}\n");
    assert_eq!(count(journal("05").repeat(3)), 3);
    assert_eq!(count(format!("  journalctl -b -0:\n{}  journalctl -b -1:\n{}", journal("30"), journal("05"))), 2);
    assert_eq!(count(format!("[ 900.000000] {XID}\n[ 5.000000] {XID}\n")), 2);
    assert_eq!(count(format!("{XID}\n{XID}\n")), 2);
}

#[test]
fn the_several_lines_of_one_event_count_once() {
    let log = scan(
        "[ 5.000001] NVRM: Xid (PCI:0000:17:00): 79, GPU has fallen off the bus.\n\
         [ 5.000002] NVRM: GPU 0000:17:00.0: GPU has fallen off the bus.\n\
         [ 6.000001] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3 LTSSM Fault Up\n\
         [ 6.000002] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Severity 1 Engine instance 3\n\
         [ 6.000003] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Data {0x1}\n\
         [ 7.000001] NVRM: GPU 0000:2a:00.0: RmInitAdapter failed! (0x62:0x65:1)\n\
         [ 7.000002] NVRM: GPU 0000:2a:00.0: rm_init_adapter failed, device minor number 1\n",
    );
    assert_eq!(events(&log), ["xid 79 0000:17:00.0 x1", "fatal 20034 0000:05:00.0 x1", "InitFailed 0000:2a:00.0 x1"]);
    assert_eq!(log.events[1].gpus, log.events[0].gpus, "the switch lost its link to the GPU that fell");
}

#[test]
fn a_cascade_is_the_xids_of_one_gpu_close_together() {
    let line = |second, bus, code| format!("[ {second}.000000] NVRM: Xid (PCI:0000:{bus}:00): {code}, text\n");
    let log = scan([line(5, 17, 48), line(5, 18, 13), line(6, 17, 63), line(6, 17, 45), line(900, 17, 31)].concat());
    let after: Vec<_> = log.events.iter().map(|event| &event.after[..]).collect();
    assert_eq!(after, [&[][..], &[], &[48], &[48, 63], &[]]);
}

#[test]
fn lines_within_a_second_are_one_occurrence() {
    let log = scan(["5.000001", "5.000900", "7.500000", "60.000000"].map(|time| format!("[ {time}] {XID}\n")).concat());
    let tallies: Vec<_> = log.events[0].tallies.iter().map(|it| (it.age_s, it.lines, it.times)).collect();
    assert_eq!(tallies, [(Some(54), 2, 1), (Some(52), 1, 1), (Some(0), 1, 1)]);
}

#[test]
fn a_storm_keeps_its_count_and_its_one_serious_line_in_little_room() {
    let line = |n: u32| format!("[ {n}.000000] NVRM: Xid (PCI:{:04x}:17:00): 13, pid={n}, text\n", n % 5000);
    let log = scan((0..20_000).map(line).collect::<String>() + XID);
    assert_eq!(log.events.iter().map(|event| event.count()).sum::<u64>(), 20_001);
    assert_eq!(events(&log).last().unwrap(), "xid 48 - x1");
    assert!(log.events.len() < 4200 && log.events.iter().all(|event| event.tallies.len() <= 32));
}
