//! Taking erased ids out of the audit entries that stay: an apply's paths, and a former child's parent.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use weir_document::path_to;
use weir_rules::Id;

const ERASED: &str = "(erased)";

pub(super) fn redact(details: &mut Map<String, Value>, ids: &BTreeSet<Id>) {
    for path in list(details, "paths") {
        let named = path.as_str().and_then(entity_in);
        if named.is_some_and(|id| ids.contains(&*id)) {
            *path = path_to("entities", ERASED).into();
        }
    }
    for change in list(details, "changes").filter_map(Value::as_object_mut) {
        let path = change.get("path").and_then(Value::as_str);
        if path.and_then(|path| path.rsplit('.').next()) != Some("parent") {
            continue;
        }
        for (_, parent) in change.iter_mut().filter(|(key, _)| *key != "path") {
            if parent.as_str().is_some_and(|id| ids.contains(id)) {
                *parent = ERASED.into();
            }
        }
    }
}

fn list<'a>(
    details: &'a mut Map<String, Value>,
    key: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    let list = details.get_mut(key).and_then(Value::as_array_mut);
    list.into_iter().flatten()
}

/// The id in a path that [`path_to`] made below `entities`. A quoted one has Rust's escapes.
fn entity_in(path: &str) -> Option<String> {
    let rest = path.strip_prefix("entities")?;
    if let Some(bare) = rest.strip_prefix('.') {
        return bare.split(['.', '[']).next().map(String::from);
    }
    let mut chars = rest.strip_prefix("[\"")?.chars();
    let mut id = String::new();
    loop {
        id.push(match chars.next()? {
            '"' => return Some(id),
            '\\' => match chars.next()? {
                'u' => {
                    let digits: String = chars.by_ref().skip(1).take_while(|c| *c != '}').collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                escaped => escaped,
            },
            plain => plain,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_back_from_its_path() {
        for id in ["acme", "a.b", "a\"]\\b", "zero\u{200b}width", "Åsa's"] {
            let path = path_to(&path_to("entities", id), "x.y");
            assert_eq!(entity_in(&path).as_deref(), Some(id));
        }
        assert_eq!(entity_in("plans.acme"), None);
    }
}
