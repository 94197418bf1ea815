//! A list of changes, as `policy/parts.html` shows it.

use std::collections::BTreeSet;

use weir_api::Change;
use weir_control::Changes;
use weir_rules::Document;
use weir_words::changes::{Difference, differences, shown};

pub struct Diff {
    pub rows: Vec<Row>,
    pub count: usize,
    /// How many changes have no row.
    pub more: usize,
}

pub struct Row {
    pub difference: Difference,
    pub overwrites_edit: bool,
    /// It changes what another revision set while this text was being edited.
    pub overwrites_revision: bool,
}

impl Diff {
    /// `changes` may be cut from `count`. The `contested` paths were changed by someone else meanwhile.
    pub fn new(changes: &[Change], count: usize, contested: &BTreeSet<String>) -> Self {
        let shown = shown(changes);
        let mut rows = vec![];
        for change in &shown {
            rows.extend(differences(change).into_iter().map(|difference| Row {
                difference,
                overwrites_edit: change.overwrites_edit,
                overwrites_revision: contested.contains(&change.path),
            }));
        }
        Self {
            rows,
            count,
            more: count.saturating_sub(shown.len()),
        }
    }

    pub fn between(from: &Document, to: &Document) -> Self {
        let changes = Changes::between(from, to);
        Self::new(&changes.listed, changes.count, &BTreeSet::new())
    }
}
