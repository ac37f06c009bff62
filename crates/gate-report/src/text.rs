//! Text from outside made harmless, and numbers as people read them.

/// One line that can do nothing but be read. Line breaks and tabs become spaces. Other controls, marks that reorder
/// or hide text and non-characters are spelt out, as `\u{1b}`, so that a reader still sees that they were there.
pub fn clean(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' | '\n' | '\r' => line.push(' '),
            c if is_unsafe(c) => line.extend(c.escape_unicode()),
            c => line.push(c),
        }
    }
    // It would end the CDATA sections that junit-report writes.
    line.replace("]]>", "]] >")
}

/// [`clean`] for text whose line breaks are our own.
pub fn clean_lines(text: &str) -> String {
    text.lines().map(clean).collect::<Vec<_>>().join("\n")
}

/// Whether a terminal, an XML parser or a browser would do something with this character other than show it.
pub(crate) fn is_unsafe(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let hides = matches!(c, '\u{200b}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}');
    let breaks = matches!(c, '\u{2028}' | '\u{2029}');
    let non_character = matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe;
    c.is_control() || reorders || hides || breaks || non_character
}

/// A figure to about three digits: `8`, `0.25`, `55.1`, `1725`.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size >= 1e15 => format!("{value:.2e}"),
        size if size >= 100.0 => rounded(value, 0),
        size if size >= 10.0 => rounded(value, 1),
        size if size >= 0.1 => rounded(value, 2),
        _ => rounded(value, 4),
    }
}

/// A figure and its limit, with as many digits as it takes to tell them apart: 47.98 must not read as 48 beside 48.
pub fn figure_and_limit(value: f64, limit: f64) -> (String, String) {
    let short = (figure(value), figure(limit));
    let longer = (1..=6).map(|decimals| (rounded(value, decimals), rounded(limit, decimals)));
    std::iter::once(short.clone()).chain(longer).find(|(value, limit)| value != limit).unwrap_or(short)
}

fn rounded(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    if text == "-0" { "0" } else { text }.to_owned()
}

/// `1 GPU`, `8 GPUs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_act_is_spelt_out_and_the_rest_is_kept() {
        assert_eq!(clean("a\x1b[2J\0b\u{9b}\u{202e}\u{ffff}"), r"a\u{1b}[2J\u{0}b\u{9b}\u{202e}\u{ffff}");
        assert_eq!(clean("one\r\ntwo ]]]> 節点 61 °C <b>"), "one  two ]]] > 節点 61 °C <b>");
        assert_eq!(clean_lines("one\r\n  two\x07"), "one\n  two\\u{7}");
    }

    #[test]
    fn figures_keep_about_three_digits() {
        let shown = [8.0, 0.25, 55.14, 1725.4, 100.0, -0.00001, 0.0123].map(figure);
        assert_eq!(shown, ["8", "0.25", "55.1", "1725", "100", "0", "0.0123"]);
    }

    #[test]
    fn a_near_miss_does_not_read_as_its_limit() {
        assert_eq!(figure_and_limit(47.98, 48.0), ("47.98".into(), "48".into()));
        assert_eq!(figure_and_limit(16.0, 16.0), ("16".into(), "16".into()));
    }
}
