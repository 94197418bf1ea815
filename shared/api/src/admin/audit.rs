//! `GET /audit`.

use std::{fmt, str::FromStr};

use serde::de::{IntoDeserializer, value};
use serde::{Deserialize, Serialize, Serializer, ser::Error};
use serde_json::{Map, Value, value::RawValue};
use weir_rules::{Id, Name, Time};

use super::{Change, Expires};
use crate::{Amount, is_default};

/// A kind of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    ApplyPolicy,
    PutEntity,
    PatchEntity,
    DeleteEntity,
    Block,
    Unblock,
    Reset,
    TopUp,
    RotateKey,
    EraseEntity,
    Import,
}

impl Action {
    pub const ALL: [Self; 11] = [
        Self::ApplyPolicy,
        Self::PutEntity,
        Self::PatchEntity,
        Self::DeleteEntity,
        Self::Block,
        Self::Unblock,
        Self::Reset,
        Self::TopUp,
        Self::RotateKey,
        Self::EraseEntity,
        Self::Import,
    ];

    /// As an entry's `action` has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ApplyPolicy => "apply-policy",
            Self::PutEntity => "put-entity",
            Self::PatchEntity => "patch-entity",
            Self::DeleteEntity => "delete-entity",
            Self::Block => "block",
            Self::Unblock => "unblock",
            Self::Reset => "reset",
            Self::TopUp => "top-up",
            Self::RotateKey => "rotate-key",
            Self::EraseEntity => "erase-entity",
            Self::Import => "import",
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Action {
    type Err = value::Error;

    fn from_str(text: &str) -> Result<Self, value::Error> {
        Self::deserialize(text.into_deserializer())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AuditQuery {
    /// This entity's own trail, which has each policy apply that changed its record.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    /// Only entries with this `action`.
    #[serde(skip_serializing_if = "is_default")]
    pub action: Option<Action>,
    /// The most items on a page, which never has more than 1,000. By default 100.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same filters.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// Who changed what. Which details it has depends on its `action`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEntry {
    pub at: Time,
    pub principal: String,
    // An `Action` and its `AuditDetails`, but as they were stored: a later version may have written others.
    #[cfg_attr(feature = "schema", schemars(with = "Action"))]
    pub action: String,
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    #[serde(flatten, serialize_with = "write_details")]
    #[cfg_attr(feature = "schema", schemars(with = "AuditDetails"))]
    pub details: Map<String, Value>,
}

fn write_details<S: Serializer>(details: &Map<String, Value>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(details.iter().map(|(key, value)| (key, PlainDigits(value))))
}

/// A `Value` holds a decimal as a float, which keeps the 15 digits of an amount, but would be written as `2e-9`.
struct PlainDigits<'a>(&'a Value);

impl Serialize for PlainDigits<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(fields) => write_details(fields, to),
            Value::Array(items) => to.collect_seq(items.iter().map(PlainDigits)),
            number if number.is_f64() => {
                let digits = number.as_f64().unwrap_or_default().to_string();
                let digits = RawValue::from_string(digits).map_err(S::Error::custom)?;
                digits.serialize(to)
            }
            other => other.serialize(to),
        }
    }
}

/// The details that this version writes in an entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditDetails {
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub change_count: Option<usize>,
    /// The first paths that a policy apply changed.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub limits: Option<Vec<Name>>,
    #[serde(skip_serializing_if = "is_default")]
    pub limit: Option<Name>,
    #[serde(skip_serializing_if = "is_default")]
    pub amount: Option<Amount>,
    /// What a top-up really added, of the `amount` that was asked.
    #[serde(skip_serializing_if = "is_default")]
    pub added: Option<Amount>,
    /// Left out for a top-up that lasts until the next reset.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Expires>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub revoke: Option<bool>,
    /// Stands for an erased entity's id.
    #[serde(skip_serializing_if = "is_default")]
    pub entity_hash: Option<String>,
    /// Whether an erasure took in all below the entity.
    #[serde(skip_serializing_if = "is_default")]
    pub children: Option<bool>,
}
