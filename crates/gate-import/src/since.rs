//! `--since`: a date, or a duration back from now.

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

/// The moment before which log lines are ignored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Since {
    pub(crate) at: Timestamp,
    /// The duration, where one was given. It still means something in a log that has no wall clock.
    pub(crate) back: Option<SignedDuration>,
}

impl Since {
    /// Reads a date, a time or a duration. One with no zone is in this machine's.
    pub fn parse(text: &str, now: Timestamp) -> Result<Self, SinceError> {
        let text = text.trim();
        let local = now.to_zoned_datetime(TimeZone::system());
        let since = match (date(text, &local), duration(text, &local)) {
            (Some(at), _) => Self { at, back: None },
            (None, Some(at)) => Self { at, back: Some(now.duration_since(at)) },
            (None, None) => return Err(SinceError::Unreadable(text.into())),
        };
        if since.at > now { Err(SinceError::Future(text.into())) } else { Ok(since) }
    }

    /// The moment itself.
    pub fn at(&self) -> Timestamp {
        self.at
    }
}

/// Why a `--since` is refused.
#[derive(Debug, thiserror::Error)]
pub enum SinceError {
    /// It is neither a date nor a duration.
    #[error("--since {0:?} is neither a date, such as 2026-03-09 or \"2026-03-09 14:30\", nor a duration, such as 2h")]
    Unreadable(String),
    /// It has not come yet.
    #[error("--since {0:?} is in the future, so every line of the log would be ignored")]
    Future(String),
}

fn date(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local = |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    match text {
        "now" => Some(now.timestamp()),
        "today" => local(now.date().into()),
        "yesterday" => local(now.date().yesterday().ok()?.into()),
        _ if text.starts_with('@') => Timestamp::from_second(text[1..].parse().ok()?).ok(),
        _ if text.get(2..3) == Some(":") => local(now.date().to_datetime(text.parse::<Time>().ok()?)),
        _ => text.replace(" UTC", "Z").parse().ok().or_else(|| local(text.parse().ok()?)),
    }
}

fn duration(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    // journalctl writes "-2h" and "2 hours ago" for what we write "2h".
    Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp())
}
