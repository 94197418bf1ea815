//! The differences between two policies, one limit or one key at a time.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use weir_document::path_to;

/// `from` is absent for an addition and `to` for a removal. Null is a value: that of `rpm: null`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Value>,
}

/// How far to look into a value. Position decides, since an entity may well be called `limits`.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Record,
    MapOfRecords,
    MapOfValues,
    Value,
}

impl Shape {
    fn of(self, key: &str) -> Self {
        match (self, key) {
            (Self::Record, "resources" | "plans") => Self::MapOfRecords,
            (Self::Record, "limits" | "metadata" | "prefixes") => Self::MapOfValues,
            (Self::MapOfRecords, _) => Self::Record,
            _ => Self::Value,
        }
    }
}

/// Compares a policy or an entity record with its successor.
pub(crate) fn between<T: Serialize>(path: &str, from: Option<&T>, to: Option<&T>) -> Vec<Change> {
    let [from, to] = [from, to].map(|record| serde_json::to_value(record?).ok());
    compare(path.into(), Shape::Record, from.as_ref(), to.as_ref())
}

fn compare(path: String, shape: Shape, from: Option<&Value>, to: Option<&Value>) -> Vec<Change> {
    if from == to {
        return vec![];
    }
    let maps = [from, to].into_iter().flatten().filter_map(Value::as_object);
    let keys: BTreeSet<_> = maps.flat_map(|map| map.keys()).collect();
    if shape == Shape::Value || keys.is_empty() {
        return vec![Change { path, from: from.cloned(), to: to.cloned() }];
    }
    let inside = |key: &String| {
        let [from, to] = [from, to].map(|map| map?.get(key));
        compare(path_to(&path, key), shape.of(key), from, to)
    };
    keys.into_iter().flat_map(inside).collect()
}
