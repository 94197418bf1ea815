//! The stored text of a policy, a document or an entity record.
//!
//! Version 0.1 ignores keys that it does not know, so text with new keys has a prefix, which it fails to parse. The
//! `format` attribute would not do: that version sets it back to 1 whenever it writes a block on the same item.

use serde::Serialize;
use serde::de::DeserializeOwned;

const NEW_KEYS: &str = "format 2:";

pub(crate) fn encode(value: &impl Serialize, uses_new_keys: bool) -> String {
    let prefix = if uses_new_keys { NEW_KEYS } else { "" };
    // Weir's own types have text keys only, so they always serialise.
    prefix.to_owned() + &serde_json::to_string(value).unwrap_or_default()
}

pub(crate) fn decode<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text.strip_prefix(NEW_KEYS).unwrap_or(text))
}
