//! `GET /refusals`.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Name, Time};

use crate::is_default;

/// Counts are kept by the minute: a `from` or `to` inside a minute widens the range to take in all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RefusalsQuery {
    /// By default all.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    /// By default an hour before `to`.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Time>,
    /// Exclusive. By default the end of the current minute.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Time>,
    /// The most rows on a page, which never has more than 1,000. By default 100.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same filters.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// One page of refusal counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RefusalsPage {
    /// Most refused first, then most shadowed.
    pub items: Vec<RefusalRow>,
    /// The next page's `cursor`.
    pub next: Option<String>,
    /// The start of the range that was summed.
    pub from: Time,
    /// Its end, exclusive.
    pub to: Time,
    /// Whether the range held more than one query reads, so that only its newest part was summed.
    pub truncated: bool,
}

/// What one limit of one bucket refused. The counts are never too high, and may be too low.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RefusalRow {
    pub entity: Id,
    pub resource: Id,
    pub limit: Name,
    pub refused: u64,
    /// Admitted requests that it would have refused, were it not a shadow limit.
    pub shadowed: u64,
}
