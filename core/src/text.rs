//! Keeps users' text (names of regions, processes, files) from acting as anything but text.

use std::borrow::Cow;

/// Text for a terminal or a label: control and direction characters are written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let escape = |c: char| if acts(c) { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Text for a CSV cell: an apostrophe goes before what a spreadsheet would run as a formula.
pub fn spreadsheet_cell(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

/// Text for Markdown, table cells included.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>|&~$!#@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_do_not_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2Jb\n"), "a\\u{1b}[2Jb\\n");
        assert_eq!(printable("größe 大"), "größe 大");
    }

    #[test]
    fn formulas_stay_text() {
        assert_eq!(spreadsheet_cell(" =SUM(A1)"), "' =SUM(A1)");
        assert_eq!(spreadsheet_cell("solve"), "solve");
    }

    #[test]
    fn markup_stays_text() {
        assert_eq!(markdown("a|b <i>"), "a\\|b \\<i\\>");
    }
}
