//! `hold`: whether a report takes a node out of service or lets it back, for the scripts under deploy/.
//!
//! All that must be remembered of a rejection is in its reason, so it lives where the scheduler keeps that: in Slurm's
//! drain reason or a Kubernetes annotation. The health check on a node and the nightly job far from it then agree.

use std::{
    collections::BTreeSet,
    fmt,
    fs::File,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, ensure};
use gate_evidence::Suite;
use gate_judge::{Report, SCHEMA, Scope, Status, Verdict};
use jiff::Timestamp;

use crate::{console, flags};

const PREFIX: &str = "gate:";

/// Many times the largest report of a node.
const LARGEST_REPORT: u64 = 16 << 20;

const ANSWERS: &str = "\
Prints one of these, and exits 0:
  hold REASON  take the node out of service, or keep it out, with this reason
  release      the node may be in service
  keep         change nothing";

#[derive(Debug, clap::Args)]
#[command(after_help = ANSWERS)]
pub struct Args {
    /// A node's report.json; `-` is standard input
    report: PathBuf,
    /// Why the node is out of service now, if it is. A reason that this command did not write is always kept
    #[arg(long, value_name = "REASON", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    held: String,
    /// The weakest suite that may release a node. It must also be as strong as the one that rejected it
    #[arg(long, value_name = "SUITE", default_value = "standard", value_parser = flags::suite())]
    release_suite: Suite,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report =
        read(&args.report).with_context(|| format!("cannot read {} as a node's report.json", args.report.display()))?;
    let (text, held) = (args.held.trim(), Hold::parse(args.held.trim()));
    console::answer(&match report.verdict {
        _ if held.is_none() && !text.is_empty() => "keep\n".into(),
        Verdict::Rejected => format!("hold {}\n", Hold::of(&report).after(held)),
        Verdict::Accepted if releases(&report, held.as_ref(), args.release_suite) => "release\n".into(),
        _ => "keep\n".into(),
    })
}

fn read(path: &Path) -> anyhow::Result<Report> {
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let input = encoding_rs_io::DecodeReaderBytes::new(input.take(LARGEST_REPORT));
    let report: Report = serde_json::from_reader(BufReader::new(input))?;
    ensure!(report.schema == SCHEMA, "its schema is {}, and this release reads {SCHEMA}", report.schema);
    Ok(report)
}

/// Whether an accepted run could have seen all that the node is held for.
fn releases(report: &Report, held: Option<&Hold>, weakest: Suite) -> bool {
    let (Some(suite), Some(started)) = (suite_named(&report.suite), started(report)) else { return false };
    let tested = |pci: &String| report.gpus.iter().any(|gpu| gpu.pci == *pci);
    let covers = |held: &Hold| suite >= held.suite && started >= held.time && held.gpus.iter().all(tested);
    report.scope == Scope::Node && suite >= weakest && held.is_none_or(covers)
}

/// Written `gate:gpu3 pcie.width SUMMARY [standard 2026-03-09T02:00:00Z 0000:17:00.0]`.
struct Hold {
    /// The GPU and the check come first, since `sinfo -R` shows 20 characters.
    what: String,
    /// The strongest suite that has rejected the node.
    suite: Suite,
    /// When the latest run that rejected it began.
    time: Timestamp,
    /// The GPUs that were blamed. One that has since vanished from the bus has not been shown to be well.
    gpus: BTreeSet<String>,
}

impl Hold {
    fn of(report: &Report) -> Self {
        let causes = || report.causes.iter().filter(|cause| cause.status == Status::Fail);
        let what = causes().next().map_or("rejected".into(), |cause| {
            let gpus = match &cause.gpus[..] {
                [] => String::new(),
                [pci] => match report.gpus.iter().find(|gpu| gpu.pci == *pci).and_then(|gpu| gpu.index) {
                    Some(index) => format!("gpu{index} "),
                    None => format!("{} ", pci.trim_start_matches("0000:").trim_end_matches(":00.0")),
                },
                many => format!("{}gpus ", many.len()),
            };
            let xid = cause.evidence.first().and_then(|line| line.strip_prefix("log.xid: Xid ")?.split(' ').next());
            let check = xid.map(|code| format!("xid{code}")).or(cause.checks.first().cloned()).unwrap_or_default();
            format!("{gpus}{check} {} ({})", cause.summary, cause.location)
        });
        Self {
            what: plain(&what.replace('\'', ""), " .,:;/()_-"),
            suite: suite_named(&report.suite).unwrap_or(Suite::Passive),
            time: started(report).unwrap_or_else(Timestamp::now),
            gpus: causes().flat_map(|cause| &cause.gpus).map(|pci| plain(pci, ".:")).collect(),
        }
    }

    /// A new rejection never makes an earlier one easier to clear.
    fn after(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else { return self };
        let (time, gpus) = (self.time.max(earlier.time), &self.gpus | &earlier.gpus);
        Self { time, gpus, ..if self.suite >= earlier.suite { self } else { earlier } }
    }

    /// `None` for another's reason, and for one of ours to which someone has added.
    fn parse(text: &str) -> Option<Self> {
        let (what, tag) = text.strip_prefix(PREFIX)?.strip_suffix(']')?.split_once(" [")?;
        let mut words = tag.split(' ');
        let (suite, time) = (suite_named(words.next()?)?, words.next()?.parse().ok()?);
        let gpus = words.map(|word| word.parse::<gate_evidence::Pci>().ok().map(|pci| pci.to_string()));
        Some(Self { what: what.into(), suite, time, gpus: gpus.collect::<Option<_>>()? })
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{} [{} {}", self.what, self.suite.name(), self.time)?;
        self.gpus.iter().try_for_each(|pci| write!(f, " {pci}"))?;
        f.write_str("]")
    }
}

/// Slot labels and serials come from firmware, and the reason passes through scripts and schedulers.
fn plain(text: &str, marks: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || marks.contains(c) { c } else { '_' }).take(160).collect()
}

fn suite_named(name: &str) -> Option<Suite> {
    Suite::ALL.into_iter().find(|suite| suite.name() == name)
}

fn started(report: &Report) -> Option<Timestamp> {
    report.started.as_ref()?.parse().ok()
}
