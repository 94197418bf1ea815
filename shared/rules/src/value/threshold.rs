//! The points of a quota at which an alert fires.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::decimal::Decimal;
use super::encoding::serde_as_text;
use super::invalid::Invalid;
use super::quantity::Quantity;

/// A soft quota, or one in debt, can be used beyond 100%.
const MAX_PERCENT: u64 = 1000;

/// Above 0% and up to 1000%, with at most 3 decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(Decimal);

impl Percent {
    /// Whether `part` is at least this much of `whole`. Nothing is no share of anything.
    pub(crate) fn is_reached(self, part: i128, whole: i128) -> bool {
        part > 0
            && part.saturating_mul(100_000) >= whole.saturating_mul(self.0.thousandths().into())
    }
}

impl FromStr for Percent {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = text.trim().strip_suffix('%').map(str::parse::<Decimal>);
        match number {
            Some(Ok(number)) if (1..=MAX_PERCENT * 1000).contains(&number.thousandths()) => {
                Ok(Self(number))
            }
            Some(_) => Err(Invalid::value(
                text,
                format_args!("must be above 0% and at most {MAX_PERCENT}%, with up to 3 decimals"),
            )),
            None => Err(Invalid::value(
                text,
                "is not a percentage such as 80%: for an amount left, use alert_below",
            )),
        }
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

serde_as_text!(Percent);

/// One of a quota's `alert_at` or `alert_below`, as the policy has it: `"80%"` or `5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Threshold {
    /// This much is used, or more.
    Used(Percent),
    /// Less than this is left.
    Below(Quantity),
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Used(percent) => percent.fmt(f),
            Self::Below(amount) => amount.fmt(f),
        }
    }
}
