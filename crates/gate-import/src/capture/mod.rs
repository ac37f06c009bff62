//! Reads saved `nvidia-smi` output, alone or within a bug report, of one host or of many.

mod evidence;
mod field;
mod node;
mod query;
mod state;
mod text;
mod xml;

use std::collections::{BTreeMap, BTreeSet};

use gate_evidence::{Absence, Evidence, Log, Stage, StageRun, Why};
use jiff::Timestamp;

use self::node::Node;
use self::query::Query;
use crate::error::past_limit;
use crate::lines::{self, Headings, host_prefix, is_line_end, visible};
use crate::{Error, Input, LogOptions, Scanner};

/// Real output nests six deep.
const DEEPEST: usize = 32;

/// Real output is 20 to 130 KB a GPU.
const MOST_QUERY_BYTES: usize = 128 << 20;

/// Real bug reports reach some hundreds of megabytes only under a storm of log lines.
const MOST_BYTES: usize = 2 << 30;
const MOST_GPUS: usize = 256;
const MOST_CAPTURES: usize = 10_000;

/// An input that shows no sign of `nvidia-smi` or of a bug report this far in is something else.
const MOST_BYTES_BEFORE: usize = 8 << 20;

fn too_deep() -> Error {
    past_limit(format!("it is nested deeper than the limit of {DEEPEST} levels")).into()
}

/// Reads `nvidia-smi -q`, `-q -x` or a bug report, with any kernel log that it holds.
pub(crate) fn read(input: Input, now: Timestamp) -> Result<Vec<Evidence>, Error> {
    let mut reader = Reader::default();
    let mut scanner = Scanner::new(LogOptions::saved(now, None));
    let mut bytes = 0;
    let read = lines::in_blocks(input, |block| {
        scanner.block(block);
        bytes += block.len();
        block.split(is_line_end).filter(|line| !line.is_empty()).try_for_each(|line| reader.line(&visible(line)))?;
        if bytes > MOST_BYTES {
            return Err(past_limit(format!("it is larger than the limit of {} GiB", MOST_BYTES >> 30)).into());
        }
        if bytes > MOST_BYTES_BEFORE && !reader.is_capture() { Err(Error::NoCapture) } else { Ok(()) }
    });
    let cut = match read {
        Ok(()) => scanner.cut_bug_report(),
        Err(Error::Io(error)) if error.kind() != std::io::ErrorKind::FileTooLarge && reader.is_capture() => {
            Some(error.to_string())
        }
        Err(Error::NoCapture) => None,
        Err(error) => return Err(error),
    };
    let log = scanner.finish("the capture");
    if !reader.is_capture() {
        return Err(match log {
            _ if reader.summary_table => Error::SummaryTable,
            Ok(_) => Error::PlainLog,
            Err(Error::NoLog) => Error::NoCapture,
            Err(error) => error,
        });
    }
    // Text that only looks like a program's log line is not a log that went unread.
    let log = log.ok().filter(|log| reader.bug_report || log.cut.is_none() || !log.events.is_empty());
    reader.finish(log, cut)
}

#[derive(Debug, Default)]
struct Reader {
    nodes: BTreeMap<Option<String>, Node>,
    headings: Headings,
    heading: Option<String>,
    query_bytes: usize,
    bug_report: bool,
    /// The host that a bug report names.
    uname: Option<String>,
    summary_table: bool,
}

impl Reader {
    fn is_capture(&self) -> bool {
        self.bug_report || !self.nodes.is_empty()
    }

    fn line(&mut self, line: &str) -> Result<(), Error> {
        if let Some(hosts) = self.headings.next(line).filter(|_| !self.bug_report) {
            self.heading = Some(hosts);
            return Ok(());
        }
        let (host, rest) = host_prefix(line).map_or((self.heading.as_deref(), line), |(host, rest)| (Some(host), rest));
        self.bug_report |= ["Start of NVIDIA bug report", "Scanning kernel log files for NVIDIA"]
            .iter()
            .any(|start| rest.starts_with(start));
        self.summary_table |= rest.starts_with("| NVIDIA-SMI ");
        if let Some(uname) = [line, rest].iter().find_map(|text| text.strip_prefix("uname: Linux ")) {
            self.uname.get_or_insert_with(|| lines::word(uname).0.into());
        }
        // Only a line of nvidia-smi's shows that the word before a colon is a host.
        let host = host.map(str::to_owned);
        let (taken, entries) = match self.nodes.get_mut(&host) {
            Some(node) => (node.line(rest)?, node.entries()),
            None => {
                let mut node = Node::default();
                let taken = node.line(rest)? && node.has_begun();
                self.nodes.extend(taken.then_some((host, node)));
                (taken, 0)
            }
        };
        self.query_bytes += if taken { line.len() } else { 0 };
        if self.query_bytes > MOST_QUERY_BYTES {
            let limit = MOST_QUERY_BYTES >> 20;
            return Err(past_limit(format!("it holds more than the limit of {limit} MiB of nvidia-smi output")).into());
        }
        if self.nodes.len() > MOST_CAPTURES {
            return Err(too_many_captures());
        }
        if entries > MOST_GPUS { Err(too_many_gpus()) } else { Ok(()) }
    }

    fn finish(self, log: Option<Log>, cut: Option<String>) -> Result<Vec<Evidence>, Error> {
        let mut all = Vec::new();
        for (host, node) in self.nodes {
            let mut node = node.finish()?;
            if node.queries.is_empty() && !self.bug_report {
                let cut = Some("the capture is cut short before its first GPU".into());
                node.queries.push(Query { cut, ..Query::default() });
            }
            if all.len() + node.queries.len() > MOST_CAPTURES {
                return Err(too_many_captures());
            }
            all.extend(node.queries.iter().map(|query| (host.clone(), query.evidence(&node.links))));
        }
        if all.is_empty() {
            all.push((None, Query::default().evidence(&BTreeMap::new())));
        }
        let hosts: BTreeSet<_> = all.iter().filter_map(|(host, _)| host.clone()).collect();
        let complete = |(host, mut evidence): (Option<String>, Evidence)| {
            let logged_host = log.as_ref().filter(|log| log.hosts.len() == 1).map(|log| log.hosts[0].clone());
            evidence.log = log.as_ref().map(|log| of_host(log, host.as_ref(), &hosts));
            let no_log = Absence::new(Why::NotInInput, "the capture holds no kernel log");
            let stage =
                if log.is_some() { StageRun::done(0, 0) } else { StageRun { fault: Some(no_log), ..<_>::default() } };
            evidence.stages.insert(Stage::Log, stage);
            evidence.plan.host = host.or(self.uname.clone()).or(logged_host);
            evidence.damage = cut.clone().or(evidence.damage);
            evidence.finished = evidence.damage.is_none();
            evidence
        };
        Ok(all.into_iter().map(complete).collect())
    }
}

fn too_many_gpus() -> Error {
    past_limit(format!("it lists more than the limit of {MOST_GPUS} GPUs for one host")).into()
}

fn too_many_captures() -> Error {
    past_limit(format!("it holds more than the limit of {MOST_CAPTURES} captures")).into()
}

/// The log less the events of the capture's other hosts.
fn of_host(log: &Log, host: Option<&String>, hosts: &BTreeSet<String>) -> Log {
    let ours = |named: &String| Some(named) == host || !hosts.contains(named);
    Log {
        source: log.source.clone(),
        hosts: log.hosts.iter().filter(|named| ours(named)).cloned().collect(),
        from: log.from.clone(),
        to: log.to.clone(),
        cut: log.cut.clone(),
        notes: log.notes.clone(),
        events: log.events.iter().filter(|event| event.host.as_ref().is_none_or(ours)).cloned().collect(),
        ..*log
    }
}
