//! A policy file or its tests, and pointing into it.

use std::path::Path;

use annotate_snippets::renderer::DEFAULT_TERM_WIDTH;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use console::Term;
use weir_document::{MAX_BYTES, Mistake};
use weir_rules::Document;

use crate::args::input;
use crate::exit::Failure;
use crate::output::terminal::{self, escape};
use crate::output::wrap::width_of;

/// Characters kept on each side of a column, since a whole JSON policy can be one line. It is more than the
/// renderer shows, so the renderer marks every cut.
const CONTEXT: usize = 200;

pub struct PolicyFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl PolicyFile {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let name = if path == "-" {
            "<stdin>".into()
        } else {
            path.display().to_string()
        };
        Ok(Self {
            name,
            bytes: input::read(path, MAX_BYTES)?,
        })
    }

    /// Prints any mistakes, and then fails with the news that the file was not `used`.
    pub fn document(&self, used: &str) -> Result<Document, Failure> {
        weir_document::read(&self.bytes).or_else(|mistakes| {
            terminal::eprint_lines(self.annotate("error", &mistakes))?;
            Err(format!("{} is not valid, so it was not {used}", self.name).into())
        })
    }

    /// Each finding as `FILE:LINE:COLUMN: severity: ...`, which editors can follow, over its source line and a caret.
    pub fn annotate(&self, severity: &str, findings: &[Mistake]) -> Vec<String> {
        let source = weir_document::source_lines(&self.bytes);
        let mut lines = vec![];
        for finding in findings {
            let Mistake {
                line,
                column,
                path,
                message,
            } = finding;
            let separator = if path.is_empty() { "" } else { ": " };
            let place = match line {
                // It is in something stored, which the file does not mention.
                0 => self.name.clone(),
                _ => format!("{}:{line}:{column}", self.name),
            };
            lines.push(format!("{place}: {severity}: {path}{separator}{message}"));
            if let Some(text) = line.checked_sub(1).and_then(|index| source.get(index)) {
                lines.extend(snippet(text, *line, *column).lines().map(String::from));
            }
        }
        lines
    }
}

/// One line of the file, with a caret under a column. It is escaped first, because that moves the column.
fn snippet(text: &str, line: usize, column: usize) -> String {
    let index = column.saturating_sub(1);
    let before: String = text
        .chars()
        .take(index)
        .skip(index.saturating_sub(CONTEXT))
        .collect();
    let after: String = text.chars().skip(index).take(CONTEXT).collect();
    let before = escape(&before);
    let caret = AnnotationKind::Primary.span(before.len()..before.len());
    let snippet = Snippet::source(before + &escape(&after))
        .line_start(line)
        .annotation(caret);
    let width =
        width_of(&Term::stderr()).map_or(DEFAULT_TERM_WIDTH, |width| width.min(DEFAULT_TERM_WIDTH));
    Renderer::plain()
        .term_width(width)
        .render(&[Group::with_level(Level::ERROR).element(snippet)])
}

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::snippet;

    #[test]
    fn the_caret_is_under_its_character_whatever_surrounds_it() {
        let alphabet = [
            'a', ' ', ' ', '\t', 'é', '日', '🦀', '\u{202e}', '\u{301}', '\u{3000}', '\x1b',
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut text = || -> String {
                let letters = &alphabet[random.usize(..alphabet.len())..];
                let letters = &letters[..random.usize(1..=letters.len())];
                (0..random.usize(..300))
                    .map(|_| letters[random.usize(..letters.len())])
                    .collect()
            };
            let before = text();
            let line = format!("{before}X{}", text());
            let shown = snippet(&line, 7, before.chars().count() + 1);
            let column_of = |wanted| {
                shown
                    .lines()
                    .find_map(|line| Some(line.split_once(wanted)?.0.width()))
            };
            assert!(column_of('X').is_some(), "{shown}");
            assert_eq!(column_of('X'), column_of('^'), "{shown}");
        }
    }

    #[test]
    fn a_column_past_the_end_of_its_line_has_a_caret() {
        for (text, column) in [("", 0), ("", 1), ("ab", 3), ("ab", 900)] {
            assert!(snippet(text, 1, column).contains('^'));
        }
    }
}
