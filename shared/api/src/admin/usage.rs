//! `GET /usage`.

use serde::{Deserialize, Serialize, Serializer};
use weir_rules::{Id, Time, Zone};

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
    /// By default `hour`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub window: UsageWindow,
    /// The zone of days and months. By default UTC.
    #[serde(skip_serializing_if = "is_default")]
    pub tz: Option<Zone>,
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
    /// Oldest first, then by resource and entity. The billing periods of all entities come by resource and entity first.
    pub items: Vec<UsageRow>,
    /// The next page's `cursor`. A short or empty page can have one.
    pub next: Option<String>,
    /// The start of the range that the query covers, once widened to whole windows.
    #[serde(serialize_with = "in_seconds")]
    pub from: Time,
    /// Its end, which is left out.
    #[serde(serialize_with = "in_seconds")]
    pub to: Time,
    /// False if this page or an earlier one found that usage is still on its way from the table's stream.
    pub complete: bool,
}

/// One bucket's usage in one window, net of refunds. Units at 0 are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UsageRow {
    pub entity: Id,
    pub resource: Id,
    #[serde(serialize_with = "in_seconds")]
    pub start: Time,
    /// The next window's start.
    // A server of version 0.1 sends none.
    #[serde(default, serialize_with = "in_seconds")]
    #[cfg_attr(feature = "schema", schemars(!default))]
    pub end: Time,
    #[cfg_attr(feature = "schema", schemars(with = "crate::amount_schema::Totals"))]
    pub consumed: UnitAmounts,
    /// `consumed`, less what came through `parent` or `counts_toward`.
    #[cfg_attr(feature = "schema", schemars(with = "crate::amount_schema::Totals"))]
    pub direct: UnitAmounts,
}

fn in_seconds<S: Serializer>(at: &Time, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{:.0}", at.timestamp()))
}
