//! Aligned columns, a page of rows at a time.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::terminal::escape;

/// One long id must not push every other row's figures off the screen.
const MAX_PADDING: usize = 48;

/// Columns only widen, so no page has to wait for the next.
pub struct Table {
    headings: Vec<&'static str>,
    /// The columns that hold figures, and are aligned to the right.
    figures: Range<usize>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new(headings: &[&'static str], figures: Range<usize>) -> Self {
        Self {
            headings: headings.into(),
            figures,
            widths: vec![],
        }
    }

    /// Escaped text, with the headings above the first row.
    pub fn page(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let mut rows: Vec<Vec<_>> = rows
            .into_iter()
            .map(|row| row.iter().map(|cell| escape(cell)).collect())
            .collect();
        if self.widths.is_empty() && !rows.is_empty() {
            rows.insert(
                0,
                self.headings
                    .iter()
                    .map(|heading| heading.to_string())
                    .collect(),
            );
            self.widths = vec![0; self.headings.len()];
        }
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().clamp(*width, MAX_PADDING);
            }
        }
        rows.iter().map(|row| self.line(row)).collect()
    }

    fn line(&self, row: &[String]) -> String {
        let pad = |(column, (cell, width)): (usize, (&String, &usize))| {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if self.figures.contains(&column) {
                format!("{padding}{cell}")
            } else {
                format!("{cell}{padding}")
            }
        };
        let cells: Vec<_> = row.iter().zip(&self.widths).enumerate().map(pad).collect();
        format!("{}\n", cells.join("  ").trim_end())
    }
}
