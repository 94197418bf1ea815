//! Amounts as people write them, with decimal places. Buckets count them in steps: a unit's smallest amount.

use std::{cmp::Ordering, collections::BTreeMap, fmt, ops, str::FromStr};

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

use super::amounts::MAX_AMOUNT;
use super::invalid::Invalid;
use super::names::Name;

/// The most decimal places that a unit may have.
pub const MAX_PLACES: u8 = 9;

/// The most that any number may be written with.
const MAX_WRITTEN_PLACES: u8 = 24;

/// An exact decimal number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// With no zero at its end, unless `places` is 0.
    digits: i128,
    places: u8,
    /// It was written with a point or an exponent, which a unit without decimals refuses even in `1.0`.
    decorated: bool,
}

/// A quantity of each unit.
pub type Quantities = BTreeMap<Name, Quantity>;

impl Quantity {
    /// So many steps of a unit that has `places`.
    pub const fn of_steps(mut steps: i128, mut places: u8) -> Self {
        while places > 0 && steps % 10 == 0 {
            steps /= 10;
            places -= 1;
        }
        Self {
            digits: steps,
            places,
            decorated: false,
        }
    }

    /// The places that it needs.
    pub fn places(self) -> u8 {
        self.places
    }

    pub fn is_negative(self) -> bool {
        self.digits < 0
    }

    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    pub fn abs(self) -> Self {
        Self {
            digits: self.digits.saturating_abs(),
            ..self
        }
    }

    /// In whole units, rounded down.
    pub fn floor(self) -> i128 {
        self.digits.div_euclid(10i128.pow(self.places.into()))
    }

    /// The nearest float, for shares and estimates.
    pub fn approximate(self) -> f64 {
        self.digits as f64 / 10f64.powi(self.places.into())
    }

    /// What [`floor`](Self::floor) leaves, in the smallest steps that a number can be written in.
    fn fraction(self) -> i128 {
        self.digits.rem_euclid(10i128.pow(self.places.into()))
            * 10i128.pow((MAX_WRITTEN_PLACES - self.places).into())
    }

    /// In steps of a unit that has `places`, if it is a whole number of them.
    pub fn steps(self, places: u8) -> Option<i128> {
        self.digits
            .checked_mul(10i128.checked_pow(places.checked_sub(self.places)?.into())?)
    }

    /// In steps, if a caller or a policy may state it for a unit that has `places`.
    pub fn amount(self, places: u8) -> Result<u64, Invalid> {
        let steps = self.steps(places).filter(|_| places > 0 || !self.decorated);
        if let Some(amount) = steps
            .and_then(|steps| u64::try_from(steps).ok())
            .filter(|steps| *steps <= MAX_AMOUNT)
        {
            return Ok(amount);
        }
        Err(Invalid(match places {
            0 => format!(
                "must be a whole number from 0 to 10^15, in digits only, not {}",
                self.as_written()
            ),
            _ if self.places > places => {
                format!("must have at most {places} decimal places, not {self}")
            }
            _ => format!(
                "must be from 0 to 10^{}, not {self}",
                15u8.saturating_sub(places)
            ),
        }))
    }

    fn as_written(self) -> String {
        if self.decorated && self.places == 0 {
            format!("{self}.0")
        } else {
            self.to_string()
        }
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.digits == other.digits && self.places == other.places
    }
}

impl Eq for Quantity {}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.floor(), self.fraction()).cmp(&(other.floor(), other.fraction()))
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Exact up to 38 digits, where it saturates.
impl ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let places = self.places.max(other.places);
        let steps = |term: Self| {
            term.digits
                .saturating_mul(10i128.pow((places - term.places).into()))
        };
        Self::of_steps(steps(self).saturating_add(steps(other)), places)
    }
}

impl From<u64> for Quantity {
    fn from(whole: u64) -> Self {
        Self::of_steps(whole.into(), 0)
    }
}

/// Digits, with an optional sign, point and exponent.
impl FromStr for Quantity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let not_a_number = || {
            Invalid::value(
                text,
                "is not a number: write digits only, as in 1500 or 0.5",
            )
        };
        let (number, exponent) = text
            .trim()
            .split_once(['e', 'E'])
            .unwrap_or((text.trim(), "0"));
        let exponent: i16 = exponent.parse().map_err(|_| not_a_number())?;
        let unsigned = number.strip_prefix('-').unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let written = format!("{whole}{fraction}");
        if written.is_empty() || !written.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(not_a_number());
        }
        let digits = written.trim_end_matches('0');
        let zeros = (written.len() - digits.len()) as i64;
        let places = if digits.is_empty() {
            0
        } else {
            fraction.len() as i64 - i64::from(exponent) - zeros
        };
        if places > MAX_WRITTEN_PLACES.into() {
            return Err(Invalid::value(text, "has too many decimal places"));
        }
        let scale = u32::try_from((-places).max(0))
            .ok()
            .and_then(|zeros| 10i128.checked_pow(zeros));
        let value = format!("0{digits}")
            .parse::<i128>()
            .ok()
            .zip(scale)
            .and_then(|(digits, scale)| digits.checked_mul(scale));
        let value = value.ok_or_else(|| Invalid::value(text, "is more than 10^15"))?;
        let sign = if number.starts_with('-') { -1 } else { 1 };
        Ok(Self {
            digits: sign * value,
            places: places.max(0) as u8,
            decorated: text.contains(['.', 'e', 'E']),
        })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = usize::from(self.places);
        let digits = format!("{:01$}", self.digits.unsigned_abs(), places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        let sign = if self.is_negative() { "-" } else { "" };
        let point = if places > 0 { "." } else { "" };
        f.pad(&format!("{sign}{whole}{point}{fraction}"))
    }
}

/// A JSON number, with exactly its digits.
impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.places == 0 {
            return serializer.serialize_i128(self.digits);
        }
        RawValue::from_string(self.to_string())
            .map_err(S::Error::custom)?
            .serialize(serializer)
    }
}

/// For stored policies, where `flatten` hands a fraction over as a float. Their numbers have 15 digits at most, and a
/// float gives those back exactly. What a caller sends is read from its text.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Number)
    }
}

struct Number;

impl Visitor<'_> for Number {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_u64<E: de::Error>(self, whole: u64) -> Result<Quantity, E> {
        Ok(whole.into())
    }

    fn visit_i64<E: de::Error>(self, whole: i64) -> Result<Quantity, E> {
        Ok(Quantity::of_steps(whole.into(), 0))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        format!("{number:.14e}").parse().map_err(E::custom)
    }
}
