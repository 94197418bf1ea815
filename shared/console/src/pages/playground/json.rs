//! JSON for a person to read and copy. No number passes through a float.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;

/// The same members in the same order, indented. What is not JSON stays as it is.
pub fn indented(text: &str) -> String {
    let indented =
        serde_json::from_str(text).and_then(|raw| serde_json::to_string_pretty(&Tree(raw)));
    visible(indented.as_deref().unwrap_or(text))
}

/// A string in quotes, which Python and TypeScript read as JSON does.
pub fn quoted(text: &str) -> String {
    visible(&serde_json::Value::from(text).to_string())
}

/// Escapes the characters that would reorder or break the line of code around them.
pub fn visible(json: &str) -> String {
    let mut shown = String::new();
    for char in json.chars() {
        match char {
            '\u{61c}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                shown += &format!("\\u{:04x}", u32::from(char));
            }
            _ => shown.push(char),
        }
    }
    shown
}

struct Tree<'a>(&'a RawValue);

impl Serialize for Tree<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let text = self.0.get();
        if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(Error::custom)?;
            serializer.collect_seq(items.into_iter().map(Tree))
        } else if text.starts_with('{') {
            let members: BTreeMap<String, &RawValue> =
                serde_json::from_str(text).map_err(Error::custom)?;
            let mut members = Vec::from_iter(members);
            // Each value is a slice of the text, so their addresses give the order that the map has lost.
            members.sort_by_key(|(_, value)| value.get().as_ptr());
            serializer.collect_map(members.into_iter().map(|(name, value)| (name, Tree(value))))
        } else {
            self.0.serialize(serializer)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_keeps_the_order_and_the_digits() {
        assert_eq!(
            indented(r#"{"z":0.000001,"a":["{,"],"m":{}}"#),
            "{\n  \"z\": 0.000001,\n  \"a\": [\n    \"{,\"\n  ],\n  \"m\": {}\n}"
        );
        assert_eq!(indented("no JSON"), "no JSON");
    }
}
