//! Turns a limits file, as people save and paste it, into plain TOML with the same line numbers.

use super::keys::KEYS;

/// The text, and the numbers of the lines that were left out as a title or a shell prompt.
pub(super) fn clean(bytes: &[u8]) -> (String, Vec<usize>) {
    let text = without_colour(&decode(bytes)).replace("\r\n", "\n");
    let plain = |c| match c {
        '\u{feff}' | '\u{200b}' | '\u{1a}' => None,
        '\r' => Some('\n'),
        '“' | '”' | '„' => Some('"'),
        '‘' | '’' => Some('\''),
        '\u{a0}' | '\u{202f}' => Some(' '),
        c => Some(c),
    };
    let text: String = text.chars().filter_map(plain).collect();
    let mut lines: Vec<&str> = text.lines().collect();
    let mut left_out = Vec::new();
    let last = lines.iter().rposition(|line| !line.trim().is_empty());
    for at in last.into_iter().chain(0..lines.len().min(1)) {
        if is_prompt(lines[at]) || lines[at].starts_with("```") {
            lines[at] = "";
            left_out.push(at + 1);
        }
    }
    strip_host(&mut lines);
    let start = lines.iter().position(|line| looks_like_limits(line)).unwrap_or(0);
    for (at, line) in lines[..start].iter_mut().enumerate() {
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            *line = "";
            left_out.push(at + 1);
        }
    }
    left_out.sort_unstable();
    (lines.join("\n"), left_out)
}

fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    let windows = |&byte: &u8| match byte {
        0x91 | 0x92 => '\'',
        0x93 | 0x94 => '"',
        byte => char::from(byte),
    };
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => bytes.utf8_chunks().flat_map(|run| run.valid().chars().chain(run.invalid().iter().map(windows))).collect(),
    }
}

fn without_colour(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
    std::iter::once(first).chain(rest).collect()
}

/// Such as `root@node17:~# cat limits.toml` or `[me@login ~]$`.
fn is_prompt(line: &str) -> bool {
    let line = line.trim();
    let before_sign = line.split_once(['$', '#', '>']).map(|(before, _)| before);
    !line.contains('=')
        && (line.starts_with('$')
            || before_sign.is_some_and(|before| before.contains('@') || before.starts_with("PS ")))
}

/// Drops the `host: ` that clush and pdsh put before every line.
fn strip_host(lines: &mut [&str]) {
    let Some((host, rest)) = lines.iter().find(|line| !line.is_empty()).and_then(|line| line.split_once(':')) else {
        return;
    };
    let is_name = host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && !looks_like_limits(host);
    let prefix = format!("{host}:");
    if is_name
        && !rest.starts_with(|c| c != ' ')
        && lines.iter().all(|line| line.is_empty() || line.starts_with(&prefix))
    {
        lines.iter_mut().for_each(|line| *line = line.strip_prefix(&prefix).unwrap_or(line));
    }
}

/// A line that begins with the name of a key is never taken for a title, however it goes on.
fn looks_like_limits(line: &str) -> bool {
    let line = line.trim();
    let word = line.split([' ', ':', ']']).next().unwrap_or_default();
    let names_key = |name: &str| name == word || name.split('.').any(|part| part == word);
    line.starts_with('[')
        || line.ends_with(']') && !line.starts_with('#')
        || !line.starts_with(['#', '=']) && line.contains('=')
        || KEYS.iter().any(|key| names_key(key.name))
}
