//! Finding one's way in a JSON Schema or an OpenAPI file.

use std::collections::BTreeSet;

use serde_json::Value;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub fn keys(map: &Value) -> BTreeSet<&str> {
    entries(map).map(|(key, _)| key.as_str()).collect()
}

/// What a `$ref` leads to, or the node itself.
pub fn follow<'a>(root: &'a Value, node: &'a Value) -> &'a Value {
    let Some(target) = node["$ref"].as_str() else {
        return node;
    };
    target
        .strip_prefix('#')
        .and_then(|at| root.pointer(at))
        .unwrap_or_else(|| panic!("{target} leads nowhere"))
}

/// The keys that the refusal of an unknown one offers instead, in the policy reader's words or in serde's.
pub fn offered(message: &str) -> BTreeSet<&str> {
    if let Some((_, keys)) = message.split_once("unknown key: use ") {
        return keys.split(", ").collect();
    }
    let (_, quoted) = message.split_once("unknown field `").expect(message);
    quoted.split('`').skip(2).step_by(2).collect()
}
