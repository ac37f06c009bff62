//! `report.json`, and what `--json` prints.

use serde::Serialize;

use crate::text::is_unsafe;

/// Indented JSON that ends in a line break. Text keeps its exact value, but what a terminal would act on is escaped.
pub fn render(value: &impl Serialize) -> serde_json::Result<String> {
    let plain = serde_json::to_string_pretty(value)?;
    let mut json = String::with_capacity(plain.len() + 1);
    for c in plain.chars() {
        // Outside a string the only such character is the line break, and inside one serde has escaped that.
        if is_unsafe(c) && c != '\n' {
            json.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            json.push(c);
        }
    }
    Ok(json + "\n")
}
