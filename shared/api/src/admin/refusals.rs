//! `GET /refusals`.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Name, Time, Zone};

use super::UsageWindow;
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
    /// Also sums all the rows by hour or by day, as `windows`.
    #[serde(skip_serializing_if = "is_default")]
    pub window: Option<RefusalsWindow>,
    /// The zone of days. By default UTC.
    #[serde(skip_serializing_if = "is_default")]
    pub tz: Option<Zone>,
    /// Only what shadow limits would have refused, most shadowed first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadowed: bool,
    /// The most rows on a page, which never has more than 1,000. By default 100.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same filters.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// The span of time by which refusals are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RefusalsWindow {
    Hour,
    Day,
}

impl From<RefusalsWindow> for UsageWindow {
    fn from(window: RefusalsWindow) -> Self {
        match window {
            RefusalsWindow::Hour => Self::Hour,
            RefusalsWindow::Day => Self::Day,
        }
    }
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
    /// If the query has a `window`: those that have any count, oldest first. They cover the rows of every page.
    #[serde(skip_serializing_if = "is_default")]
    pub windows: Option<Vec<RefusalsInWindow>>,
}

/// What all the limits refused in one window, or in the part of it that was summed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RefusalsInWindow {
    pub start: Time,
    /// The next window's start.
    pub end: Time,
    pub refused: u64,
    pub shadowed: u64,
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
