//! Fitting text to the screen. Lines break only at spaces, so an id or a number is never cut.

use console::{Term, measure_text_width};

/// Narrower than this, breaking lines makes nothing clearer.
const NARROWEST: usize = 40;

/// `COLUMNS`, or else the terminal's. `None` for a pipe or a file, whose lines stay whole for `grep`.
pub fn width_of(stream: &Term) -> Option<usize> {
    let asked = std::env::var("COLUMNS")
        .ok()
        .and_then(|text| text.parse().ok());
    let measured = || match stream.size_checked() {
        Some((_, columns)) => Some(columns.into()),
        None => stream.is_term().then_some(80),
    };
    let width = asked.filter(|width| *width > 0).or_else(measured)?;
    Some(width.max(NARROWEST))
}

/// The text, with each line that is wider than `width` broken.
pub fn wrap(text: &str, width: Option<usize>) -> String {
    let Some(width) = width else {
        return text.into();
    };
    let lines = text
        .split('\n')
        .map(|line| break_line(line, width, hanging_indent(line, width)));
    Vec::from_iter(lines).join("\n")
}

/// One line as several, of which all but the first are indented by `indent`.
pub fn break_line(line: &str, width: usize, indent: usize) -> String {
    if measure_text_width(line) <= width {
        return line.into();
    }
    let mut text = String::new();
    let mut column = 0;
    for piece in pieces(line, width.saturating_sub(indent)) {
        let word = piece.trim_start_matches(' ');
        if column > indent && column + measure_text_width(piece) > width {
            text += &format!("\n{:indent$}{word}", "");
            column = indent + measure_text_width(word);
        } else {
            text += piece;
            column += measure_text_width(piece);
        }
    }
    text
}

/// Under the second column if the line has columns, and otherwise deeper than a line that belongs under this one.
fn hanging_indent(line: &str, width: usize) -> usize {
    let content = line.trim_start_matches(' ');
    let second_column = content.split_once("  ").map(|(_, rest)| {
        measure_text_width(line) - measure_text_width(rest.trim_start_matches(' '))
    });
    let indent = line.len() - content.len();
    let is_marked = ["+ ", "- ", "~ "]
        .iter()
        .any(|mark| content.starts_with(mark));
    let usual = if indent > 0 || is_marked {
        indent + 4
    } else {
        0
    };
    second_column
        .filter(|column| *column <= width / 2)
        .unwrap_or(usual)
}

/// Each word with the spaces before it. What is quoted or in brackets is one word, if it fits in `room`.
fn pieces(mut line: &str, room: usize) -> Vec<&str> {
    let mut pieces = vec![];
    while !line.trim_start_matches(' ').is_empty() {
        let word = line.trim_start_matches(' ');
        let closing = match word.chars().next() {
            Some('[') => Some(']'),
            first => first.filter(|first| matches!(first, '"' | '`')),
        };
        let end_after = |from: usize| word[from..].find(' ').map_or(word.len(), |at| from + at);
        let quoted = closing
            .and_then(|closing| word[1..].find(closing))
            .map(|at| end_after(at + 1))
            .filter(|end| measure_text_width(&word[..*end]) <= room);
        let end = line.len() - word.len() + quoted.unwrap_or_else(|| end_after(0));
        pieces.push(&line[..end]);
        line = &line[end..];
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_id_stays_on_one_line_and_details_stay_under_their_own() {
        assert_eq!(
            wrap("  the limit of \"Acme and Sons\" is 1,000\n", Some(24)),
            "  the limit of\n      \"Acme and Sons\" is\n      1,000\n"
        );
        assert_eq!(
            wrap("  --all  Every entity in it", Some(20)),
            "  --all  Every\n         entity in\n         it"
        );
    }

    #[test]
    fn nothing_is_lost_and_only_a_long_word_passes_the_edge() {
        let parts = [
            "a",
            "word",
            " ",
            " ",
            "  ",
            "\"",
            "`",
            "[",
            "]",
            "日本",
            "é",
            "0123456789",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let line: String = (0..60).filter_map(|_| random.choice(parts)).collect();
            let wrapped = wrap(&line, Some(40));
            assert!(wrapped.split_whitespace().eq(line.split_whitespace()));
            let has_long_word =
                |line: &str| line.split(' ').any(|word| measure_text_width(word) > 18);
            for line in wrapped.lines() {
                assert!(
                    measure_text_width(line) <= 40 || has_long_word(line),
                    "{wrapped}"
                );
            }
        }
    }
}
