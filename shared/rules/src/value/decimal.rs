//! The small decimal numbers of scales and periods.

use std::{fmt, str::FromStr};

use super::amounts::MAX_AMOUNT;
use super::invalid::Invalid;

/// A number from 0 to 10^15 with at most 3 decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(u64);

impl Decimal {
    pub fn thousandths(self) -> u64 {
        self.0
    }

    /// The number, if it has no fraction.
    pub fn whole(self) -> Option<u64> {
        self.0.is_multiple_of(1000).then_some(self.0 / 1000)
    }
}

impl FromStr for Decimal {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        if whole.len() + fraction.len() == 0
            || !whole
                .bytes()
                .chain(fraction.bytes())
                .all(|b| b.is_ascii_digit())
        {
            return Err(Invalid::value(
                text,
                "is not a number: write digits only, as in 1500 or 0.5",
            ));
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > 3 {
            return Err(Invalid::value(text, "has more than 3 decimals"));
        }
        match format!("{whole}{fraction:0<3}").parse() {
            Ok(thousandths) if thousandths <= MAX_AMOUNT * 1000 => Ok(Self(thousandths)),
            _ => Err(Invalid::value(text, "is more than 10^15")),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:03}", self.0 / 1000, self.0 % 1000);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// Only scales are written as JSON numbers. With 7 digits at most, they pass through a float unchanged.
impl serde::Serialize for Decimal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.whole() {
            Some(whole) => serializer.serialize_u64(whole),
            None => serializer.serialize_f64(self.0 as f64 / 1000.0),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Decimal {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        format!("{:.3}", f64::deserialize(deserializer)?)
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
