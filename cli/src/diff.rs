//! The changes to a policy or an entity, for a person.

use std::collections::BTreeSet;

use serde_json::value::RawValue;
use weir_api::{Change, PolicyWarning};

use crate::json::Json;
use crate::output::grouped;

/// The shared rules come first, so what is cut is the tail of the entities. So many more that overwrite an edit are shown.
const MAX_SHOWN: usize = 200;

/// `+` for an addition, `-` for a removal and `~` for a new value.
/// The server may have cut the list from `count` changes.
pub fn lines(changes: &[Change], count: usize) -> Vec<String> {
    let (first, rest) = changes.split_at(changes.len().min(MAX_SHOWN));
    let overwrites = rest.iter().filter(|change| change.overwrites_edit);
    let shown = Vec::from_iter(first.iter().chain(overwrites.take(MAX_SHOWN)));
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
    let path = if change.path.is_empty() {
        "record"
    } else {
        &change.path
    };
    let value = |json: Option<&RawValue>| serde_json::from_str(json?.get()).ok();
    let from = value(change.from.as_deref());
    let to = value(change.to.as_deref());
    let mark = if change.overwrites_edit {
        "  (overwrites an edit)"
    } else {
        ""
    };
    let lines = between(path, from.as_ref(), to.as_ref());
    lines.into_iter().map(|line| line + mark).collect()
}

fn between(path: &str, from: Option<&Json>, to: Option<&Json>) -> Vec<String> {
    match (from, to) {
        _ if from == to => vec![],
        (Some(Json::Object(from)), Some(Json::Object(to))) => {
            let keys: BTreeSet<_> = from.keys().chain(to.keys()).collect();
            keys.into_iter()
                .flat_map(|key| between(&format!("{path}.{key}"), from.get(key), to.get(key)))
                .collect()
        }
        (Some(from), Some(to)) => vec![format!("~ {path}: {} -> {}", one_line(from), one_line(to))],
        (Some(from), None) => vec![format!("- {path}: {}", one_line(from))],
        (None, to) => Vec::from_iter(to.map(|to| format!("+ {path}: {}", one_line(to)))),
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
pub fn entity_path(path: &str) -> Option<&str> {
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
