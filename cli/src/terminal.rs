//! Writing to a terminal, which must never obey what a file or an id holds.

use std::io::{self, ErrorKind, Write};

/// The text with its control, direction and other invisible characters spelled out.
pub fn safe(text: &str) -> String {
    let show = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        '\t' => " ".into(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().map(show).collect()
}

/// Writes each line safely.
pub fn write_lines(to: impl Write, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    write(to, &lines.into_iter().map(|line| safe(&line) + "\n").collect::<String>())
}

/// A reader that stops early, such as `head`, is no failure.
pub fn write(mut to: impl Write, text: &str) -> io::Result<()> {
    match to.write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
