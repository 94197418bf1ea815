//! The one type of every amount in a body or a reply.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::value::RawValue;
use weir_rules::{Amounts, Invalid, MAX_AMOUNT, MAX_UNITS, Name};

use crate::check_length;

/// So much of a unit: a whole number, negative for a debt or a net refund.
///
/// It is read from the JSON's own digits, never through a float. So it cannot stand under `#[serde(flatten)]` or
/// `#[serde(untagged)]`, which lose them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Amount(i128);

/// An amount for each unit.
pub type UnitAmounts = BTreeMap<Name, Amount>;

impl Amount {
    pub fn get(self) -> i128 {
        self.0
    }

    /// The amount, if a caller may state it in `field`.
    pub(crate) fn stated(self, field: impl fmt::Display) -> Result<u64, Invalid> {
        match u64::try_from(self.0) {
            Ok(amount) if amount <= MAX_AMOUNT => Ok(amount),
            _ => Err(Invalid(format!(
                "{field}: must be from 0 to 10^15, not {self}"
            ))),
        }
    }
}

/// The amounts, if a caller may state them in `field`.
pub(crate) fn stated(amounts: &UnitAmounts, field: &str) -> Result<Amounts, Invalid> {
    check_length(field, amounts.len(), "units", MAX_UNITS)?;
    amounts
        .iter()
        .map(|(unit, amount)| {
            let amount = amount.stated(format_args!("{field}.{unit}"))?;
            Ok((unit.clone(), amount))
        })
        .collect()
}

impl From<u64> for Amount {
    fn from(amount: u64) -> Self {
        Self(amount.into())
    }
}

impl From<i64> for Amount {
    fn from(amount: i64) -> Self {
        Self(amount.into())
    }
}

impl From<i128> for Amount {
    fn from(amount: i128) -> Self {
        Self(amount)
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
        match text.parse() {
            Ok(amount) if text != "-0" => Ok(Self(amount)),
            _ => Err(Invalid::value(
                text,
                "is not an amount: use a whole number, in digits only",
            )),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        json.get().parse().map_err(D::Error::custom)
    }
}
