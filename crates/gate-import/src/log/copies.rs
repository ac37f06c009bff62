//! Tells a second copy of a line from a second event.
//!
//! A bug report holds one event under syslog, the journal and dmesg, and pastes overlap. Within one listing every line
//! counts; between listings, a line with the same text and time is a copy.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::stamp::When;

/// Past this many lines, a copy of a later one counts again. That bounds memory, and only ever overstates a storm.
const MOST_REMEMBERED: usize = 100_000;

#[derive(Debug, Default)]
pub(super) struct Copies {
    in_listing: Counts<u64>,
    most_in_any: Counts<u64>,
    by_clocks: Counts<ByClocks>,
}

/// How many lines of one text came with which clocks.
#[derive(Debug, Clone, Copy, Default)]
struct ByClocks {
    both: u32,
    wall: u32,
    uptime: u32,
    neither: u32,
}

impl ByClocks {
    /// Lines that share no clock cannot be told apart, so they are paired off.
    fn events(self) -> u64 {
        (u64::from(self.both) + u64::from(self.wall.max(self.uptime))).max(self.neither.into())
    }
}

impl Copies {
    /// How many of these `lines` no other listing has shown at the same time.
    pub fn not_listed_elsewhere(&mut self, text: u64, when: When, listing: u64, lines: u64) -> u64 {
        let by_uptime = when.uptime.map(|uptime| fingerprint((text, 0, uptime.as_micros())));
        let by_wall = when.wall.map(|wall| fingerprint((text, 1, wall.as_second())));
        let keys = [by_uptime, by_wall].into_iter().flatten();
        let mut new = |key| {
            let Some((here, most)) = self.in_listing.at(key ^ listing).zip(self.most_in_any.at(key)) else {
                return lines;
            };
            *here += lines;
            let new = here.saturating_sub(*most);
            *most += new;
            new
        };
        keys.map(&mut new).min().unwrap_or_else(|| new(text))
    }

    /// How many of these `lines` have no counterpart in a listing with another clock.
    pub fn not_under_another_clock(&mut self, text: u64, when: When, lines: u64) -> u64 {
        let Some(seen) = self.by_clocks.at(text) else { return lines };
        let before = seen.events();
        let count = match (when.wall, when.uptime) {
            (Some(_), Some(_)) => &mut seen.both,
            (Some(_), None) => &mut seen.wall,
            (None, Some(_)) => &mut seen.uptime,
            (None, None) => &mut seen.neither,
        };
        *count = count.saturating_add(u32::try_from(lines).unwrap_or(u32::MAX));
        seen.events() - before
    }
}

#[derive(Debug, Default)]
struct Counts<T>(HashMap<u64, T>);

impl<T: Default> Counts<T> {
    fn at(&mut self, key: u64) -> Option<&mut T> {
        if self.0.len() < MOST_REMEMBERED { Some(self.0.entry(key).or_default()) } else { self.0.get_mut(&key) }
    }
}

pub(super) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
