//! Rates: an amount for each period.

use std::{fmt, str::FromStr};

use super::encoding::serde_as_text;
use super::invalid::Invalid;
use super::quantity::Quantity;
use super::time::Period;

/// An amount that refills evenly over a period: `0.5/s`, `60/min`, `10/30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub amount: Quantity,
    pub period: Period,
}

impl Rate {
    pub(crate) const ZERO: Self = Self {
        amount: Quantity::of_steps(0, 0),
        period: Period::from_millis(1),
    };
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let Some((amount, period)) = text.split_once('/') else {
            return Err(Invalid::value(
                text,
                "is not a rate: write AMOUNT/PERIOD, as in 60/min",
            ));
        };
        let because = |cause| Invalid::value(text, format_args!("is not a rate: {cause}"));
        let amount: Quantity = amount.parse().map_err(because)?;
        if amount.is_negative() {
            return Err(Invalid::value(text, "is not a rate: it cannot be negative"));
        }
        Ok(Self {
            amount,
            period: period.parse().map_err(because)?,
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.period.parts() {
            (1, unit) => write!(f, "{}/{unit}", self.amount),
            _ => write!(f, "{}/{}", self.amount, self.period),
        }
    }
}

serde_as_text!(Rate);
