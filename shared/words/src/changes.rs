//! The changes to a policy or an entity, for a person.

use std::{collections::BTreeSet, fmt};

use serde::Serialize;
use serde_json::value::RawValue;
use weir_api::{Change, PutPolicyReply};

use crate::json::Json;

/// The shared rules come first, so what is cut is the tail of the entities. So many more that overwrite an edit are shown.
const MAX_SHOWN: usize = 200;

/// How many of a list of paths are named.
const NAMED: usize = 10;

/// One key that differs, with its values as a policy file would have them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub path: String,
    /// None for an addition.
    pub from: Option<String>,
    /// None for a removal.
    pub to: Option<String>,
}

/// The entities that a policy omits, and that only pruning would remove.
#[derive(Default, Serialize)]
pub struct Omitted {
    /// Their paths.
    pub kept: Vec<String>,
    /// Whether there may be more.
    pub kept_is_cut: bool,
}

/// As many changes as a person will read.
pub fn shown(changes: &[Change]) -> Vec<&Change> {
    let (first, rest) = changes.split_at(changes.len().min(MAX_SHOWN));
    let overwrites = rest.iter().filter(|change| change.overwrites_edit);
    first.iter().chain(overwrites.take(MAX_SHOWN)).collect()
}

/// A change to a whole limit comes apart into the keys that differ.
pub fn differences(change: &Change) -> Vec<Difference> {
    let path = if change.path.is_empty() {
        "record"
    } else {
        &change.path
    };
    let value = |json: Option<&RawValue>| serde_json::from_str(json?.get()).ok();
    let from = value(change.from.as_deref());
    let to = value(change.to.as_deref());
    between(path, from.as_ref(), to.as_ref())
}

/// `a, b and 3 more`.
pub fn first_of(paths: &[String]) -> String {
    let names = paths[..paths.len().min(NAMED)].join(", ");
    match paths.len().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

/// `+` for an addition, `-` for a removal and `~` for a new value.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "~ {path}: {from} -> {to}"),
            (Some(from), None) => write!(f, "- {path}: {from}"),
            (None, to) => write!(f, "+ {path}: {}", to.as_deref().unwrap_or_default()),
        }
    }
}

impl Omitted {
    /// Compares a dry run with one that prunes.
    pub fn between(plan: &PutPolicyReply, pruned: &PutPolicyReply) -> Self {
        Self {
            kept: changed_entities(pruned)
                .difference(&changed_entities(plan))
                .map(ToString::to_string)
                .collect(),
            kept_is_cut: pruned.count() > pruned.changes.len() && pruned.count() > plan.count(),
        }
    }
}

fn changed_entities(plan: &PutPolicyReply) -> BTreeSet<&str> {
    plan.changes
        .iter()
        .filter_map(|change| entity_path(&change.path))
        .collect()
}

fn between(path: &str, from: Option<&Json>, to: Option<&Json>) -> Vec<Difference> {
    match (from, to) {
        _ if from == to => vec![],
        (Some(Json::Object(from)), Some(Json::Object(to))) => {
            let keys: BTreeSet<_> = from.keys().chain(to.keys()).collect();
            keys.into_iter()
                .flat_map(|key| between(&format!("{path}.{key}"), from.get(key), to.get(key)))
                .collect()
        }
        _ => vec![Difference {
            path: path.into(),
            from: from.map(one_line),
            to: to.map(one_line),
        }],
    }
}

/// On one line, as a policy file would have it.
fn one_line(value: &Json) -> String {
    let is_word = |text: &str| {
        text.contains(char::is_alphabetic)
            && text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
    };
    match value {
        Json::Text(text) if is_word(text) => text.clone(),
        Json::Array(items) => format!(
            "[{}]",
            Vec::from_iter(items.iter().map(one_line)).join(", ")
        ),
        Json::Object(map) if !map.is_empty() => {
            let fields = map
                .iter()
                .map(|(key, value)| format!("{key}: {}", one_line(value)));
            format!("{{ {} }}", Vec::from_iter(fields).join(", "))
        }
        other => other.to_string(),
    }
}

/// The start of a path that names an entity: `entities.acme` or `entities["a.b"]`.
fn entity_path(path: &str) -> Option<&str> {
    let rest = if let Some(bare) = path.strip_prefix("entities.") {
        bare.trim_start_matches(|c| c != '.' && c != '[')
    } else {
        let mut quoted = path.strip_prefix("entities[\"")?.chars();
        loop {
            match quoted.next()? {
                '\\' => _ = quoted.next(),
                '"' => break quoted.as_str().strip_prefix(']')?,
                _ => {}
            }
        }
    };
    path.strip_suffix(rest)
}
