//! A policy file, and pointing into it.

use std::path::Path;

use unicode_width::UnicodeWidthStr;
use weir_document::{MAX_BYTES, Mistake};

use crate::{Failure, input, terminal::safe};

/// Characters shown on each side of a column. A whole JSON policy can be one line.
const CONTEXT: usize = 80;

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

    /// Each finding as `FILE:LINE:COLUMN: severity: ...`, over its source line and a caret.
    pub fn point_at(&self, severity: &str, findings: &[Mistake]) -> Vec<String> {
        let source = weir_document::source_lines(&self.bytes);
        let mut lines = vec![];
        for Mistake {
            line,
            column,
            path,
            message,
        } in findings
        {
            let path = if path.is_empty() {
                String::new()
            } else {
                format!("{path}: ")
            };
            lines.push(format!(
                "{}:{line}:{column}: {severity}: {path}{message}",
                self.name
            ));
            if let Some(text) = source.get(line.wrapping_sub(1)) {
                let ((before, after), number) = (around(text, *column), line.to_string());
                lines.push(format!("  {number} | {before}{after}"));
                lines.push(format!(
                    "  {} | {}^",
                    " ".repeat(number.len()),
                    " ".repeat(before.width())
                ));
            }
        }
        lines
    }
}

/// What to show before a column, and from it on.
fn around(text: &str, column: usize) -> (String, String) {
    let index = column.saturating_sub(1);
    let skipped = index.saturating_sub(CONTEXT);
    let mut rest = text.chars().skip(skipped);
    let mut take = |count| safe(&rest.by_ref().take(count).collect::<String>());
    let (before, after) = (take(index - skipped), take(CONTEXT));
    let dots = |cut| if cut { "..." } else { "" };
    (
        format!("{}{before}", dots(skipped > 0)),
        format!("{after}{}", dots(rest.next().is_some())),
    )
}
