//! The one type of every amount in a body or a reply.

use std::{collections::BTreeMap, fmt, ops, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::value::RawValue;
use weir_rules::{Invalid, MAX_AMOUNT, MAX_UNITS, Name, Quantities, Quantity};

use crate::check_length;

/// So much of a unit: an exact decimal, negative for a debt or a net refund.
///
/// It is read from the JSON's own digits, never through a float. So it cannot stand under `#[serde(flatten)]` or
/// `#[serde(untagged)]`, or pass through a `serde_json::Value`, which lose them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Amount(Quantity);

/// An amount for each unit.
pub type UnitAmounts = BTreeMap<Name, Amount>;

impl Amount {
    pub fn quantity(self) -> Quantity {
        self.0
    }

    /// The nearest float, for shares and estimates.
    pub fn approximate(self) -> f64 {
        self.0.approximate()
    }

    /// The amount, if a caller may state it in `field` for some unit. Only the policy knows its own unit's places.
    fn stated(self, field: impl fmt::Display) -> Result<Quantity, Invalid> {
        if self.0.is_negative() || self > MAX_AMOUNT.into() {
            return Err(Invalid(format!(
                "{field}: must be from 0 to 10^15, not {self}"
            )));
        }
        Ok(self.0)
    }
}

/// The amounts, if a caller may state them in `field`.
pub(crate) fn stated(amounts: &UnitAmounts, field: &str) -> Result<Quantities, Invalid> {
    check_length(field, amounts.len(), "units", MAX_UNITS)?;
    amounts
        .iter()
        .map(|(unit, amount)| {
            let amount = amount.stated(format_args!("{field}.{unit}"))?;
            Ok((unit.clone(), amount))
        })
        .collect()
}

impl From<Quantity> for Amount {
    fn from(quantity: Quantity) -> Self {
        Self(quantity)
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        i128::from(whole).into()
    }
}

impl From<i64> for Amount {
    fn from(whole: i64) -> Self {
        i128::from(whole).into()
    }
}

impl From<i128> for Amount {
    fn from(whole: i128) -> Self {
        Self(Quantity::of_steps(whole, 0))
    }
}

impl ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Amount {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text == "-0" {
            return Err(Invalid::value(text, "is not an amount: write 0"));
        }
        text.strip_prefix('+').unwrap_or(text).parse().map(Self)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        json.get().parse().map_err(D::Error::custom)
    }
}
