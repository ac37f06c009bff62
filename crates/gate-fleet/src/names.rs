//! Sets of node names as Slurm and ClusterShell write them, such as `r12n[01-32]`.

use std::cmp::Ordering;

use nodeset::{NodeSet, Parser};

/// The most nodes in a set, above any cluster there is.
pub const MOST_NODES: u64 = 200_000;

/// The longest name that DNS allows.
const LONGEST_NAME: usize = 253;

/// Why a text is not a set of nodes.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no name in it.
    #[error("it names no node")]
    Empty,
    /// It is past [`MOST_NODES`].
    #[error("it names more than the limit of {MOST_NODES} nodes")]
    TooMany,
    /// It names a group, which only the site's ClusterShell can resolve.
    #[error("groups are not looked up; pass what `nodeset -f @GROUP` prints")]
    Group,
    /// A name could be taken for an option or a path.
    #[error("{0:?} is not a host name")]
    Name(String),
    /// It does not parse.
    #[error("it is not a set of nodes such as r12n[01-32],login1: {0}")]
    Syntax(String),
}

/// Each name of a set, once and in [`order`]. Commas, spaces and line breaks join sets, and `!` leaves one out.
/// A name holds only ASCII letters, digits, `-`, `_` and `.`, and begins with a letter or a digit.
pub fn expand(set: &str) -> Result<Vec<String>, Error> {
    let set = set.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == ',');
    match set.chars().find(|&c| !in_name(c) && !c.is_ascii_whitespace() && !"[],!&^/".contains(c)) {
        Some('@') => return Err(Error::Group),
        Some(other) => return Err(Error::Syntax(format!("it holds {other:?}"))),
        None if most_names(set) > MOST_NODES => return Err(Error::TooMany),
        None if has_long_number(set) => return Err(Error::Syntax("a number has more than 9 digits".into())),
        // The parser would divide by it.
        None if set.split('/').skip(1).any(|step| step.starts_with('0')) => {
            return Err(Error::Syntax("a step begins with 0".into()));
        }
        None => {}
    }
    let parsed: NodeSet = Parser::default().parse(set).map_err(|error| Error::Syntax(error.to_string()))?;
    let mut names: Vec<_> = parsed.iter().collect();
    names.sort_by(|a, b| order(a, b));
    match names.iter().find(|name| !is_name(name) || has_long_number(name)) {
        Some(name) => Err(Error::Name(name.clone())),
        None if names.is_empty() => Err(Error::Empty),
        None => Ok(names),
    }
}

/// The names as one short set. One that no set can hold is given as it is, after the others.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let parse = |set: &str| Parser::default().parse(set).ok();
    let (mut sets, mut odd) = (Vec::<NodeSet>::new(), Vec::new());
    for name in names {
        match Some(name).filter(|name| is_name(name) && !has_long_number(name)).and_then(parse) {
            Some(set) => sets.push(set),
            None => odd.push(name.to_owned()),
        }
    }
    // Each union sorts all that it holds, so adding names one by one would take quadratic time.
    while sets.len() > 1 {
        sets = sets.chunks(2).map(|pair| pair[0].union(&pair[pair.len() - 1])).collect();
    }
    sets.iter().map(NodeSet::to_string).chain(odd).collect::<Vec<_>>().join(",")
}

/// The order in which people count: `n2` before `n10`.
pub fn order(a: &str, b: &str) -> Ordering {
    fn parts(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    parts(a).cmp(parts(b))
}

fn in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

pub(crate) fn is_name(name: &str) -> bool {
    // A set would read `1-9` as a range.
    let is_range = name.contains('-') && name.chars().all(|c| c.is_ascii_digit() || c == '-');
    !is_range
        && name.len() <= LONGEST_NAME
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(in_name)
}

/// The parser counts in 32 bits, and joins the digits on both sides of a bracket.
fn has_long_number(set: &str) -> bool {
    let digits = |run: &str| run.bytes().filter(u8::is_ascii_digit).count();
    set.split(|c: char| !c.is_ascii_digit() && !"[]".contains(c)).any(|run| digits(run) > 9)
}

/// An upper bound on the size of a set, since the parser lists every number of a range before it can be asked.
fn most_names(set: &str) -> u64 {
    let (mut total, mut of_term) = (0_u64, 1_u64);
    for (at, piece) in set.split(['[', ']']).enumerate() {
        if at % 2 == 1 {
            of_term = of_term.saturating_mul(piece.split(',').map(range_size).fold(0, u64::saturating_add));
            continue;
        }
        // The parser takes a bare `1-9` for a range too.
        for (at, term) in piece.split(|c: char| !in_name(c) && c != '/').enumerate() {
            if at > 0 {
                (total, of_term) = (total.saturating_add(of_term), 1);
            }
            of_term = of_term.saturating_mul(range_size(term));
        }
    }
    total.saturating_add(of_term)
}

fn range_size(range: &str) -> u64 {
    let ends = range.split('/').next().and_then(|range| range.split_once('-'));
    ends.and_then(|(from, to)| to.parse::<u64>().ok()?.checked_sub(from.parse().ok()?)).unwrap_or(0).saturating_add(1)
}
