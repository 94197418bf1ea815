//! The entities that a marker's reply names.

use serde_json::Value;
use weir_rules::Id;

use crate::lease::entities_in_token;

/// A reply is a lease's token, or JSON that may hold one.
pub fn entities_in_reply(reply: &str) -> Vec<Id> {
    let mut found = entities_in_token(reply);
    if let Ok(json) = serde_json::from_str(reply) {
        gather(&json, &mut found);
    }
    found
}

fn gather(json: &Value, found: &mut Vec<Id>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| gather(item, found)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("entity", Value::String(id)) => found.extend(id.parse().ok()),
                    ("lease", Value::String(token)) => found.extend(entities_in_token(token)),
                    _ => gather(value, found),
                }
            }
        }
        _ => {}
    }
}
