//! The phrases that a fleet's formats share.

use gate_fleet::{Change, Counts, Fleet, Group, Node, SharedCause};
use gate_judge::{Cause, Scope};

use crate::text::{count, figure};

/// `32 nodes: 3 rejected, 1 missing, 28 accepted`.
pub fn tally(fleet: &Fleet) -> String {
    let Counts { accepted, rejected, inconclusive, missing } = fleet.counts;
    let all = [(rejected, "rejected"), (inconclusive, "inconclusive"), (missing, "missing"), (accepted, "accepted")];
    let some: Vec<_> = all.iter().filter(|it| it.0 > 0).map(|(number, word)| format!("{number} {word}")).collect();
    format!("{}: {}", count(fleet.nodes.len(), "node"), some.join(", "))
}

/// What the verdict speaks for. It is never shown without this.
pub fn terms(fleet: &Fleet) -> String {
    let age = match fleet.max_age_s {
        Some(seconds @ 3600..) => format!("at most {} h old", figure(seconds as f64 / 3600.0)),
        Some(seconds) => format!("at most {seconds} s old"),
        None => "of any age".into(),
    };
    format!("To be accepted takes suite {} or stronger, whole node, {age}.", fleet.required_suite)
}

/// The run that a node's verdict rests on.
pub fn basis(node: &Node) -> Option<String> {
    let scope = if node.scope? == Scope::Node { "whole node" } else { "some GPUs only" };
    Some(format!("suite {}, {scope}, {}", node.suite.as_ref()?, node.started.as_deref().unwrap_or("no date")))
}

pub fn last_load_test(node: &Node) -> String {
    match &node.last_load_test {
        Some(test) => format!("last load test {} ago ({})", test.age(), test.suite),
        None => "no load test on record".into(),
    }
}

pub fn change(change: &Change) -> &'static str {
    match change {
        Change::NewlyFailing => "Newly failing",
        Change::StillFailing => "Still failing",
        Change::Recovered => "Recovered",
        Change::Flapping => "Flapping",
        Change::Drifting => "Drifting",
        Change::RecurringXid => "Recurring Xid",
        Change::GpuMoved => "GPU moved in",
    }
}

/// Whether a group was compared, and on how many nodes.
pub fn comparison(group: &Group) -> String {
    let peers = count(group.peers, "accepted node");
    if group.compared { format!("compared across {peers}") } else { format!("too small to compare, with {peers}") }
}

/// Each node of a shared cause, with each of its own causes of that kind.
pub fn cases<'a>(fleet: &'a Fleet, shared: &'a SharedCause) -> impl Iterator<Item = (&'a Node, &'a Cause)> {
    shared.members.iter().map(|&at| &fleet.nodes[at]).flat_map(move |node| {
        let own = node.causes.iter().filter(move |cause| (&cause.kind, cause.status) == (&shared.kind, shared.status));
        own.map(move |cause| (node, cause))
    })
}

/// A folded set of names, cut at a comma between two of its parts if it is longer than this.
pub fn shortened(set: &str, most: usize) -> String {
    if set.len() <= most {
        return set.into();
    }
    let start = &set[..set.floor_char_boundary(most)];
    let start = start.rsplit_once(',').map_or(start, |(whole, _)| whole);
    let open = start.matches('[').count() > start.matches(']').count();
    format!("{start},...{}", if open { "]" } else { "" })
}
