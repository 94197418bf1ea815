//! A limit as a policy file writes it. [`Limit`](crate::Limit) is the checked form.

use serde::{Deserialize, Serialize};

use crate::calendar::{Cron, Reset, Zone};
use crate::value::{
    Decimal, Invalid, Name, Percent, Period, Quantity, Rate, Threshold, require, unset,
};

/// The most windows in one schedule, and crons in one reset.
pub const MAX_CRONS: usize = 16;

/// The most thresholds in one `alert_at`, and in one `alert_below`. Each is stored in its bucket.
pub const MAX_THRESHOLDS: usize = 8;

/// Has exactly one of `rate`, `reset`, `reset_after`, `concurrent` and `rolling`. An override replaces the whole limit, so repeat its `unit`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[cfg_attr(feature = "schema", schemars(rename = "Limit"))]
pub struct LimitSpec {
    /// What it counts. By default `requests`.
    #[serde(skip_serializing_if = "unset")]
    pub unit: Option<Name>,
    /// Makes a rate limit, which refills continuously.
    #[serde(skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    /// The most that it holds. By default the rate's amount, so a quota or a fractional amount needs one.
    #[serde(skip_serializing_if = "unset")]
    pub capacity: Option<Quantity>,
    /// Makes a quota that follows the calendar: a cron, a list of crons, `billing` or `never`.
    #[serde(skip_serializing_if = "unset")]
    pub reset: Option<Reset>,
    /// Makes a session quota, with a period such as `5h`.
    #[serde(skip_serializing_if = "unset")]
    pub reset_after: Option<Period>,
    /// The time zone of its crons. By default UTC.
    #[serde(skip_serializing_if = "unset")]
    pub tz: Option<Zone>,
    /// Windows in which another rate or capacity applies. The first that matches wins.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_CRONS)))]
    pub schedule: Vec<Window>,
    /// If true, it is charged and reported, but never refuses.
    #[serde(skip_serializing_if = "unset")]
    pub soft: bool,
    /// Makes a concurrency limit: the most that may be held at once.
    #[serde(skip_serializing_if = "unset")]
    pub concurrent: Option<Quantity>,
    /// How long a concurrency limit's hold lasts unless it is settled or renewed.
    #[serde(skip_serializing_if = "unset")]
    pub timeout: Option<Period>,
    /// Makes a rolling window: at most `capacity` in any stretch of this length.
    #[serde(skip_serializing_if = "unset")]
    pub rolling: Option<Period>,
    /// After a refusal, everything is refused for this long.
    #[serde(skip_serializing_if = "unset")]
    pub lockout: Option<Period>,
    /// If true, it behaves as if enforced, but its refusals are only reported.
    #[serde(skip_serializing_if = "unset")]
    pub shadow: bool,
    /// On a quota, fires an alert when this much is used of all that the period has had.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_THRESHOLDS)))]
    pub alert_at: Vec<Percent>,
    /// On a quota, fires an alert when less than this is left.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_THRESHOLDS)))]
    pub alert_below: Vec<Quantity>,
}

/// Changes a limit for some minutes. Has either a `scale`, or one or both of `rate` and `capacity`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Window {
    /// The window is in force in every minute that this matches, so `0 9 * * *` lasts one minute.
    pub cron: Cron,
    /// Multiplies the rate and the capacity. 0 closes the limit.
    #[serde(default, skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(range(min = 0, max = 1000)))]
    pub scale: Option<Decimal>,
    /// Replaces the rate.
    #[serde(default, skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    /// Replaces the capacity.
    #[serde(default, skip_serializing_if = "unset")]
    pub capacity: Option<Quantity>,
}

impl LimitSpec {
    /// Whether version 0.1 would misread it.
    pub fn uses_new_keys(&self) -> bool {
        self.concurrent.is_some()
            || self.rolling.is_some()
            || self.lockout.is_some()
            || self.shadow
            || self.reset == Some(Reset::Never)
            || !self.thresholds().is_empty()
    }

    /// Those of `alert_at` and then of `alert_below`, each in the order that charges cross them.
    pub fn thresholds(&self) -> Vec<Threshold> {
        let mut used = self.alert_at.clone();
        used.sort();
        let mut below = self.alert_below.clone();
        below.sort_by(|a, b| b.cmp(a));
        let used = used.into_iter().map(Threshold::Used);
        used.chain(below.into_iter().map(Threshold::Below))
            .collect()
    }
}

impl Window {
    /// What is wrong with the window on a rate limit, or on another kind.
    pub fn check(&self, on_rate_limit: bool) -> Result<(), Invalid> {
        require(
            self.scale.is_some() != (self.rate.is_some() || self.capacity.is_some()),
            "a window takes either scale, or rate and capacity",
        )?;
        require(
            on_rate_limit || self.rate.is_none(),
            "only a rate limit's window can have a rate",
        )?;
        self.scale.map_or(Ok(()), |scale| {
            require(
                scale.thousandths() <= 1_000_000,
                format_args!("scale {scale} is more than 1000"),
            )
        })
    }
}
