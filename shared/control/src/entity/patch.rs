//! Applying a JSON merge patch to a record.

use serde_json::{Value, json};
use weir_document::{check_syntax, read_entity};
use weir_rules::{Entity, Invalid};

use crate::error::Error;

/// A patch to an entity with no record makes one, since any entity exists without.
pub(super) fn patched(record: Option<&Entity>, text: &[u8]) -> Result<Entity, Error> {
    let patch: Value = serde_json::from_slice(text)
        .map_err(|cause| Invalid(format!("the patch is not JSON: {cause}")))?;
    if !patch.is_object() {
        return Err(Invalid("the patch must be a JSON object".into()).into());
    }
    // A `Value` keeps only the last of two equal keys.
    check_syntax(text)?;
    let mut record = record.map_or(json!({}), |record| json!(record));
    merge(&mut record, patch);
    read_entity(record.to_string().as_bytes()).map_err(|mistakes| mistakes.without_lines().into())
}

/// RFC 7396.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        return *target = patch;
    };
    let mut fields = target
        .as_object_mut()
        .map(std::mem::take)
        .unwrap_or_default();
    for (key, value) in patch {
        if value.is_null() {
            fields.remove(&key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = fields.into();
}
