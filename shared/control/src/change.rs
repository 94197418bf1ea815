//! The differences between two policies, one limit or one key at a time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use weir_api::Change;
use weir_document::path_to;
use weir_rules::Document;

/// The most that a list of changes takes as JSON. With the rest of a reply, that is within 4 MiB.
const MAX_BYTES: usize = (4 << 20) - 1024;

/// What a change takes in a JSON list.
fn bytes_of(change: &Change) -> usize {
    serde_json::to_vec(change).map_or(0, |json| json.len() + 1)
}

/// How many changes there are, and as many of the first as fit in a reply.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub count: usize,
    pub listed: Vec<Change>,
    /// How many of `count` overwrite an edit made through `/entity`.
    pub overwrite_count: usize,
    bytes: usize,
}

/// How far to look into a value. Position decides, since an entity may well be called `limits`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Record,
    MapOfRecords,
    MapOfMaps,
    MapOfValues,
    Value,
}

impl Shape {
    pub fn of(self, key: &str) -> Self {
        match (self, key) {
            (Self::Record, "resources" | "plans") => Self::MapOfRecords,
            (Self::Record, "limits" | "metadata" | "prefixes" | "decimals") => Self::MapOfValues,
            (Self::Record, "prices") => Self::MapOfMaps,
            (Self::MapOfMaps, _) => Self::MapOfValues,
            (Self::MapOfRecords, _) => Self::Record,
            _ => Self::Value,
        }
    }
}

/// Values are compared as text, since a tree of a large policy takes fifty times the memory.
pub(crate) fn to_json(value: &impl Serialize) -> Box<RawValue> {
    // Weir's own types have text keys only, so they always serialise.
    to_raw_value(value).unwrap_or_default()
}

impl Changes {
    /// What an apply of `to` would list if `from` were in force, and it pruned.
    pub fn between(from: &Document, to: &Document) -> Self {
        let mut changes = Self::default();
        changes.add("", Some(&to_json(&from.policy)), Some(&to_json(&to.policy)));
        for id in BTreeSet::from_iter(from.entities.keys().chain(to.entities.keys())) {
            let [old, new] = [from, to].map(|document| document.entities.get(id).map(to_json));
            changes.add(&path_to("entities", id), old.as_deref(), new.as_deref());
        }
        changes
    }

    /// Adds the changes from a policy or an entity record to its successor.
    pub(crate) fn add(&mut self, path: &str, from: Option<&RawValue>, to: Option<&RawValue>) {
        self.add_marked(path, from, &[], from, to);
    }

    /// The same, where `applied` is what the last apply left. Wherever `from` differs from that, it was edited since.
    /// The `carried` paths were edited before that apply.
    pub(crate) fn add_marked(
        &mut self,
        path: &str,
        applied: Option<&RawValue>,
        carried: &[String],
        from: Option<&RawValue>,
        to: Option<&RawValue>,
    ) {
        self.compare(path.into(), Shape::Record, applied, carried, from, to);
    }

    /// As many of the first as take at most this much as JSON.
    pub(crate) fn within(&self, most: usize) -> &[Change] {
        let mut bytes = 0;
        let over = self.listed.iter().position(|change| {
            bytes += bytes_of(change);
            bytes > most
        });
        &self.listed[..over.unwrap_or(self.listed.len())]
    }

    /// Cuts the list so that this much more fits in its reply.
    pub(crate) fn make_room(&mut self, bytes: usize) {
        if self.bytes + bytes > MAX_BYTES {
            let fitting = self.within(MAX_BYTES.saturating_sub(bytes)).len();
            self.listed.truncate(fitting);
        }
    }

    fn compare(
        &mut self,
        path: String,
        shape: Shape,
        applied: Option<&RawValue>,
        carried: &[String],
        from: Option<&RawValue>,
        to: Option<&RawValue>,
    ) {
        if same(from, to) {
            return;
        }
        let old = fields(from, shape);
        let new = fields(to, shape);
        let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        if keys.is_empty() || is_null(from) || is_null(to) {
            return self.push(Change {
                overwrites_edit: !same(applied, from) || carried.contains(&path),
                path,
                from: from.map(ToOwned::to_owned),
                to: to.map(ToOwned::to_owned),
            });
        }
        // To bring back a deleted record overwrites an edit, also in the keys that it never had.
        let was_deleted = shape == Shape::Record && applied.is_some() && from.is_none();
        let applied_fields = fields(applied, shape);
        for key in keys {
            let to = new.get(key).copied();
            self.compare(
                path_to(&path, key),
                shape.of(key),
                applied_fields
                    .get(key)
                    .copied()
                    .or(to.filter(|_| was_deleted)),
                carried,
                old.get(key).copied(),
                to,
            );
        }
    }

    fn push(&mut self, change: Change) {
        self.count += 1;
        self.overwrite_count += usize::from(change.overwrites_edit);
        if self.bytes <= MAX_BYTES {
            self.bytes += bytes_of(&change);
        }
        if self.bytes <= MAX_BYTES {
            self.listed.push(change);
        }
    }
}

pub(crate) fn same(one: Option<&RawValue>, other: Option<&RawValue>) -> bool {
    one.map(RawValue::get) == other.map(RawValue::get)
}

/// A null removes what a wider level sets, which is a change in itself.
pub(crate) fn is_null(value: Option<&RawValue>) -> bool {
    value.is_some_and(|value| value.get() == "null")
}

/// An object's members, unless its shape says to compare it whole.
pub(crate) fn fields(object: Option<&RawValue>, shape: Shape) -> BTreeMap<String, &RawValue> {
    object
        .filter(|_| shape != Shape::Value)
        .and_then(|object| serde_json::from_str(object.get()).ok())
        .unwrap_or_default()
}
