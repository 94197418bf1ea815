//! A limit as a policy file writes it, before it is checked.

use serde::{Deserialize, Serialize};

use crate::calendar::{Cron, Reset, Zone};
use crate::value::{Decimal, Invalid, MAX_AMOUNT, Name, Period, Rate, require, unset};

/// The most windows in one schedule, and crons in one reset.
pub const MAX_CRONS: usize = 16;

/// A limit as written. [`Limit`](crate::Limit) is the checked form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitSpec {
    #[serde(skip_serializing_if = "unset")]
    pub unit: Option<Name>,
    #[serde(skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "unset")]
    pub capacity: Option<u64>,
    #[serde(skip_serializing_if = "unset")]
    pub reset: Option<Reset>,
    #[serde(skip_serializing_if = "unset")]
    pub reset_after: Option<Period>,
    #[serde(skip_serializing_if = "unset")]
    pub tz: Option<Zone>,
    #[serde(skip_serializing_if = "unset")]
    pub schedule: Vec<Window>,
    #[serde(skip_serializing_if = "unset")]
    pub soft: bool,
}

/// Other terms for the minutes that `cron` matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub cron: Cron,
    #[serde(default, skip_serializing_if = "unset")]
    pub scale: Option<Decimal>,
    #[serde(default, skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    #[serde(default, skip_serializing_if = "unset")]
    pub capacity: Option<u64>,
}

impl Window {
    /// What is wrong with the window on a rate limit, or on a quota.
    pub fn check(&self, on_rate_limit: bool) -> Result<(), Invalid> {
        require(
            self.scale.is_some() != (self.rate.is_some() || self.capacity.is_some()),
            "a window takes either scale, or rate and capacity",
        )?;
        require(
            on_rate_limit || self.rate.is_none(),
            "a quota's window cannot have a rate",
        )?;
        require(
            self.capacity.unwrap_or(0) <= MAX_AMOUNT,
            "a capacity is at most 10^15",
        )?;
        self.scale.map_or(Ok(()), |scale| {
            require(
                scale.thousandths() <= 1_000_000,
                format_args!("scale {scale} is more than 1000"),
            )
        })
    }
}
