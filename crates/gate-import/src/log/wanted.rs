//! The search that decides which lines are parsed. It sets the speed of the scan.

use std::sync::LazyLock;

use aho_corasick::packed::{Config, Searcher};

use crate::lines::Headings;

/// Every line that matters holds one of these. The vector search goes by their first four bytes, so each is cut to
/// begin with four that are rare in a log.
const STRINGS: [&[&str]; 5] = [
    // The drivers. grep's colours can end inside a word.
    &["NVRM", "SXid", "Xid\x1b", "Xid ("],
    // PCIe errors, "severity=…" and "[Hardware Error]".
    &["AER:", "AER\x1b", "DPC:", "ty=Corr", "ty=Unc", "e Error]"],
    // Limited links, NVIDIA's devices and bridges.
    &["Gb/s avail", "[10de:", "[bus "],
    // A "MESSAGE" of the journal that is given as bytes.
    &["GE\":[", "GE\": [", "GE\" : ["],
    // Headings: kern.log, log/messages, log/syslog, journalctl, dmesg, a bug report's ends and clush's rule.
    &["n.log", "g/messages", "g/syslog", "lctl", "dmesg", "A bug report", Headings::RULE],
];

static SEARCHER: LazyLock<Searcher> = LazyLock::new(|| {
    let build = |config: &mut Config| config.builder().extend(STRINGS.concat()).build();
    // The library would choose its wider, slower search for this many strings. A CPU with no vectors gets the last.
    build(Config::new().only_teddy_fat(Some(false)).heuristic_pattern_limits(false))
        .or_else(|| build(Config::new().only_rabin_karp(true)))
        .expect("a few fixed strings")
});

/// Where the first of the strings is.
pub(super) fn find(text: &[u8]) -> Option<usize> {
    SEARCHER.find(text).map(|found| found.start())
}
