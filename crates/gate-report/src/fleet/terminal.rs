//! A fleet's report for a terminal: the verdict, then the nodes by cause. Its length does not grow with the fleet.

use std::collections::BTreeMap;

use gate_fleet::{Fleet, SharedCause, Standing, names};
use gate_judge::{Action, Status};

use super::words;
use crate::{
    screen::{Screen, Tone},
    text::count,
};

/// Of one cause, the cases told one by one. Of busy nodes and of groups, the lines.
const MOST_CASES: usize = 5;

/// About three lines of names.
const LONGEST_SET: usize = 190;

/// The report as text of 80 columns.
pub fn render(fleet: &Fleet, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    screen.heading(fleet.verdict, &fleet.verdict.word().to_uppercase(), &words::tally(fleet));
    screen.paragraph(&words::terms(fleet));
    for shared in &fleet.causes {
        screen.gap();
        cause(&mut screen, fleet, shared);
    }
    screen.gap();
    busy(&mut screen, fleet);
    screen.gap();
    for (change, hosts) in &fleet.changes {
        screen.heading(Tone::Plain, &words::change(change).to_uppercase(), &words::shortened(hosts, LONGEST_SET));
    }
    screen.gap();
    for group in fleet.groups.iter().take(MOST_CASES) {
        screen.heading(Tone::Plain, "PEERS", &format!("{}: {}", group.name, words::comparison(group)));
    }
    if let Some(rest) = fleet.groups.get(MOST_CASES..).filter(|rest| !rest.is_empty()) {
        let small = rest.iter().filter(|group| !group.compared).count();
        screen.heading(Tone::Plain, "PEERS", &format!("{} more groups, {small} too small to compare", rest.len()));
    }
    for note in &fleet.notes {
        screen.heading(Tone::Plain, "NOTE", &words::shortened(note, 2 * LONGEST_SET));
    }
    screen.gap();
    for standing in [Standing::Rejected, Standing::Inconclusive, Standing::Missing, Standing::Accepted] {
        let hosts = fleet.nodes.iter().filter(|node| node.verdict == standing).map(|node| node.host.as_str());
        let set = names::fold(hosts);
        if !set.is_empty() {
            screen.heading(
                standing.verdict(),
                &format!("{:12}", standing.word()),
                &words::shortened(&set, LONGEST_SET),
            );
        }
    }
    screen.finish()
}

fn cause(screen: &mut Screen, fleet: &Fleet, shared: &SharedCause) {
    let title = format!("{} ({})", shared.summary, count(shared.count, "node"));
    screen.heading(shared.status, &shared.status.word().to_uppercase(), &title);
    screen.field("Nodes", &words::shortened(&shared.nodes, LONGEST_SET));
    let cases: Vec<_> = words::cases(fleet, shared).collect();
    let Some(&(_, first)) = cases.first() else { return };
    if shared.status == Status::Warn && first.action == Action::ChangeSetting && shared.count > 1 {
        return screen.field("Next step", &first.next_step);
    }
    let alike = cases.iter().all(|(_, it)| it.gpus.is_empty() && it.evidence == first.evidence);
    let shown = if alike { 1 } else { MOST_CASES };
    for (at, (node, cause)) in cases.iter().take(shown).enumerate() {
        // The first reading, and what only the fleet knows: how the node differs, or why an old failure stands.
        let added = cause.evidence.iter().skip(1).filter(|line| line.starts_with(char::is_uppercase));
        let place = (!cause.gpus.is_empty()).then(|| format!("{}.", cause.location));
        let lines: Vec<_> = place.iter().chain(cause.evidence.first()).chain(added).map(String::as_str).collect();
        let host = if alike || shared.count == 1 { String::new() } else { format!("{}: ", node.host) };
        screen.field(if at == 0 { "Found" } else { "" }, &format!("{host}{}", lines.join(" ")));
    }
    if !alike && cases.len() > shown {
        screen.field("", &format!("The full report has {} more.", cases.len() - shown));
    }
    if shared.status != Status::Unmeasured {
        screen.field("Part", &first.part);
    }
    let same_step = cases.iter().all(|(_, it)| it.next_step == first.next_step);
    let whose = if same_step { String::new() } else { format!("For {}: ", cases[0].0.host) };
    screen.field("Next step", &format!("{whose}{}", first.next_step));
}

/// Busy nodes by the age of their last load test, the longest untested first.
fn busy(screen: &mut Screen, fleet: &Fleet) {
    let mut nodes: Vec<_> = fleet.nodes.iter().filter(|node| node.busy).collect();
    nodes.sort_by_key(|node| std::cmp::Reverse(node.last_load_test.as_ref().map_or(u64::MAX, |test| test.age_s)));
    let mut ages = BTreeMap::<_, (usize, Vec<_>)>::new();
    for (at, node) in nodes.iter().enumerate() {
        ages.entry(words::last_load_test(node)).or_insert((at, Vec::new())).1.push(node.host.as_str());
    }
    let mut ages = Vec::from_iter(ages);
    ages.sort_by_key(|(_, (at, _))| *at);
    for (age, (_, hosts)) in ages.iter().take(MOST_CASES) {
        let set = words::shortened(&names::fold(hosts.iter().copied()), LONGEST_SET);
        screen.heading(Tone::Doubtful, "BUSY", &format!("{set}: {age}"));
    }
    let more: usize = ages.iter().skip(MOST_CASES).map(|(_, (_, hosts))| hosts.len()).sum();
    if more > 0 {
        screen.heading(Tone::Doubtful, "BUSY", &format!("{more} more, tested more recently"));
    }
}
