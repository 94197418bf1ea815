//! A policy as text to edit.

use serde::{Serialize, Serializer};
use serde_saphyr::{FlowMap, FlowSeq};
use weir_rules::Document;
use weir_words::json::Json;

use crate::failure::Failure;

/// These keys follow the others, from the widest level to the narrowest.
const LAST: [&str; 6] = [
    "limits",
    "prices",
    "resources",
    "plans",
    "prefixes",
    "entities",
];

/// A map of plain values is written on one line, if it has no more keys than this and lies this deep.
const MAX_INLINE_KEYS: usize = 6;
const MIN_INLINE_DEPTH: usize = 2;

/// YAML that reads back as this document. Where that would be larger than a policy may be, it is JSON on one line.
pub fn text(document: &Document) -> Result<String, Failure> {
    let failed = |error: serde_json::Error| Failure::Internal(error.to_string());
    let json = Json::of(document).map_err(failed)?;
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    match serde_saphyr::to_string_with_options(
        &Node {
            json: &json,
            depth: 0,
        },
        options,
    ) {
        Ok(yaml) if weir_document::read(yaml.as_bytes()).as_ref() == Ok(document) => Ok(yaml),
        _ => serde_json::to_string(document).map_err(failed),
    }
}

struct Node<'a> {
    json: &'a Json,
    depth: usize,
}

struct Members<'a>(Vec<(&'a String, Node<'a>)>);

impl Serialize for Members<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, node)| (key, node)))
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let depth = self.depth + 1;
        match self.json {
            Json::Object(map) => {
                let mut members: Vec<_> = map
                    .iter()
                    .map(|(key, json)| (key, Node { json, depth }))
                    .collect();
                members.sort_by_key(|(key, _)| LAST.iter().position(|last| *last == key.as_str()));
                let is_small = map.len() <= MAX_INLINE_KEYS && !map.values().any(has_map);
                if is_small && self.depth >= MIN_INLINE_DEPTH {
                    FlowMap(Members(members)).serialize(to)
                } else {
                    Members(members).serialize(to)
                }
            }
            Json::Array(items) => {
                let nodes: Vec<_> = items.iter().map(|json| Node { json, depth }).collect();
                if has_map(self.json) {
                    nodes.serialize(to)
                } else {
                    FlowSeq(nodes).serialize(to)
                }
            }
            Json::Text(text) => to.serialize_str(text),
            Json::Literal(literal) => {
                match serde_json::from_str::<serde_json::Value>(literal.get()) {
                    Ok(value) if value.to_string().as_str() == literal.get() => value.serialize(to),
                    // A float would lose digits, or write 0.000001 with an exponent. A policy may quote its numbers.
                    _ => to.serialize_str(literal.get()),
                }
            }
        }
    }
}

fn has_map(json: &Json) -> bool {
    match json {
        Json::Object(_) => true,
        Json::Array(items) => items.iter().any(has_map),
        _ => false,
    }
}
