//! What all items share: their keys, their format version, and typed access to attributes.

use std::{collections::HashMap, fmt::Display, str::FromStr};

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Serialize, de::DeserializeOwned};
use weir_rules::Time;

use crate::StoreError;

/// The version of the stored format. Every item records it as `format`.
pub const FORMAT: u32 = 1;

/// The format of a bucket or a marker that version 0.1 would misread. That version fails on it.
pub const NEW_FORMAT: u32 = 2;

/// Joins the parts of a key. No id can hold it, and it sorts below all that they can.
pub(crate) const SEPARATOR: char = '\u{1f}';

pub type Item = HashMap<String, AttributeValue>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub pk: String,
    pub sk: String,
}

impl Key {
    /// IAM policies grant access by the `kind#` that starts each partition key.
    pub fn new(kind: &str, partition: &[&str], sk: impl Into<String>) -> Self {
        Self {
            pk: format!("{kind}#{}", join(partition)),
            sk: sk.into(),
        }
    }

    pub fn of(item: &Item) -> Result<Self, StoreError> {
        Ok(Self {
            pk: item.required("pk")?,
            sk: item.required("sk")?,
        })
    }

    /// What [`Key::new`] was given. The first part is the namespace.
    pub fn kind_and_parts(&self) -> (&str, Vec<&str>) {
        match self.pk.split_once('#') {
            Some((kind, parts)) => (kind, parts.split(SEPARATOR).collect()),
            None => (&self.pk, vec![]),
        }
    }

    pub fn attributes(&self) -> Item {
        Item::from([("pk".into(), text(&self.pk)), ("sk".into(), text(&self.sk))])
    }
}

pub(crate) fn join(parts: &[&str]) -> String {
    parts.join(SEPARATOR.encode_utf8(&mut [0; 4]))
}

/// Which of `lanes` partitions an id belongs to. Part of the stored format: FNV-1a, folded.
pub(crate) fn lane(id: &str, lanes: u32) -> u32 {
    let hash = id.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    (hash ^ (hash >> 16)) % lanes
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn text(value: impl Display) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

pub(crate) fn number(value: impl Display) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

pub(crate) fn json(value: &impl Serialize) -> AttributeValue {
    // Weir's own types have text keys only, so they always serialise.
    AttributeValue::S(serde_json::to_string(value).unwrap_or_default())
}

/// The value of `ttl`, which DynamoDB reads in seconds.
pub(crate) fn expiry(at: Time) -> AttributeValue {
    number(at.millis() / Time::SECOND + 1)
}

pub(crate) trait Attributes {
    /// A string or number attribute, parsed.
    fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, StoreError>;

    fn required<T: FromStr>(&self, name: &str) -> Result<T, StoreError> {
        self.optional(name)?
            .ok_or_else(|| StoreError::Corrupt(format!("it has no {name:?}")))
    }

    /// A string attribute that holds JSON.
    fn json<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let parse = |text: String| {
            serde_json::from_str(&text)
                .map_err(|error| StoreError::Corrupt(format!("{name:?}: {error}")))
        };
        self.optional(name)?.map(parse).transpose()
    }

    fn required_json<T: DeserializeOwned>(&self, name: &str) -> Result<T, StoreError> {
        self.json(name)?
            .ok_or_else(|| StoreError::Corrupt(format!("it has no {name:?}")))
    }

    /// Fails on an item that a later release wrote in a format unknown to this one.
    fn check_format(&self) -> Result<(), StoreError> {
        match self.required("format")? {
            FORMAT | NEW_FORMAT => Ok(()),
            other => Err(StoreError::Corrupt(format!(
                "it has format {other}, and this release reads formats {FORMAT} and {NEW_FORMAT}"
            ))),
        }
    }
}

impl Attributes for Item {
    fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>, StoreError> {
        let parsed = match self.get(name) {
            None => return Ok(None),
            Some(AttributeValue::S(text) | AttributeValue::N(text)) => text.parse().ok(),
            Some(_) => None,
        };
        parsed
            .map(Some)
            .ok_or_else(|| StoreError::Corrupt(format!("its {name:?} is malformed")))
    }
}
