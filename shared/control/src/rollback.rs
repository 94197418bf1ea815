//! The document that undoes what differs between two revisions, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use weir_api::Change;
use weir_document::{Mistakes, path_to};
use weir_rules::{Document, Id};

use crate::change::{Shape, fields, is_null, same, to_json};

/// A rollback from the revision in force to an earlier one.
///
/// To make it, dry-run its [`document`](Self::document) and pass the changes to [`spare`](Self::spare), until that finds
/// nothing new. If `GET /policy` then still gives the same, apply it with the dry run's digest as `if_changes`.
pub struct Rollback {
    earlier: Document,
    in_force: Document,
    /// The paths that are known to hold an edit made through `/entity`.
    edited: BTreeSet<String>,
}

/// What a rollback applies.
pub struct Restored {
    pub document: Document,
    /// The paths that differ between the revisions, and stay as an edit made through `/entity` left them.
    pub spared: Vec<String>,
}

impl Rollback {
    /// Takes both revisions as they were applied.
    pub fn new(earlier: Document, in_force: Document) -> Self {
        Self {
            earlier,
            in_force,
            edited: BTreeSet::new(),
        }
    }

    /// Learns of edits from a dry run, and says whether any was new. The documents alone do not show an edit that the
    /// revision in force took over, as it does when it was made from `GET /policy`.
    pub fn spare(&mut self, changes: &[Change]) -> bool {
        let known = self.edited.len();
        let overwrites = changes.iter().filter(|change| change.overwrites_edit);
        self.edited
            .extend(overwrites.map(|change| change.path.clone()));
        self.edited.len() > known
    }

    /// The entities that only the earlier revision declares, and that were edited or deleted since.
    /// `GET /policy` lacks them, so the caller adds their records to `standing`.
    pub fn edited_elsewhere(&self) -> impl Iterator<Item = &Id> {
        let ids = self.earlier.entities.keys();
        ids.filter(|id| !self.in_force.entities.contains_key(*id) && self.has_edits(id))
    }

    /// The earlier revision's rules, and the records of `standing` with each key that differs between the revisions put
    /// back, unless it was edited. `standing` is what `GET /policy` gives without a revision.
    pub fn document(&self, standing: &Document) -> Result<Restored, Mistakes> {
        let mut spared = vec![];
        let mut entities = BTreeMap::new();
        for (id, earlier) in &self.earlier.entities {
            let path = path_to("entities", id);
            let earlier = to_json(earlier);
            let now = standing.entities.get(id).map(to_json);
            let in_force = self.in_force.entities.get(id).map(to_json);
            let record = if in_force.is_none() && !self.has_edits(id) {
                Some(earlier)
            } else if now.is_none() {
                spared.extend(Some(path).filter(|_| !same(Some(&earlier), in_force.as_deref())));
                None
            } else {
                // A record that the revision in force omits has stayed, so apart from edits it is as it was last declared.
                let in_force = in_force.as_deref().or(now.as_deref());
                let values = [Some(&*earlier), in_force, now.as_deref()];
                self.undo(path, Shape::Record, values, &mut spared)
            };
            entities.extend(record.map(|record| (id, record)));
        }
        let policy = to_json(&self.earlier.policy);
        let entities = to_json(&entities);
        let mut keys = fields(Some(&policy), Shape::Record);
        keys.insert("entities".into(), &entities);
        let document = weir_document::read(to_json(&keys).get().as_bytes());
        Ok(Restored {
            document: document.map_err(Mistakes::without_lines)?,
            spared,
        })
    }

    fn has_edits(&self, id: &Id) -> bool {
        let path = path_to("entities", id);
        let inside = format!("{path}.");
        let next = self.edited.range(inside.clone()..).next();
        self.edited.contains(&path) || next.is_some_and(|next| next.starts_with(&inside))
    }

    /// Goes as deep as a list of changes does: to a limit or a key.
    fn undo(
        &self,
        path: String,
        shape: Shape,
        values: [Option<&RawValue>; 3],
        spared: &mut Vec<String>,
    ) -> Option<Box<RawValue>> {
        let [earlier, in_force, now] = values;
        if same(earlier, in_force) || same(earlier, now) {
            return now.map(ToOwned::to_owned);
        }
        let members = values.map(|value| fields(value, shape));
        let keys = BTreeSet::from_iter(members.iter().flat_map(BTreeMap::keys));
        if keys.is_empty() || values.into_iter().any(is_null) {
            if same(in_force, now) && !self.edited.contains(&path) {
                return earlier.map(ToOwned::to_owned);
            }
            spared.push(path);
            return now.map(ToOwned::to_owned);
        }
        let mut merged = BTreeMap::new();
        for key in keys {
            let inner = members.each_ref().map(|of| of.get(key).copied());
            let value = self.undo(path_to(&path, key), shape.of(key), inner, spared);
            merged.extend(value.map(|value| (key, value)));
        }
        (earlier.is_some() || !merged.is_empty()).then(|| to_json(&merged))
    }
}
