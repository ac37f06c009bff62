//! Why an input cannot be judged.

use std::io;

/// Why an input cannot be judged. Each message reads on from the input's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The reader failed, or the input is past a limit.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is nothing but white space.
    #[error("it is empty")]
    Empty,
    /// It is not text.
    #[error("it is {0}")]
    Binary(&'static str),
    /// No line has the form of a log's.
    #[error("it is no kernel log: no line has the form of dmesg, journalctl, syslog or /dev/kmsg")]
    NoLog,
}

/// The error of a reader whose input is past one of the stated limits.
pub(crate) fn past_limit(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, what)
}
