//! `GET /alerts`.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Name, Threshold, Time};

use crate::{Amount, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AlertsQuery {
    /// Only the alerts of this entity's own buckets.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    /// The most alerts on a page, which never has more than 1,000. By default 100.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same `entity`.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// A charge took a quota across one of its thresholds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Alert {
    /// The same here and in every copy of its event.
    pub id: String,
    /// When the bucket was charged.
    pub at: Time,
    pub entity: Id,
    pub resource: Id,
    pub limit: Name,
    pub unit: Name,
    pub threshold: Threshold,
    /// What was left then, credit included. Negative for a debt.
    pub remaining: Amount,
    /// The quota's capacity, without top-ups and credit.
    pub capacity: Amount,
    /// When the period ends. Null for a quota that never resets.
    pub resets_at: Option<Time>,
}
