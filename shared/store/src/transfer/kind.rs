//! The kinds of item that an export holds. A new kind of item needs an arm here, or exports fail on it.

use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::item::{Key, SEPARATOR};

/// The names are part of an export's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ItemKind {
    Head,
    PolicyText,
    Revision,
    DocumentText,
    Gate,
    DroppedUnit,
    Entity,
    Block,
    Audit,
    Outbox,
    Alert,
    Refusals,
    Snapshot,
    Bucket,
}

impl ItemKind {
    /// `None` for an item that stays behind.
    pub(super) fn of(key: &Key) -> Result<Option<Self>, StoreError> {
        let (prefix, parts) = key.kind_and_parts();
        let sort = key.sk.split(SEPARATOR).next().unwrap_or_default();
        let kind = match (prefix, parts.get(1..).unwrap_or_default(), sort) {
            // Secrets and leases.
            ("keys" | "marker", ..) => return Ok(None),
            // An import writes its own.
            ("entity", ["children", _], _) | ("revision", ["import"], _) => return Ok(None),
            ("policy", [], "head") if key.sk == sort => Self::Head,
            ("policy", [], "text") => Self::PolicyText,
            ("revision", [], "number") => Self::Revision,
            ("revision", [], "text") => Self::DocumentText,
            ("revision", ["gate"], "gate") => Self::Gate,
            ("revision", ["units"], _) => Self::DroppedUnit,
            ("entity", ["blocks"], _) => Self::Block,
            ("entity", [_], _) => Self::Entity,
            ("audit", [] | [_], _) => Self::Audit,
            ("alert", ["outbox", _], "outbox") => Self::Outbox,
            ("alert", [] | [_], _) => Self::Alert,
            ("refusals", [], _) => Self::Refusals,
            ("usage", [_], _) => Self::Snapshot,
            ("bucket", [_, _] | [_, _, _], "bucket") => Self::Bucket,
            _ => {
                let (pk, sk) = (&key.pk, &key.sk);
                let cause = format!("this release knows no item such as {pk:?}, {sk:?}");
                return Err(StoreError::Corrupt(cause));
            }
        };
        Ok(Some(kind))
    }

    /// What its partition key starts with.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Head | Self::PolicyText => "policy",
            Self::Revision | Self::DocumentText | Self::Gate | Self::DroppedUnit => "revision",
            Self::Entity | Self::Block => "entity",
            Self::Audit => "audit",
            Self::Outbox | Self::Alert => "alert",
            Self::Refusals => "refusals",
            Self::Snapshot => "usage",
            Self::Bucket => "bucket",
        }
    }
}
