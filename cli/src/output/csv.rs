//! CSV on standard output.

use std::io::{IsTerminal, stdout};
use std::sync::LazyLock;

use super::terminal::escape;

static TO_TERMINAL: LazyLock<bool> = LazyLock::new(|| stdout().is_terminal());

/// A file gets each id as it is, and a terminal gets it escaped.
pub fn text_cell(id: &str) -> String {
    let id = if *TO_TERMINAL { escape(id) } else { id.into() };
    weir_statement::csv::text_cell(&id)
}
