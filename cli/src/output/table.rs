//! Aligned columns, a page of rows at a time. Columns that do not fit the screen go on a further line of each row.

use std::ops::Range;

use console::Term;
use unicode_width::UnicodeWidthStr;

use super::terminal::escape;
use super::wrap::{break_line, width_of};

/// One long id must not push every other row's figures off the screen.
const MAX_PADDING: usize = 48;

const GAP: &str = "  ";

/// Before each line of a row but its first.
const INDENT: &str = "    ";

/// Columns only widen, so no page has to wait for the next.
pub struct Table {
    headings: Vec<&'static str>,
    /// The columns that hold figures, and are aligned to the right.
    figures: Range<usize>,
    /// Without one, a row is always one line.
    screen: Option<usize>,
    widths: Vec<usize>,
    /// The columns on each line of a row, as of the last headings.
    lines: Vec<Range<usize>>,
    /// The first line of the row before. Rows that share theirs stand under one copy of it.
    last_lead: String,
}

impl Table {
    /// For standard output.
    pub fn new(headings: &[&'static str], figures: Range<usize>) -> Self {
        Self {
            headings: headings.into(),
            figures,
            screen: width_of(&Term::stdout()),
            widths: headings.iter().map(|heading| heading.width()).collect(),
            lines: vec![],
            last_lead: String::new(),
        }
    }

    /// Escaped text, with the headings above the first row, and again if a column has moved to another line.
    pub fn page(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let mut rows: Vec<Vec<_>> = rows
            .into_iter()
            .map(|row| row.iter().map(|cell| escape(cell)).collect())
            .collect();
        let widest = self.screen.unwrap_or(MAX_PADDING);
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.width().min(widest).max(*width);
            }
        }
        let lines = self.share_out();
        if lines != self.lines && !rows.is_empty() {
            self.lines = lines;
            rows.insert(0, self.headings.iter().map(ToString::to_string).collect());
        }
        rows.iter().map(|row| self.row(row)).collect()
    }

    /// As many columns on each line as fit.
    fn share_out(&self) -> Vec<Range<usize>> {
        let mut lines = vec![];
        let mut first = 0;
        for column in 1..self.widths.len() {
            if self.fits(first..column + 1) {
                continue;
            }
            // Figures read best beside the column that says what they are.
            let label = self.figures.start.saturating_sub(1);
            let moves_label = self.figures.contains(&column)
                && label > first
                && self.fits(label..self.figures.end);
            let next = if moves_label { label } else { column };
            lines.push(first..next);
            first = next;
        }
        lines.push(first..self.widths.len());
        lines
    }

    fn fits(&self, columns: Range<usize>) -> bool {
        let margins = indent(&columns).len() + GAP.len() * (columns.len() - 1);
        let width = margins + self.widths[columns].iter().sum::<usize>();
        self.screen.is_none_or(|screen| width <= screen)
    }

    fn row(&mut self, cells: &[String]) -> String {
        let lines = Vec::from_iter(self.lines.iter().map(|columns| self.line(columns, cells)));
        // With more lines to a row, it would be unclear where one ends.
        let is_grouped = lines.len() == 2 && lines[0] == self.last_lead && !lines[1].is_empty();
        self.last_lead.clone_from(&lines[0]);
        lines[usize::from(is_grouped)..].concat()
    }

    /// Empty if its cells are.
    fn line(&self, columns: &Range<usize>, cells: &[String]) -> String {
        let padded = columns
            .clone()
            .filter_map(|column| Some(self.pad(column, cells.get(column)?)));
        let line = format!("{}{}", indent(columns), Vec::from_iter(padded).join(GAP));
        let screen = self.screen.unwrap_or(usize::MAX);
        match line.trim_end() {
            "" => String::new(),
            line => break_line(line, screen, INDENT.len() + GAP.len()) + "\n",
        }
    }

    fn pad(&self, column: usize, cell: &str) -> String {
        let padding = " ".repeat(self.widths[column].saturating_sub(cell.width()));
        if self.figures.contains(&column) {
            format!("{padding}{cell}")
        } else {
            format!("{cell}{padding}")
        }
    }
}

fn indent(columns: &Range<usize>) -> &'static str {
    if columns.start == 0 { "" } else { INDENT }
}

#[cfg(test)]
mod tests {
    use super::Table;

    #[test]
    fn a_later_page_that_needs_two_lines_a_row_repeats_the_headings() {
        let mut table = Table::new(&["ID", "LEFT", "NOTE"], 1..2);
        table.screen = Some(24);
        let mut page = |cells: [&str; 3]| table.page([cells.map(String::from).into()]);
        assert_eq!(page(["a", "5", "low"]), "ID  LEFT  NOTE\na      5  low\n");
        assert_eq!(page(["b", "6", ""]), "b      6\n");
        assert_eq!(
            page(["customer-0123456789", "1,000", "low"]),
            "ID\n     LEFT  NOTE\ncustomer-0123456789\n    1,000  low\n"
        );
        assert_eq!(page(["customer-0123456789", "7", ""]), "        7\n");
    }
}
