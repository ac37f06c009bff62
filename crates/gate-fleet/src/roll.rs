//! Sorts the files of a fleet by node.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use gate_judge::{Limits, Verdict};
use rayon::prelude::*;

use crate::{
    Error, Options, SET_ASIDE,
    digest::Digest,
    files::{self, Content, Entry},
    names,
};

/// All that the folders hold of one name.
#[derive(Debug, Default)]
pub(crate) struct Member {
    pub host: String,
    /// Its runs, the oldest first and those with no date last.
    pub runs: Vec<Digest>,
    pub damaged: Vec<Damaged>,
}

#[derive(Debug)]
pub(crate) struct Damaged {
    pub path: PathBuf,
    pub why: String,
    /// It comes from `--history`.
    pub earlier: bool,
}

/// The nodes of the report.
#[derive(Debug, Default)]
pub(crate) struct Roll {
    pub members: Vec<Member>,
    /// Runs of the history on machines that are not in the report. Their GPUs may be.
    pub elsewhere: Vec<Digest>,
    pub notes: Vec<String>,
}

impl Roll {
    pub fn call(dir: &Path, limits: &Limits, options: &Options) -> Result<Self, Error> {
        let history = options.history.as_deref();
        let list = |root: &Path, apart| files::list(root, apart).map_err(|why| Error::Folder(root.to_owned(), why));
        let mut tonight = list(dir, history)?;
        let taken: HashSet<_> = tonight.iter().map(|entry| entry.real.clone()).collect();
        let mut earlier = history.map_or(Ok(Vec::new()), |history| list(history, Some(dir)))?;
        earlier.retain(|entry| !taken.contains(&entry.real));

        let mut sorter = Sorter::new(options);
        let mut older = files::list(&dir.join(SET_ASIDE), None).unwrap_or_default();
        if let Some(collected) = &options.collected {
            older.extend(tonight.extract_if(.., |entry| !collected.contains(&entry.path)));
        }
        sorter.add(dir, &older, limits, true);
        let mut roll = Self::default();
        let others = sorter.add(dir, &tonight, limits, false);
        if let Some(first) = others.first() {
            let (count, first) = (others.len(), first.display());
            roll.notes.push(format!("Files that are not evidence were ignored: {count}, such as {first}."));
        }
        if let Some(history) = history {
            sorter.add(history, &earlier, limits, true);
            if !sorter.members.values().flat_map(|member| &member.runs).any(|run| run.earlier) {
                roll.notes.push(format!("{} holds no earlier evidence.", history.display()));
            }
        }
        roll.take(sorter, options)?;
        if roll.members.is_empty() { Err(Error::NoEvidence(dir.to_owned())) } else { Ok(roll) }
    }

    fn take(&mut self, sorter: Sorter, options: &Options) -> Result<(), Error> {
        let lost: Vec<_> = sorter.members.values().flat_map(|it| &it.damaged).filter(|file| file.earlier).collect();
        if let Some(Damaged { path, why, .. }) = lost.first() {
            let (count, path) = (lost.len(), path.display());
            self.notes.push(format!("Files of the history that cannot be read: {count}, such as {path} ({why})."));
        }
        let (mut unasked, mut silent) = (Vec::new(), Vec::new());
        for (host, mut member) in sorter.members {
            let expected = sorter.expected.contains_key(&host.to_lowercase());
            let reported = member.runs.iter().any(|it| !it.earlier) || member.damaged.iter().any(|it| !it.earlier);
            member.host = host.clone();
            if expected || reported {
                self.elsewhere.extend(member.put_in_order()?);
                self.members.push(member);
                unasked.extend((!expected).then_some(host));
            } else if !member.runs.is_empty() {
                self.elsewhere.extend(member.runs);
                silent.push(host);
            }
        }
        self.members.sort_by(|a, b| names::order(&a.host, &b.host));
        let (hosts, note) = match options.nodes.is_empty() {
            true => (silent, "Only in the history, and not judged unless --nodes names them"),
            false => (unasked, "Judged too, though not among the nodes asked for"),
        };
        if !hosts.is_empty() {
            self.notes.push(format!("{note}: {}.", names::fold(hosts.iter().map(String::as_str))));
        }
        Ok(())
    }
}

impl Member {
    /// Orders the runs and drops copies. Returns the runs of machines that had this name before.
    fn put_in_order(&mut self) -> Result<Vec<Digest>, Error> {
        // Of copies of one run, one that shows a failure is kept, or else one that is whole.
        let worth = |run: &Digest| (Reverse((run.verdict == Verdict::Rejected, run.whole)), run.earlier);
        self.runs.sort_by_cached_key(|run| (run.started, run.run_id.clone(), worth(run)));
        self.check_one_machine()?;
        self.runs.dedup_by(|copy, kept| {
            let same = kept.run_id.is_some() && (&copy.run_id, copy.started) == (&kept.run_id, kept.started);
            kept.earlier &= !same || copy.earlier;
            same
        });
        self.runs.sort_by_key(|run| (run.started.is_none(), run.started, run.verdict));

        let Some(newest) = self.runs.iter().rfind(|run| !run.earlier).cloned() else { return Ok(Vec::new()) };
        // A report on an old night leaves out the nights after it, but hides no failure that it knows of.
        self.runs.retain(|run| !run.earlier || run.started <= newest.started || run.verdict == Verdict::Rejected);
        Ok(self.runs.extract_if(.., |run| run.earlier && run.is_of_another_machine(&newest)).collect())
    }

    fn check_one_machine(&self) -> Result<(), Error> {
        // Runs that cannot be told apart are compared once, or a year of health checks would take quadratic time.
        let mut seen = HashSet::new();
        let distinct =
            |run: &&Digest| seen.insert((run.machine.clone(), run.scope as u8, format!("{:?}", run.uuids())));
        let runs: Vec<_> = self.runs.iter().filter(|run| !run.earlier).filter(distinct).collect();
        for (at, run) in runs.iter().enumerate() {
            if let Some(other) = runs[..at].iter().find(|other| run.is_of_another_machine(other)) {
                return Err(Error::TwoMachines(self.host.clone(), other.path.clone(), run.path.clone()));
            }
        }
        Ok(())
    }
}

/// Gives each file to its node.
struct Sorter {
    /// The names asked for, by their lower case.
    expected: HashMap<String, String>,
    members: BTreeMap<String, Member>,
}

impl Sorter {
    fn new(options: &Options) -> Self {
        let hosts = || options.nodes.iter().chain(options.notices.keys());
        Self {
            expected: hosts().map(|host| (host.to_lowercase(), host.clone())).collect(),
            members: hosts().map(|host| (host.clone(), Member::default())).collect(),
        }
    }

    /// Judges these files on all cores. Returns those that are not evidence.
    fn add(&mut self, root: &Path, entries: &[Entry], limits: &Limits, earlier: bool) -> Vec<PathBuf> {
        let digest = |entry: &Entry| match entry.read() {
            Content::Evidence(evidence) => {
                let report = gate_judge::judge(&evidence, limits);
                Content::Evidence(Digest { earlier, ..Digest::new(&entry.path, &evidence, report, limits) })
            }
            Content::Damaged(why) => Content::Damaged(why),
            Content::Other => Content::Other,
        };
        let contents: Vec<_> = entries.par_iter().map(digest).collect();
        let (mut nameless, mut damaged, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (Entry { path, .. }, content) in entries.iter().zip(contents) {
            match content {
                Content::Evidence(run) => match &run.host {
                    Some(host) => self.member(host).runs.push(run),
                    None => nameless.push(run),
                },
                Content::Damaged(why) => damaged.push(Damaged { path: path.clone(), why, earlier }),
                Content::Other => others.push(path.clone()),
            }
        }
        // These come last, when the names that a path could stand for are known.
        nameless.into_iter().for_each(|run| self.owner(&run.path, root).runs.push(run));
        damaged.into_iter().for_each(|file| self.owner(&file.path, root).damaged.push(file));
        others
    }

    /// A node may call itself `n1.example.org` where the scheduler says `n1`.
    fn name_of(&self, host: &str) -> String {
        let lower = host.to_lowercase();
        let short = lower.split('.').next().unwrap_or_default();
        self.expected.get(&lower).or(self.expected.get(short)).map_or(host, String::as_str).to_owned()
    }

    fn member(&mut self, host: &str) -> &mut Member {
        self.members.entry(self.name_of(host)).or_default()
    }

    /// The node of a file that does not name one.
    fn owner(&mut self, path: &Path, root: &Path) -> &mut Member {
        let names = files::names_in(path, root);
        let known = names.iter().find(|name| self.members.contains_key(&self.name_of(name)));
        self.member(known.unwrap_or(&names[0]))
    }
}
