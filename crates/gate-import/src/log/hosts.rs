//! The hosts that a log names.

use std::collections::HashMap;

/// More than a cluster has. Further names count as one more host.
const MOST_HOSTS: usize = 20_000;
const LONGEST_NAME: usize = 253;

/// Numbers hosts from 0. A line that names none belongs to the host named last, or else to the first.
#[derive(Debug, Default)]
pub(super) struct Hosts {
    pub names: Vec<String>,
    /// The log is known to be one host's, whatever names that host has had.
    pub only_one: bool,
    numbers: HashMap<String, usize>,
    current: usize,
}

impl Hosts {
    pub fn number(&mut self, name: Option<&str>) -> usize {
        // Early in a boot a host does not know its name yet.
        let Some(name) = name.filter(|name| !name.starts_with("localhost") && name.len() <= LONGEST_NAME) else {
            return self.current;
        };
        if self.only_one && !self.names.is_empty() {
            return self.current;
        }
        // syslog gives the short name and the journal the full one.
        let is_address = name.starts_with(|c: char| c.is_ascii_digit());
        let short = name.split_once('.').filter(|_| !is_address).map_or(name, |(short, _)| short);
        self.current = self.numbers.get(short).copied().unwrap_or(self.names.len());
        if self.current == self.names.len() && self.current < MOST_HOSTS {
            self.numbers.insert(short.into(), self.current);
            self.names.push(name.into());
        }
        self.current
    }
}
