//! Writing to a terminal, which must never obey what a file or an id holds.

use std::io::{self, ErrorKind, Write, stderr, stdout};

use console::Term;
use serde::Serialize;

use super::wrap::{width_of, wrap};
use crate::exit::Failure;
use crate::json::Json;

/// Why figures are not final.
pub const INCOMPLETE: &str = "some usage is still being counted, so figures may be off";

/// The text with its control, direction and other invisible characters spelled out.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => escaped.push(c),
            '\t' => escaped.push(' '),
            _ => escaped.extend(c.escape_debug()),
        }
    }
    escaped
}

/// The same JSON, with `\u` escapes for the invisible characters that JSON lets through.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::new();
    for c in json.chars() {
        if c == '\x7f' || (!c.is_ascii() && c.escape_debug().len() > 1) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Prints text that is escaped already, exactly as it is.
pub fn print(text: &str) -> Result<(), Failure> {
    write(stdout(), text)
}

/// The same, to standard error.
pub fn eprint(text: &str) -> Result<(), Failure> {
    write(stderr(), text)
}

/// Prints escaped text for a person, fitted to the screen.
pub fn print_fitted(text: &str) -> Result<(), Failure> {
    print(&wrap(text, width_of(&Term::stdout())))
}

/// Escapes each line, and prints it fitted to the screen.
pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    print_fitted(&escape_lines(lines))
}

/// The same, to standard error. Unlike `eprintln!`, it cannot panic on a closed pipe.
pub fn eprint_lines(lines: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    eprint(&wrap(&escape_lines(lines), width_of(&Term::stderr())))
}

/// Prints indented JSON, with its keys in order.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let sorted = serde_json::to_string_pretty(&Json::of(value)?)?;
    print(&(escape_json(&sorted) + "\n"))
}

/// Prints `json` under `--json`, and otherwise the lines.
pub fn print_either(
    as_json: bool,
    json: &impl Serialize,
    lines: impl IntoIterator<Item = String>,
) -> Result<(), Failure> {
    if as_json {
        print_json(json)
    } else {
        print_lines(lines)
    }
}

/// Whether a reader such as `head` has stopped early, which is no failure.
pub fn is_reader_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

fn escape_lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| escape(&line) + "\n").collect()
}

fn write(mut to: impl Write, text: &str) -> Result<(), Failure> {
    match to.write_all(text.as_bytes()) {
        Err(error) if !is_reader_gone(&error) => Err(error.into()),
        _ => Ok(()),
    }
}
