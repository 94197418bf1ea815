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
    write(
        to,
        &lines
            .into_iter()
            .map(|line| safe(&line) + "\n")
            .collect::<String>(),
    )
}

/// A reader that stops early, such as `head`, is no failure.
pub fn write(mut to: impl Write, text: &str) -> io::Result<()> {
    match to.write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// The same JSON, with `\u` escapes for the invisible characters that JSON lets through.
pub fn safe_json(json: &str) -> String {
    let mut text = String::new();
    for c in json.chars() {
        if c == '\x7f' || (!c.is_ascii() && c.escape_debug().len() > 1) {
            text.extend(
                c.encode_utf16(&mut [0; 2])
                    .iter()
                    .map(|unit| format!("\\u{unit:04x}")),
            );
        } else {
            text.push(c);
        }
    }
    text
}

pub fn write_json(to: impl Write, value: &serde_json::Value) -> io::Result<()> {
    write(to, &(safe_json(&format!("{value:#}")) + "\n"))
}
