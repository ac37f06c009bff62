//! From a folder of evidence to the report of a fleet.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use gate_evidence::Suite;
use gate_judge::{Limits, SCHEMA, Status, Verdict};
use jiff::Timestamp;

use crate::{Change, Counts, Fleet, Node, Standing, causes, digest, history, names, peers, roll::Roll, standing};

/// The hidden folder in which `fleet run` keeps the evidence of earlier runs into the same folder. It is history.
pub const SET_ASIDE: &str = ".earlier";

/// What a report is asked for.
#[derive(Debug, Clone)]
pub struct Options {
    /// The nodes that must be in it. Others that left evidence are judged too.
    pub nodes: Vec<String>,
    /// What `fleet run` knows of some nodes.
    pub notices: BTreeMap<String, Notice>,
    /// The files that `fleet run` has just collected. All else in the folder is then history.
    pub collected: Option<HashSet<PathBuf>>,
    /// A folder of earlier evidence.
    pub history: Option<PathBuf>,
    /// Older evidence accepts no node.
    pub max_age: Option<Duration>,
    /// Nor does that of a weaker suite.
    pub required: Suite,
    /// The time from which ages count.
    pub now: Timestamp,
}

impl Options {
    /// The usual terms: a `standard` run in the 48 hours before `now`.
    pub fn new(now: Timestamp) -> Self {
        let (nodes, notices, collected) = Default::default();
        Self {
            nodes,
            notices,
            collected,
            history: None,
            max_age: Some(Duration::from_secs(48 * 3600)),
            required: Suite::Standard,
            now,
        }
    }
}

/// What the runner knows of a node, beyond its evidence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// It was unreachable or passed its deadline, for this reason. Whatever it left can reject it, but not accept it.
    Missing(String),
    /// It was in use, as this says, and so it was not loaded.
    Busy(String),
}

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A folder that was named cannot be listed.
    #[error("cannot read {}", .0.display())]
    Folder(PathBuf, #[source] io::Error),
    /// There is no node to speak of.
    #[error("there is no evidence under {}; it is the evidence.jsonl that `gate-runner run` writes", .0.display())]
    NoEvidence(PathBuf),
    /// One's evidence would hide the other's.
    #[error(
        "two machines are named {host:?}: {first} and {second} differ in their DMI UUID or share no GPU. Give each its own \
         name with `run --node-name`, or if one has replaced the other, remove the older file",
        host = .0, first = .1.display(), second = .2.display()
    )]
    TwoMachines(String, PathBuf, PathBuf),
}

/// Judges every evidence file under `dir`, and the nodes against each other and against their past.
pub fn judge(dir: &Path, limits: &Limits, options: &Options) -> Result<Fleet, Error> {
    let roll = Roll::call(dir, limits, options)?;
    let mut nodes: Vec<_> = roll.members.iter().map(|member| standing::of(member, options)).collect();
    let tests: Vec<_> = roll.members.iter().map(|member| standing::fresh_load_test(member, options)).collect();
    let groups = peers::compare(&tests, &mut nodes, limits);
    history::follow(&roll, &tests, &mut nodes, limits, options);
    for node in &mut nodes {
        node.causes.sort_by_key(|cause| Reverse(cause.status));
        if node.status() == Status::Fail {
            node.verdict = Standing::Rejected;
        }
    }
    let count = |standing| nodes.iter().filter(|node| node.verdict == standing).count();
    Ok(Fleet {
        schema: SCHEMA,
        verdict: nodes.iter().map(|node| node.verdict.verdict()).max().unwrap_or(Verdict::Inconclusive),
        required_suite: options.required.name().into(),
        max_age_s: options.max_age.map(|age| age.as_secs()),
        created: digest::date(options.now),
        version: env!("CARGO_PKG_VERSION").into(),
        limits_sha256: limits.sha256().into(),
        counts: Counts {
            accepted: count(Standing::Accepted),
            rejected: count(Standing::Rejected),
            inconclusive: count(Standing::Inconclusive),
            missing: count(Standing::Missing),
        },
        notes: [roll.notes, common_notes(&mut nodes)].concat(),
        causes: causes::shared(&nodes),
        changes: changes(&nodes),
        groups,
        nodes,
    })
}

/// Takes from the nodes the notes that all have, such as that a check is switched off.
fn common_notes(nodes: &mut [Node]) -> Vec<String> {
    let mut judged = nodes.iter().filter(|node| node.evidence.is_some());
    let mut common = judged.next().map(|node| node.notes.clone()).unwrap_or_default();
    judged.for_each(|node| common.retain(|note| node.notes.contains(note)));
    common.retain(|note| !note.starts_with(standing::NOT_LOADED));
    nodes.iter_mut().for_each(|node| node.notes.retain(|note| !common.contains(note)));
    common
}

fn changes(nodes: &[Node]) -> BTreeMap<Change, String> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        node.changes.iter().for_each(|&change| hosts.entry(change).or_default().push(node.host.as_str()));
    }
    hosts.into_iter().map(|(change, hosts)| (change, names::fold(hosts))).collect()
}
