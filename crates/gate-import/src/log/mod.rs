//! Scans a kernel log, live or saved, in any container.
//!
//! A log can be gigabytes with a handful of GPU lines in it, so blocks are searched for a few fixed strings and only the
//! lines that hold one are parsed.

mod copies;
mod groups;
mod hosts;
mod journal;
mod nvidia;
mod pcie;
mod prefix;
mod stamp;
mod summary;
mod wanted;

use std::collections::HashMap;
use std::io::Read;

use gate_evidence::{BusGpu, LogKind, Pci};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::copies::{Copies, fingerprint};
use self::groups::{Groups, Key};
use self::hosts::Hosts;
use self::nvidia::Said;
use self::pcie::Topology;
use self::prefix::{Line, Writer};
use self::stamp::When;
use crate::lines::{self, Headings, is_line_end, line_end, line_start, number, visible};
use crate::{Error, Input, Since};

/// What follows "Start of" in the first lines of a bug report, and "End of" in its last.
const BUG_REPORT: &str = "NVIDIA bug report log file";

/// Every line of this many bytes is parsed, to learn what kind of log it is.
const STUDIED_BYTES: usize = 16 << 10;

/// How to read a log.
#[derive(Debug, Clone, Copy)]
pub struct LogOptions<'a> {
    /// The present, from which a missing year is guessed.
    pub now: Timestamp,
    /// Earlier lines are ignored.
    pub since: Option<&'a Since>,
    /// When the kernel started, if this is the running kernel's own log.
    pub booted: Option<Timestamp>,
    /// The node's GPUs, if they are known. PCIe lines of other devices are then left out.
    pub gpus: &'a [BusGpu],
}

impl<'a> LogOptions<'a> {
    /// For a log of which nothing else is known.
    pub fn saved(now: Timestamp, since: Option<&'a Since>) -> Self {
        Self { now, since, booted: None, gpus: &[] }
    }
}

/// One line that tells of an event.
#[derive(Debug, Clone, Copy)]
struct Sighting<'a> {
    kind: LogKind,
    pci: Option<Pci>,
    /// The line normally comes beside another of the same event, and counts only where that one is missing.
    echo: bool,
    text: &'a str,
}

/// What the lines so far have shown of the log itself.
#[derive(Debug, Default)]
struct Seen {
    text: bool,
    kernel_line: bool,
    program_line: bool,
    relative_stamps: bool,
    open_bug_reports: i64,
    no_year: bool,
    no_zone: bool,
    bytes: usize,
    first: When,
    last: When,
    before_since: u64,
    cut: Option<String>,
}

/// What a line needs to know of those before it on its host.
#[derive(Debug, Clone, Copy, Default)]
struct Context {
    when: When,
    by_program: bool,
    /// How often time has gone back, as it does where a new listing begins.
    rewinds: u64,
    named_gpu: Option<Pci>,
}

/// Reads the parts of a log in turn, and sums them up.
pub struct Scanner<'a> {
    options: LogOptions<'a>,
    zone: TimeZone,
    during_run: bool,
    seen: Seen,
    hosts: Hosts,
    headings: Headings,
    /// The hosts of the last `clush -b` heading.
    heading: Option<String>,
    contexts: HashMap<usize, Context>,
    listings: u64,
    /// The event on the line just read, for a "last message repeated" on the next.
    just_seen: Option<(Key, u64)>,
    topology: Topology,
    copies: Copies,
    groups: Groups,
}

impl<'a> Scanner<'a> {
    /// A scanner that has read nothing.
    pub fn new(options: LogOptions<'a>) -> Self {
        let mut hosts = Hosts::default();
        hosts.only_one = options.booted.is_some();
        Self {
            options,
            zone: TimeZone::system(),
            during_run: false,
            seen: Seen::default(),
            hosts,
            headings: Headings::default(),
            heading: None,
            contexts: HashMap::new(),
            listings: 0,
            just_seen: None,
            topology: Topology::of(options.gpus),
            copies: Copies::default(),
            groups: Groups::default(),
        }
    }

    /// What is read from here on was logged during the run.
    pub fn run_begins(&mut self) {
        self.during_run = true;
    }

    /// Reads a part of the log. Where it breaks off, what came before the break is kept and the log says so.
    pub fn read(&mut self, stored: impl Read) -> Result<(), Error> {
        let read = lines::in_blocks(Input::open(stored)?, |block| {
            self.block(block);
            Ok(())
        });
        match read {
            Err(Error::Io(error)) => self.broke_off(error),
            read => read,
        }
    }

    /// An input past a limit is refused, unless that would lose an event.
    fn broke_off(&mut self, error: std::io::Error) -> Result<(), Error> {
        let refused = error.kind() == std::io::ErrorKind::FileTooLarge || !self.seen.kernel_line;
        if refused && self.groups.all.is_empty() {
            return Err(error.into());
        }
        self.seen.cut = Some(error.to_string());
        Ok(())
    }

    pub(crate) fn block(&mut self, block: &[u8]) {
        let last_line = line_start(block, block.trim_ascii_end().len());
        self.seen.kernel_line = self.seen.kernel_line || shows_a_kernel_line(block);
        let mut at = 0;
        loop {
            at += block[at..].iter().take_while(|byte| is_line_end(byte)).count();
            if at == block.len() {
                break;
            }
            let every_line = self.seen.bytes + at < STUDIED_BYTES
                || self.seen.relative_stamps
                || self.just_seen.is_some()
                || self.headings.is_open();
            if !every_line {
                // The last line is always read, for the time at which the log ends.
                let found = wanted::find(&block[at..]).map(|found| line_start(block, at + found));
                at = at.max(found.unwrap_or(last_line));
            }
            let end = line_end(block, at);
            self.raw_line(&visible(&block[at..end]), end < block.len());
            at = end;
        }
        self.seen.bytes += block.len();
    }

    fn raw_line(&mut self, text: &str, whole: bool) {
        self.seen.text |= !text.trim_ascii().is_empty();
        if let Some(hosts) = self.headings.next(text) {
            self.heading = Some(hosts);
        }
        let line = Line::parse(text);
        if let Some((which, _)) = line.message.split_once(" of ").filter(|(_, rest)| rest.starts_with(BUG_REPORT)) {
            self.seen.open_bug_reports += i64::from(which == "Start") - i64::from(which == "End");
            self.hosts.only_one |= line.host.is_none();
        }
        let message = line.message.trim_start_matches(['[', '\x1e']);
        if line.writer == Writer::Unknown && message.starts_with("{\"") {
            match journal::Entry::parse(message) {
                Some(entry) => self.line(&entry.line(line.host), true),
                None => self.note_cut("an entry of the journal is cut short or damaged"),
            }
        } else {
            if line.writer == Writer::Unknown && message.trim_ascii_end() == "\"MESSAGE\" : [" {
                self.note_cut("a message is spread over many lines; save the journal with -o json, not json-pretty");
            }
            self.line(&line, whole);
        }
    }

    fn line(&mut self, line: &Line, whole: bool) {
        let just_seen = self.just_seen.take();
        // Much other text has a word where a host would be, so only the kernel's lines name hosts.
        let named = line.host.filter(|_| line.writer == Writer::Kernel);
        let host = self.hosts.number(self.heading.as_deref().or(named));
        let mut context = self.contexts.get(&host).copied().unwrap_or_default();
        let when = self.when(line, &context);
        let stamped = when != When::default();
        let by_program = line.writer == Writer::Program || line.continues && context.by_program;
        self.seen.program_line |= by_program;
        self.seen.kernel_line |= line.is_surely_the_kernels() && !by_program;
        context.by_program = by_program;
        if !by_program {
            context.rewinds += u64::from(when.since(context.when).is_some_and(|gap| gap.is_negative()));
            context.when = when;
        }
        if !stamped && line.writer == Writer::Unknown && names_a_listing(line.whole) {
            self.listings += 1;
            self.hosts.only_one |= line.whole.starts_with("  journalctl -b");
        } else if !by_program {
            let listing = fingerprint((self.listings, context.rewinds, line.file, line.form));
            match (line.message.strip_prefix("last message repeated ").and_then(number::<u32>), just_seen) {
                (Some((times, _)), Some((key, text))) => self.count(key, (text, ""), when, listing, times.into()),
                _ => self.message(line.message, whole, (host, &mut context), listing),
            }
        }
        self.contexts.insert(host, context);
    }

    fn when(&mut self, line: &Line, context: &Context) -> When {
        self.seen.relative_stamps |= line.relative;
        let LogOptions { now, booted, .. } = self.options;
        let written = line.written.and_then(|written| written.resolve(now, &self.zone));
        let wall = line.wall.or(written).or_else(|| booted?.checked_add(line.uptime?).ok());
        let when = When { wall, uptime: line.uptime };
        if when == When::default() {
            return if line.relative || line.continues { context.when } else { when };
        }
        if line.writer != Writer::Unknown {
            let (seen, written) = (&mut self.seen, line.written);
            seen.no_year |= written.is_some_and(|written| written.year.is_none());
            seen.no_zone |= written.is_some_and(|written| written.offset.is_none());
            if seen.first == When::default() || when.since(seen.first).is_some_and(|gap| gap.is_negative()) {
                seen.first = when;
            }
            seen.last = When { wall: wall.max(seen.last.wall), uptime: line.uptime.or(seen.last.uptime) };
        }
        when
    }

    fn message(&mut self, message: &str, whole: bool, (host, context): (usize, &mut Context), listing: u64) {
        let (times, message) = repeated(message).unwrap_or((1, message));
        let joined = ["\\x0a", "#012"].iter().any(|newline| message.contains(newline));
        let joined = joined.then(|| message.replace("\\x0a", "\n").replace("#012", "\n"));
        for part in joined.as_deref().unwrap_or(message).split('\n') {
            let sighting = match nvidia::read(part, context.named_gpu, whole) {
                Said::Event(sighting) => Some(sighting),
                Said::Gpu(pci) => {
                    self.topology.note_gpu(host, pci);
                    context.named_gpu = part.contains("The NVIDIA GPU").then_some(pci);
                    None
                }
                Said::Broken => {
                    self.note_cut("an Xid or SXid line is cut short or damaged");
                    None
                }
                Said::Nothing => self.topology.read(host, context.when, part),
            };
            let Some(Sighting { kind, pci, echo, text }) = sighting else { continue };
            if let Some(gpu) = pci.filter(|_| summary::names_its_gpu(kind)) {
                self.topology.note_gpu(host, gpu);
            }
            let key = Key { kind, host: Some(host), pci, echo, during_run: self.during_run, wake_of: None };
            self.count(key, (fingerprint((host, pci, text)), text), context.when, listing, times);
        }
    }

    fn count(&mut self, key: Key, (print, text): (u64, &str), when: When, listing: u64, lines: u64) {
        self.just_seen = Some((key, print));
        let mut lines = lines;
        // What is logged during the run is new, whatever it looks like and whatever time it bears.
        if !self.during_run {
            lines = self.copies.not_listed_elsewhere(print, when, listing, lines);
            if when.wall.zip(self.options.since).is_some_and(|(wall, since)| wall < since.at) {
                self.seen.before_since += if key.echo { 0 } else { lines };
                return;
            }
            lines = self.copies.not_under_another_clock(print, when, lines);
        }
        if lines > 0 {
            self.groups.add(key, text, when, lines);
        }
    }

    /// Says so if a bug report began and has not ended.
    pub(crate) fn cut_bug_report(&self) -> Option<String> {
        (self.seen.open_bug_reports > 0).then(|| "the bug report is cut short: its last line is missing".into())
    }

    fn note_cut(&mut self, what: &str) {
        self.seen.cut.get_or_insert_with(|| what.into());
    }
}

/// Whether a syslog holds the kernel's lines at all. A few tries a block are enough, and bound the work.
fn shows_a_kernel_line(block: &[u8]) -> bool {
    let line = |at| visible(&block[line_start(block, at)..line_end(block, at)]);
    memchr::memmem::find_iter(block, b"kernel").take(64).any(|at| Line::parse(&line(at)).is_surely_the_kernels())
}

/// Whether this is a heading of a bug report or a command at a prompt. Either begins a listing, and is no message even
/// where it quotes one.
fn names_a_listing(text: &str) -> bool {
    let before_message = text.split("NVRM").next().unwrap_or(text);
    ["/var/log/", "kern.log", "journalctl", "dmesg", "grep ", "echo "].iter().any(|name| before_message.contains(name))
        && (before_message.len() == text.len()
            || ["$ ", "# ", "grep "].iter().any(|prompt| before_message.contains(prompt)))
}

/// The count and the line of rsyslog's `message repeated 8 times: [ line]`.
fn repeated(message: &str) -> Option<(u64, &str)> {
    let (times, rest) = number::<u32>(message.strip_prefix("message repeated ")?)?;
    let inner = rest.strip_prefix(" times: [")?.trim_ascii();
    Some((times.into(), Line::parse(inner.strip_suffix(']').unwrap_or(inner)).message))
}
