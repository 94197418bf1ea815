//! `GET /usage`.

use serde::{Deserialize, Serialize, Serializer};
use weir_rules::{Id, Time};

use super::UsageWindow;
use crate::{UnitAmounts, is_default};

/// Rows are always whole windows: a `from` or `to` inside a window widens the range to take in all of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UsageQuery {
    /// By default all.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    /// By default all.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    /// In UTC. By default `hour`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: UsageWindow,
    /// By default 31 days before `to`, or before now.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Option<Time>,
    /// Exclusive. By default the end of the current window.
    #[serde(skip_serializing_if = "is_default")]
    pub to: Option<Time>,
    /// The most rows on a page. By default 1,000, and never more.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same filters.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// One page of usage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UsagePage {
    /// Oldest first, then by resource and entity.
    pub items: Vec<UsageRow>,
    /// The next page's `cursor`. A short or empty page can have one.
    pub next: Option<String>,
}

/// One bucket's usage in one window, net of refunds. Units at 0 are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UsageRow {
    pub entity: Id,
    pub resource: Id,
    #[serde(serialize_with = "in_seconds")]
    pub start: Time,
    #[cfg_attr(feature = "schema", schemars(with = "crate::amount_schema::Totals"))]
    pub consumed: UnitAmounts,
    /// `consumed`, less what came through `parent` or `counts_toward`.
    #[cfg_attr(feature = "schema", schemars(with = "crate::amount_schema::Totals"))]
    pub direct: UnitAmounts,
}

fn in_seconds<S: Serializer>(at: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{:.0}", at.timestamp()))
}
