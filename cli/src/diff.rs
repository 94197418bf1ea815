//! The changes to a policy or an entity, for a person.

use weir_api::{Change, PolicyWarning};
use weir_words::changes;

use crate::output::grouped;

/// `+` for an addition, `-` for a removal and `~` for a new value.
/// The server may have cut the list from `count` changes.
pub fn lines(changes: &[Change], count: usize) -> Vec<String> {
    let shown = changes::shown(changes);
    let mut lines = Vec::from_iter(shown.iter().copied().flat_map(lines_of));
    let more = grouped(count.saturating_sub(shown.len()));
    if count > changes.len() {
        let listed = grouped(changes.len());
        lines.push(format!(
            "... and {more} more. The list was cut to fit a reply: --json has the first {listed}"
        ));
    } else if count > shown.len() {
        lines.push(format!("... and {more} more; --json lists them all"));
    }
    lines
}

pub fn warning_line(PolicyWarning { path, message }: &PolicyWarning) -> String {
    let separator = if path.is_empty() { "" } else { ": " };
    format!("warning: {path}{separator}{message}")
}

pub fn lines_of(change: &Change) -> Vec<String> {
    let mark = if change.overwrites_edit {
        "  (overwrites an edit)"
    } else {
        ""
    };
    let lines = changes::differences(change).into_iter();
    lines.map(|line| format!("{line}{mark}")).collect()
}
