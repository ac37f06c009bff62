//! One entry of `journalctl -o json`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value};

use super::prefix::{Line, Writer};
use crate::lines::visible;

/// A journal entry, with its message decoded.
pub(super) struct Entry {
    fields: Map<String, Value>,
    message: String,
}

impl Entry {
    /// `None` where the text is no whole JSON object.
    pub fn parse(text: &str) -> Option<Self> {
        let fields: Map<_, _> = serde_json::from_str(text.trim_end().trim_end_matches(',')).ok()?;
        let message = fields.get("MESSAGE").map(decode).unwrap_or_default();
        Some(Self { fields, message })
    }

    pub fn line<'a>(&'a self, host: Option<&'a str>) -> Line<'a> {
        let text = |name: &str| self.fields.get(name)?.as_str();
        let micros =
            |name: &str| self.fields.get(name)?.as_i64().or_else(|| text(name)?.parse().ok()).filter(|&n| n >= 0);
        // Any program can call itself "kernel" or write to /dev/kmsg, so the fields that the journal sets count first.
        let writer = match (text("_TRANSPORT").or(text("SYSLOG_IDENTIFIER")), text("SYSLOG_FACILITY")) {
            (Some("kernel"), None | Some("0")) => Writer::Kernel,
            (Some(_), _) => Writer::Program,
            (None, _) => Writer::Unknown,
        };
        Line {
            writer,
            host: host.or(text("_HOSTNAME")),
            wall: micros("__REALTIME_TIMESTAMP").and_then(|micros| Timestamp::from_microsecond(micros).ok()),
            uptime: micros("_SOURCE_MONOTONIC_TIMESTAMP").map(SignedDuration::from_micros),
            form: u16::MAX,
            message: &self.message,
            ..Line::default()
        }
    }
}

/// A message is a string, an array of bytes where it is not printable UTF-8, or an array of several such.
fn decode(message: &Value) -> String {
    match message {
        Value::String(text) => text.clone(),
        Value::Array(items) => match items.iter().map(|item| u8::try_from(item.as_u64()?).ok()).collect() {
            Some::<Vec<u8>>(bytes) => visible(&bytes).into_owned(),
            None => items.iter().map(decode).collect::<Vec<_>>().join("\n"),
        },
        _ => String::new(),
    }
}
