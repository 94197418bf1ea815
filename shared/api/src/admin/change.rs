//! One difference between two policies or two entity records.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::is_default;

/// One limit or one key that changed. Null is a value: that of `rpm: null`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    pub path: String,
    /// Absent for an addition.
    #[serde(default, deserialize_with = "present")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    pub from: Option<Box<RawValue>>,
    /// Absent for a removal.
    #[serde(default, deserialize_with = "present")]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    pub to: Option<Box<RawValue>>,
    /// In a policy apply: what it replaces was set or removed through `/entity`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwrites_edit: bool,
}

/// `Option`'s own reader would take null for absent.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
