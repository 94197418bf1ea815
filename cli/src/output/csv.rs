//! The parts of an RFC 4180 CSV that need care.

use std::io::{IsTerminal, stdout};
use std::sync::LazyLock;

use super::terminal::escape;

static TO_TERMINAL: LazyLock<bool> = LazyLock::new(|| stdout().is_terminal());

/// The first line. With a byte-order mark, a spreadsheet takes the file for UTF-8.
pub fn header(columns: &str, bom: bool) -> String {
    format!("{}{columns}\r\n", if bom { "\u{feff}" } else { "" })
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads it.
/// An id that starts with an apostrophe gains one too, so that no two ids come out alike.
pub fn text_cell(id: &str) -> String {
    // A file gets each id as it is.
    let id = if *TO_TERMINAL { escape(id) } else { id.into() };
    let guarded = id
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\'']);
    format!(
        "\"{}{}\"",
        if guarded { "'" } else { "" },
        id.replace('"', "\"\"")
    )
}
