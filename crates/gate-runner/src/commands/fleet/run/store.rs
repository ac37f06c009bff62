//! The output folder of `fleet run`: `NODE/evidence.jsonl` for this run, and earlier runs' files in a hidden folder.

use std::{
    fs::File,
    io::BufReader,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use gate_evidence::Suite;
use gate_fleet::SET_ASIDE;
use gate_judge::{Limits, Scope, Verdict};
use jiff::{SignedDuration, Timestamp};

use crate::out_dir::{EVIDENCE, OutDir, REPORTS};

/// Long enough for any one run, and too short to reach back to last night's.
const RESUMABLE: SignedDuration = SignedDuration::from_hours(12);

pub struct Store<'a> {
    dir: &'a Path,
    limits: &'a Limits,
}

impl<'a> Store<'a> {
    pub fn new(dir: &'a Path, limits: &'a Limits) -> Self {
        Self { dir, limits }
    }

    pub fn evidence(&self, node: &str) -> PathBuf {
        self.dir.join(node).join(EVIDENCE)
    }

    /// Sets aside the evidence of the nodes that are to be tested, and names them. Resuming a run of a suite, those
    /// that it has settled are left alone.
    pub fn make_room(&self, nodes: &[String], resume: Option<Suite>) -> anyhow::Result<Vec<String>> {
        let clash = nodes.iter().find(|node| REPORTS.contains(&node.as_str()));
        ensure!(clash.is_none(), "a node cannot be named {}, as a report is", clash.map_or("", String::as_str));
        let is_due = |node: &&String| resume.is_none_or(|suite| !self.is_settled(node, suite));
        let due: Vec<_> = nodes.iter().filter(is_due).cloned().collect();
        let mut old = due.iter().filter(|node| self.evidence(node).symlink_metadata().is_ok()).peekable();
        if old.peek().is_some() {
            let name = Timestamp::now().strftime("%Y-%m-%dT%H%M%S%.6fZ").to_string();
            let shelf = OutDir::prepare(&self.dir.join(SET_ASIDE).join(name))?;
            for node in old {
                OutDir::prepare(&self.dir.join(node))?.move_evidence(&shelf, &format!("{node}.jsonl"))?;
            }
        }
        Ok(due)
    }

    fn is_settled(&self, node: &str, suite: Suite) -> bool {
        let file = Some(self.evidence(node)).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
        file.and_then(|file| gate_evidence::read(BufReader::new(file)).ok()).is_some_and(|evidence| {
            let (plan, report) = (&evidence.plan, gate_judge::judge(&evidence, self.limits));
            let recent = plan.started.is_some_and(|time| Timestamp::now().duration_since(time).abs() < RESUMABLE);
            let whole = evidence.finished && report.scope == Scope::Node && report.verdict != Verdict::Inconclusive;
            recent && whole && plan.suite >= Some(suite) && plan.host.as_deref() == Some(node)
        })
    }

    /// Writes a node's evidence, and gives the verdict of that alone.
    pub fn keep(&self, node: &str, bytes: &[u8]) -> anyhow::Result<Verdict> {
        let evidence = gate_evidence::read(bytes).context("what it sent is not evidence")?;
        OutDir::prepare(&self.dir.join(node))?.replace(EVIDENCE, bytes)?;
        Ok(gate_judge::judge(&evidence, self.limits).verdict)
    }
}
